"""What the reference scripts share."""

import json
import os
import subprocess
from pathlib import Path

import torch
import transformers

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "packages/qwen"
LLAMA_CPP = Path(os.environ.get("LLAMA_CPP", ROOT / "vendor/llama.cpp"))
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
VERSIONS = {"transformers": transformers.__version__, "torch": torch.__version__}


def node(source, *arguments):
    """Runs a module's source in the package's folder, and gives what it prints."""
    command = [ROOT / "node_modules/.bin/node", "--conditions=luce-source", "--input-type=module", "-e", source]
    return subprocess.check_output([*command, *map(str, arguments)], cwd=PACKAGE, text=True).strip()


def load_f32(source):
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        source, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not report["missing_keys"], report
    return model.eval().requires_grad_(False)


def rounded(values, digits):
    return [round(float(value), digits) for value in values]


def save(name, content):
    path = PACKAGE / f"test/expected/{name}.json"
    path.write_text(json.dumps({"versions": VERSIONS, **content}, ensure_ascii=False, separators=(",", ":")) + "\n")
    print(f"wrote {path.relative_to(ROOT)}")
