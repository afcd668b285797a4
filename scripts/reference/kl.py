"""Measures the KL divergence from Transformers (F32) of Luce and of llama.cpp, on one Q8_0 GGUF of SmolLM2.
Luce runs with F16 KV, as llama.cpp does, and again with Q8_0 KV.

All are fed the same sampled continuations of smollm.py's prompts. Both engines round activations to 8 bits, and how
a shared first token happens to round moves every later position alike, so each prompt is also started at two later
tokens. The figures use whole distributions. For the test, which has no room for those, the reference's likeliest
tokens are recorded too, with llama.cpp's divergence over them.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy
import torch

from common import LLAMA_CPP, PACKAGE, SMOLLM, load_f32, node, rounded, save

TOP = 4
CONTINUATION_TOKENS = 32

LUCE_LOGITS = """
import { readFile, writeFile } from "node:fs/promises";
import { pullModel } from "./src/index.ts";
import { answerLogits } from "./test/support/logits.ts";
const [, source, input, output, kvType] = process.argv;
const path = await pullModel(source);
await writeFile(output, (await answerLogits(path, JSON.parse(await readFile(input)), { kvType })).flat());
console.log(path);
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lib", type=Path, required=True, help="the folder of libllama")
parser.add_argument("--include", type=Path, help="the folder of its headers, if it isn't built from the vendored source")
parser.add_argument("--build", required=True, help="that llama.cpp's version, for the record")
arguments = parser.parse_args()

model = load_f32(SMOLLM)
torch.manual_seed(0)


def continued(prompt):
    lengths = {"min_new_tokens": CONTINUATION_TOKENS, "max_new_tokens": CONTINUATION_TOKENS}
    ids = torch.tensor([prompt])
    tokens = model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=True, temperature=0.7, **lengths)
    return {"prompt": prompt, "tokens": tokens[0, len(prompt) :].tolist()}


chats = json.loads((PACKAGE / "test/expected/smollm.json").read_text())["chats"]
texts = [continued(chat["prompt"][start:]) for i, chat in enumerate(chats) for start in (0, 1 + i, -8 - i)]
inputs = [(len(text["prompt"]), text["prompt"] + text["tokens"][:-1]) for text in texts]


def run_llama_cpp(model, output):
    program = output.with_name("llama-logits")
    lib = arguments.lib.resolve()
    headers = [arguments.include] if arguments.include else [LLAMA_CPP / "include", LLAMA_CPP / "ggml/include"]
    flags = [*(f"-I{folder}" for folder in headers), f'-DLIBRARY_FOLDER="{lib}"', f"-L{lib}", f"-Wl,-rpath,{lib}"]
    source = Path(__file__).with_name("llama-logits.cpp")
    subprocess.run(["c++", source, *flags, "-lllama", "-lggml", "-o", program], check=True)
    lines = "\n".join(" ".join(map(str, [prompt, len(tokens), *tokens])) for prompt, tokens in inputs)
    subprocess.run([program, model, output], input=lines, text=True, check=True)


def read_logprobs(path):
    return torch.from_numpy(numpy.fromfile(path, numpy.float32)).view(reference.shape).double().log_softmax(-1)


def divergence(p, q):
    return float((p.exp() * (p - q)).sum(-1).mean())


def with_rest(logprobs):
    """Some tokens' log-probabilities, and that of all others as one more."""
    return torch.cat([logprobs, (1 - logprobs.exp().sum(-1, keepdim=True)).clamp(min=1e-9).log()], -1)


logits = [model(torch.tensor([tokens])).logits[0, prompt - 1 :] for prompt, tokens in inputs]
reference = torch.cat(logits).double().log_softmax(-1)

with tempfile.TemporaryDirectory() as scratch:
    outputs = {name: Path(scratch, name) for name in ["luce", "luceQ8Kv", "llamaCpp"]}
    source = f"hf:{SMOLLM}:Q8_0"
    texts_path = Path(scratch, "texts.json")
    texts_path.write_text(json.dumps(texts))
    node(LUCE_LOGITS, source, texts_path, outputs["luceQ8Kv"], "Q8_0")
    run_llama_cpp(node(LUCE_LOGITS, source, texts_path, outputs["luce"], "F16"), outputs["llamaCpp"])
    measured = {name: read_logprobs(path) for name, path in outputs.items()}

top = reference.topk(TOP)
whole = {name: divergence(reference, q) for name, q in measured.items()}
over_top = {name: divergence(with_rest(top.values), with_rest(q.gather(-1, top.indices))) for name, q in measured.items()}
print(f"mean KL over {len(reference)} positions: {whole}; ratio {whole['luce'] / whole['llamaCpp']:.3f}")
print(f"over the {TOP} likeliest tokens and the rest: {over_top}")
positions = [{"tokens": ids.tolist(), "logprobs": rounded(values, 6)} for values, ids in zip(*top)]
figures = {"llamaCpp": arguments.build, "whole": whole, "overTop": over_top}
save("smollm-kl", {**figures, "texts": texts, "positions": positions})
