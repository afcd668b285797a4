"""Records what Transformers makes of images: its processor's sizes and pixels, the tower's rows, and the logits."""

import hashlib
import runpy
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import torch
import transformers
from PIL import Image
from transformers.models.qwen2_vl.image_processing_qwen2_vl import Qwen2VLImageProcessor
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil, smart_resize

from common import LLAMA_CPP, node, rounded, save

sys.path[:0] = [str(LLAMA_CPP), str(LLAMA_CPP / "gguf-py")]
import gguf

WRITE_FILES = """
import { drawing, writeSeeingModel } from "./test/support/tiny-vision.ts";
const folder = writeSeeingModel("hybrid", process.argv[1]);
for (const [seed, [width, height]] of JSON.parse(process.argv[2]).entries())
  await drawing(width, height, seed).toFile(`${folder}/${seed}.png`);
"""
BUDGET, ANSWER, ROW_STRIDE, COLUMN_STRIDE = 128, 6, 13, 8
# Width and height. One side grows and one shrinks; both grow; both shrink; neither changes; a side is a tie.
DRAWINGS = [[410, 200], [50, 131], [900, 517], [256, 288], [336, 240]]
SIZES = [[1920, 1080], [1280, 720], [4032, 3024], [1, 1], [6400, 32], [33, 4000], [2048, 2048], [2064, 2064], [255, 257]]

text = lambda words: {"type": "text", "text": words}
image = {"type": "image"}
# Each has the numbers of its drawings.
CHATS = [
    ([0], [{"role": "user", "content": [image, text("What is on the screen?")]}]),
    (
        [1, 2],
        [
            {"role": "user", "content": [text("Here is one: "), image, text(" and then?")]},
            {"role": "assistant", "content": "Another."},
            {"role": "tool", "content": [text("Taken."), image]},
        ],
    ),
]


def sha256(data):
    return hashlib.sha256(data).hexdigest()[:16]


def pixels_of(processed):
    """A hash of the patches in 8 bits, with one frame of the two."""
    levels = ((processed["pixel_values"].view(-1, 3, 2, 256)[:, :, 0] + 1) * 127.5).round().to(torch.uint8)
    return {"grid": (processed["image_grid_thw"][0, 1:] // 2).tolist(), "sha256": sha256(levels.numpy().tobytes())}


def answer_to(messages, processed):
    rendered = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    pieces = rendered.split("<|image_pad|>")
    counts = (processed["image_grid_thw"].prod(-1) // 4).tolist()
    tokens = tokenizer.encode("".join(piece + "<|image_pad|>" * count for piece, count in zip(pieces, [*counts, 0])))
    prompt, answer = list(tokens), []
    for _ in range(ANSWER):
        ids = torch.tensor([tokens])
        kinds = (ids == model.config.image_token_id).int()
        logits = model(input_ids=ids, mm_token_type_ids=kinds, use_cache=False, **processed).logits[0, -1]
        logprobs, top = logits.log_softmax(-1).topk(8)
        answer.append({"token": int(top[0]), "logprobs": rounded(logprobs, 5)})
        tokens.append(int(top[0]))
    return {"prompt": prompt, "answer": answer}


def converted(folder):
    """The mmproj that llama.cpp's converter makes, without its values."""
    script, path = str(LLAMA_CPP / "convert_hf_to_gguf.py"), folder / "mmproj.gguf"
    with patch.object(sys, "argv", [script, str(folder), "--mmproj", "--outtype", "f32", "--outfile", str(path)]):
        runpy.run_path(script, run_name="__main__")
    reader = gguf.GGUFReader(path)
    fields = (field for field in reader.fields.values() if not field.name.startswith("GGUF."))
    return {
        "metadata": {field.name: [field.types[-1].name, field.contents()] for field in fields},
        "tensors": {tensor.name: [tensor.shape.tolist(), sha256(tensor.data.tobytes())] for tensor in reader.tensors},
    }


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch, "tiny-seeing")
    node(WRITE_FILES, folder, DRAWINGS)
    model, report = transformers.AutoModelForImageTextToText.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not report["missing_keys"], report
    model.eval().requires_grad_(False)
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    areas = {"shortest_edge": 64 * 32**2, "longest_edge": BUDGET * 32**2}
    settings = {"size": areas, "patch_size": 16, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    # Pillow 12 resizes across first, as torchvision does. Pillow 13 sometimes goes down first, which gives other levels.
    processor, default = Qwen2VLImageProcessorPil(**settings), Qwen2VLImageProcessor(**settings)
    processor.save_pretrained(folder)
    process = lambda numbers, by=processor: by([Image.open(folder / f"{n}.png") for n in numbers], return_tensors="pt")

    drawings = []
    for number, size in enumerate(DRAWINGS):
        processed = process([number])
        levels = 127.5 * (processed["pixel_values"] - process([number], default)["pixel_values"]).abs().max()
        assert levels.round() <= 2, f"the two processors differ by {levels} levels"
        rows = model.get_image_features(**processed).pooler_output[0]
        sample = rounded(rows[::ROW_STRIDE, ::COLUMN_STRIDE].flatten(), 5)
        drawings.append({"size": size, **pixels_of(processed), "rows": sample})
    grid_of = lambda width, height: [side // 32 for side in smart_resize(height, width, 32, 64 * 32**2, 4096 * 32**2)]
    content = {
        "budget": BUDGET,
        "strides": [ROW_STRIDE, COLUMN_STRIDE],
        "sizes": [{"size": size, "grid": grid_of(*size)} for size in SIZES],
        "drawings": drawings,
        "chats": [answer_to(messages, process(numbers)) for numbers, messages in CHATS],
        "mmproj": converted(folder),
    }
    save("tiny-vision", content)
