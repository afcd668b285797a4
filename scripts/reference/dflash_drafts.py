"""Records what the reference implementation of DFlash proposes for the tiny drafts, and their GGUFs."""

import random
import tempfile
from pathlib import Path

import torch
from dflash.model import DFlash2DraftModel, DFlashDraftModel, extract_context_feature

from common import load_f32, node, rounded, save
from tiny import convert, record_gguf

WRITE_PAIR = """
import { TINY_DRAFTS, writeTinyDraft } from "./test/support/tiny-dflash.ts";
import { writeTinyModel } from "./test/support/tiny-models.ts";
writeTinyModel(TINY_DRAFTS[process.argv[1]].target, process.argv[2]);
writeTinyDraft(process.argv[1], process.argv[3]);
"""
PROMPT_LENGTH, TEXT_LENGTH = 90, 150
# The first anchors whose blocks may be kept: inside every window, across the end of a page, and far past the windows.
ANCHORS = [3, 57, 130]
# A kept block's drafts stay the same with this much noise in the final hidden states, so that F16 can't flip a tie.
NOISE = 0.006


def propose(target, draft, tokens, noise=0):
    """One pass, as `dflash_generate` makes it, with the last token as the anchor. Gives the logits and the drafts."""
    outputs = target(torch.tensor([tokens[:-1]]), use_cache=False, output_hidden_states=True)
    block = torch.tensor([tokens[-1:] + [draft.mask_token_id] * (draft.block_size - 1)])
    hidden = draft(
        target_hidden=extract_context_feature(outputs.hidden_states, draft.target_layer_ids),
        noise_embedding=target.get_input_embeddings()(block),
        position_ids=torch.arange(len(tokens) - 1 + draft.block_size)[None],
    )[:, 1:]
    hidden += noise * torch.randn_like(hidden)
    logits = draft.compute_logits(hidden, target.lm_head)
    selects = isinstance(draft, DFlash2DraftModel)
    drafts = draft.propose(hidden, block[:, 0], target.lm_head, 0)[0] if selects else logits.argmax(-1)
    return logits[0], drafts[0].tolist()


def record(kind, scratch):
    target_folder, folder, path = scratch / "target", scratch / "draft", scratch / "draft.gguf"
    node(WRITE_PAIR, kind, target_folder, folder)
    target = load_f32(target_folder)
    loader = DFlashDraftModel if kind == "first" else DFlash2DraftModel
    draft, report = loader.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not report["missing_keys"] and not report["unexpected_keys"], report
    largest = []
    draft.layers[0].mlp.down_proj.register_forward_pre_hook(lambda _, inputs: largest.append(inputs[0].abs().max()))

    # Past the prompt, each token of the text is the first draft after the tokens before it.
    generator = random.Random(1)
    text = [generator.randrange(264) for _ in range(PROMPT_LENGTH)]
    while len(text) < TEXT_LENGTH:
        text.append(propose(target, draft, text)[1][0])
    blocks = []
    for anchor in ANCHORS:
        while True:
            logits, drafts = propose(target, draft, text[: anchor + 1])
            if all(propose(target, draft, text[: anchor + 1], NOISE)[1] == drafts for _ in range(6)):
                break
            anchor += 1
        blocks.append({"anchor": anchor, "drafts": drafts, "lastLogits": rounded(logits[-1], 4)})

    convert(folder, path, "qwen2" if kind == "huge" else "qwen35", ["--target-model-dir", str(target_folder)])
    return {
        "promptLength": PROMPT_LENGTH,
        "text": text,
        "blocks": blocks,
        "largestActivation": round(float(max(largest))),
        "gguf": record_gguf(path),
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    drafts = {}
    for kind in ["first", "second", "huge"]:
        with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
            drafts[kind] = record(kind, Path(scratch))
    save("tiny-dflash", drafts)
