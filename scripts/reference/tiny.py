"""Records Transformers' logits for the tiny models, and what llama.cpp's converter makes of them."""

import hashlib
import random
import runpy
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import torch

from common import LLAMA_CPP, load_f32, node, rounded, save
from mtp import draft_cases

sys.path[:0] = [str(LLAMA_CPP), str(LLAMA_CPP / "gguf-py")]
import gguf
from conversion.base import TextModel

WRITE_MODEL = """
import { writeTinyModel } from "./test/support/tiny-models.ts";
writeTinyModel(process.argv[1], process.argv[2]);
"""

# By prompt length, the positions whose logits are kept: around the conv window, and around 64-token pages.
POSITIONS = {150: [0, 1, 2, 3, 4, 62, 63, 64, 65, 127, 128, 149], 70: [30, 68, 69], 5: [4]}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def reference_cases(folder):
    model = load_f32(folder)
    generator = random.Random(0)
    cases = []
    for length, positions in POSITIONS.items():
        tokens = [generator.randrange(model.config.vocab_size) for _ in range(length)]
        logits = model(torch.tensor([tokens]), use_cache=False).logits[0]
        cases.append({"tokens": tokens, "logits": {at: rounded(logits[at], 5) for at in positions}})
    return cases


def convert(folder, path, pre, flags):
    script = str(LLAMA_CPP / "convert_hf_to_gguf.py")
    arguments = [script, str(folder), "--outtype", "f32", "--outfile", str(path), *flags]
    # The converter recognises a tokenizer by a hash of its output, and has never met the tiny one.
    with patch.object(TextModel, "get_vocab_base_pre", return_value=pre), patch.object(sys, "argv", arguments):
        runpy.run_path(script, run_name="__main__")


def record_gguf(path):
    reader = gguf.GGUFReader(path)
    fields = (field for field in reader.fields.values() if not field.name.startswith("GGUF."))
    tensors = []
    for tensor in reader.tensors:
        entry = {"name": tensor.name, "shape": tensor.shape.tolist(), "sha256": sha256(tensor.data.tobytes())[:16]}
        if tensor.name.endswith("ssm_a"):  # exp() differs between libraries in the last bit
            entry["values"] = tensor.data.tolist()
        tensors.append(entry)
    return {
        "sha256": sha256(path.read_bytes()),
        "metadata": {field.name: [field.types[-1].name, field.contents()] for field in fields},
        "tensors": tensors,
    }


if __name__ == "__main__":
    for kind, pre, flags in [("hybrid", "qwen35", ["--no-mtp"]), ("moe", "qwen35", []), ("qwen3", "qwen2", [])]:
        with tempfile.TemporaryDirectory() as scratch:
            folder, path = Path(scratch, f"tiny-{kind}"), Path(scratch, "tiny.gguf")
            node(WRITE_MODEL, kind, folder)
            convert(folder, path, pre, flags)
            drafts = {"drafts": draft_cases(folder)} if kind == "moe" else {}
            save(f"tiny-{kind}", {"cases": reference_cases(folder), "gguf": record_gguf(path), **drafts})
