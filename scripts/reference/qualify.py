"""Saves Transformers' answers (F32) to the requests of `luce qualify`, for its --reference flag."""

import argparse
import json
from pathlib import Path

import torch

from common import PACKAGE, SMOLLM, VERSIONS, load_f32, node, rounded

TOP = 8

REQUESTS = """
import { pullModel } from "./src/index.ts";
import { standardRequests } from "./src/tools/qualify/workload.ts";
import { openModel } from "./src/models/open.ts";
import { Tokenizer } from "./src/frontend/text/tokenizer.ts";
const { vocabulary } = await openModel(await pullModel(process.argv[1]));
console.log(JSON.stringify(await standardRequests(new Tokenizer(vocabulary))));
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default=SMOLLM, help="a safetensors folder, or owner/repo")
parser.add_argument("--output", type=Path, default=PACKAGE / "test/expected/smollm-reference.json")
arguments = parser.parse_args()

folder = Path(arguments.model)
requests = json.loads(node(REQUESTS, folder.resolve() if folder.is_dir() else f"hf:{arguments.model}"))
model = load_f32(arguments.model)


def answer(prompt, length):
    tokens, cache = torch.tensor([prompt]), None
    for _ in range(length):
        output = model(tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
        top = output.logits[0, -1].double().log_softmax(-1).topk(TOP)
        yield {"tokens": top.indices.tolist(), "logprobs": rounded(top.values, 4)}
        tokens, cache = top.indices[None, :1], output.past_key_values


config = model.config.get_text_config()
reference = {
    "format": "luce-reference",
    "version": 1,
    "source": f"Transformers {VERSIONS['transformers']}, F32",
    "model": {"layers": config.num_hidden_layers, "width": config.hidden_size, "vocabulary": config.vocab_size},
    "requests": [{"prompt": r["prompt"], "answer": list(answer(r["prompt"], r["answerLength"]))} for r in requests],
}
arguments.output.write_text(json.dumps(reference, separators=(",", ":")) + "\n")
print(f"wrote {arguments.output}")
