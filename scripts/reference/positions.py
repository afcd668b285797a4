"""Records Transformers' logits for a prompt with embedding rows of its own and unequal RoPE positions on three axes."""

import random
import tempfile
from pathlib import Path

import torch

from common import load_f32, node, rounded, save

WRITE_MODEL = """
import { writeTinyModel } from "./test/support/tiny-models.ts";
writeTinyModel("hybrid", process.argv[1]);
"""
BEFORE, HEIGHT, WIDTH, AFTER, ANSWER = 58, 3, 4, 6, 5


def rope_positions(length):
    """Text, a grid as an image's patches have it, and then text that goes on from the largest position."""
    grid = [(BEFORE, BEFORE + row, BEFORE + column) for row in range(HEIGHT) for column in range(WIDTH)]
    resumed = BEFORE + max(HEIGHT, WIDTH)
    rest = [(resumed + index,) * 3 for index in range(length - BEFORE - len(grid))]
    return torch.tensor([(index,) * 3 for index in range(BEFORE)] + grid + rest).T


with tempfile.TemporaryDirectory() as scratch:
    node(WRITE_MODEL, Path(scratch, "tiny"))
    model = load_f32(Path(scratch, "tiny"))
    generator = random.Random(0)
    prompt = [generator.randrange(model.config.vocab_size) for _ in range(BEFORE + HEIGHT * WIDTH + AFTER)]
    rows = [generator.randint(-64, 64) / 64 for _ in range(HEIGHT * WIDTH * model.config.hidden_size)]
    tokens, answer = list(prompt), []
    for _ in range(ANSWER):
        embedded = model.get_input_embeddings()(torch.tensor(tokens))
        embedded[BEFORE : BEFORE + HEIGHT * WIDTH] = torch.tensor(rows).view(HEIGHT * WIDTH, -1)
        positions = rope_positions(len(tokens))[:, None]
        logits = model(inputs_embeds=embedded[None], position_ids=positions, use_cache=False).logits[0, -1]
        logprobs, top = logits.log_softmax(-1).topk(8)
        answer.append({"tokens": top.tolist(), "logprobs": rounded(logprobs, 5)})
        tokens.append(int(top[0]))
    given = {"start": BEFORE, "sixtyFourths": [round(64 * value) for value in rows]}
    positions = rope_positions(len(prompt)).flatten().tolist()
    save("tiny-positions", {"tokens": prompt, "embeddings": given, "ropePositions": positions, "answer": answer})
