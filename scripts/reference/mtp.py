"""A slow reference for the MTP head. Transformers ignores its weights, so it is built here from Transformers' layers."""

import copy
import random

import torch
from safetensors.torch import load_file

from common import load_f32, rounded


def load_head(folder, text_model):
    stored = {name[4:]: value for name, value in load_file(folder / "model.safetensors").items() if name.startswith("mtp.")}
    layer = copy.deepcopy(next(layer for layer in text_model.layers if hasattr(layer, "self_attn")))
    own = {name[len("layers.0.") :]: value for name, value in stored.items() if name.startswith("layers.0.")}
    stack = lambda part: torch.stack(
        [own.pop(f"mlp.experts.{expert}.{part}_proj.weight") for expert in range(text_model.config.num_experts)]
    )
    own["mlp.experts.gate_up_proj"] = torch.cat([stack("gate"), stack("up")], dim=1)
    own["mlp.experts.down_proj"] = stack("down")
    layer.load_state_dict(own)

    def norm(name, x):
        module = copy.deepcopy(text_model.norm)
        module.load_state_dict({"weight": stored[f"{name}.weight"]})
        return module(x)

    def run(following, hidden):
        """Every position at once, with no cache."""
        embedded = text_model.embed_tokens(torch.tensor([following]))
        joined = torch.cat([norm("pre_fc_norm_embedding", embedded), norm("pre_fc_norm_hidden", hidden)], dim=-1)
        x = joined @ stored["fc.weight"].T
        count = len(following)
        turns = text_model.rotary_emb(x, torch.arange(count).expand(3, 1, count))
        future = torch.full((count, count), float("-inf")).triu(1)[None, None]
        return norm("norm", layer(x, position_embeddings=turns, attention_mask=future))

    return run


def draft_cases(folder):
    """The logits of three drafts, after a prompt and some of its greedy answer."""
    model = load_f32(folder)
    head = load_head(folder, model.model)
    greedy = lambda hidden: int(model.lm_head(hidden[0, -1]).argmax())
    hidden_of = lambda tokens: model.model(torch.tensor([tokens]), use_cache=False).last_hidden_state
    generator = random.Random(1)
    cases = []
    for length, answered in [(6, 0), (70, 1), (61, 4)]:
        tokens = [generator.randrange(model.config.vocab_size) for _ in range(length)]
        for _ in range(answered):
            tokens.append(greedy(hidden_of(tokens)))
        hidden = hidden_of(tokens)
        following, logits = tokens[1:] + [greedy(hidden)], []
        for _ in range(3):
            last = head(following, hidden)[:, -1:]
            logits.append(rounded(model.lm_head(last[0, 0]), 5))
            following, hidden = following + [greedy(last)], torch.cat([hidden, last], dim=1)
        cases.append({"prompt": tokens[:length], "answer": tokens[length:], "logits": logits})
    return cases
