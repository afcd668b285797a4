"""Prints the KL divergence that the rounding of `--products fp8` costs SmolLM2, on the texts of kl.py.

SmolLM2's width is not one that Luce packs, so the rounding is applied inside Transformers: to every product but the
LM head, and at every position, where Luce leaves steps of few rows alone.
"""

import json

import torch

from common import PACKAGE, SMOLLM, load_f32

LARGEST, WEIGHT_FACTOR = 448, 16

texts = json.loads((PACKAGE / "test/expected/smollm-kl.json").read_text())["texts"]
model = load_f32(SMOLLM)


def rounded_to_fp8(values, factor):
    return (values * factor).clamp(-LARGEST, LARGEST).to(torch.float8_e4m3fn).float() / factor


def round_rows(_, inputs):
    return rounded_to_fp8(inputs[0], LARGEST / inputs[0].abs().amax(-1, keepdim=True))


def logprobs():
    rows = [model(torch.tensor([t["prompt"] + t["tokens"][:-1]])).logits[0, len(t["prompt"]) - 1 :] for t in texts]
    return torch.cat(rows).double().log_softmax(-1)


p = logprobs()
for layer in model.model.layers.modules():
    if isinstance(layer, torch.nn.Linear):
        layer.weight.copy_(rounded_to_fp8(layer.weight, WEIGHT_FACTOR))
        layer.register_forward_pre_hook(round_rows)
print(f"mean KL over {len(p)} positions: {float((p.exp() * (p - logprobs())).sum(-1).mean()):.4f}")
