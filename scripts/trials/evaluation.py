"""Scores SmolLM2-135M-Instruct with lm-evaluation-harness, through `luce serve` and through Transformers.

    pip install "lm-eval[api]" accelerate torch transformers
    python scripts/trials/evaluation.py

The three tasks below cover the harness's three kinds of request. It fails unless the scores agree.
"""

import json
import math
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import datasets
import lm_eval
import torch
from transformers import AutoModelForCausalLM

LUCE = ["node", "--conditions=luce-source", str(Path(__file__).parents[2] / "packages/server/src/cli.ts")]
MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
# Both sides compute in F32, and differ only in the order of their sums.
TOLERANCE = 0.001

# The right ending comes first.
ITEMS = [
    ("The capital of Portugal is", "Lisbon", "Porto", "Madrid"),
    ("A spider has this many legs:", "eight", "six", "ten"),
    ("Water freezes into", "ice", "steam", "sand"),
    ("Seven times eight equals", "56", "54", "64"),
    ("The opposite of narrow is", "wide", "thin", "short"),
    ("The French word for summer is", "été", "hiver", "soleil"),
    ("The planet closest to the sun is", "Mercury", "Venus", "Mars"),
    ("A young goat is called a", "kid", "calf", "lamb"),
    ("The chemical symbol of potassium is", "K", "P", "Po"),
    ("The day after Thursday is", "Friday", "Wednesday", "Sunday"),
    ("Mixing blue and yellow paint gives", "green", "purple", "orange"),
    ("The past tense of catch is", "caught", "catched", "cought"),
    ("Thirteen minus six equals", "seven", "six", "nineteen"),
    ("Bees collect nectar to make", "honey", "milk", "silk"),
    ("The capital of Australia is", "Canberra", "Sydney", "Melbourne"),
    ("A shape with five sides is a", "pentagon", "hexagon", "square"),
]
DOCS = [{"start": start, "endings": endings} for start, *endings in ITEMS]


def task(name, output_type, metrics, **more):
    return {
        "task": name,
        "custom_dataset": lambda **_: {"test": datasets.Dataset.from_list(DOCS)},
        "test_split": "test",
        "output_type": output_type,
        "doc_to_text": "{{start}}",
        "metric_list": [{"metric": metric} for metric in metrics],
        **more,
    }


def tasks():
    sentence = {"doc_to_text": "", "doc_to_target": "{{start}} {{endings[0]}}."}
    writing = {"until": [".", ",", "\n"], "max_gen_toks": 4, "do_sample": False}
    return [
        task("choose", "multiple_choice", ["acc", "acc_norm"], doc_to_choice="endings", doc_to_target=0),
        task("read", "loglikelihood_rolling", ["bits_per_byte"], **sentence),
        task("write", "generate_until", ["exact_match"], doc_to_target=" {{endings[0]}}", generation_kwargs=writing),
    ]


def evaluate(model, model_args, **more):
    """Gives the scores by name, and the model's reply to each of the harness's requests."""
    run = lm_eval.simple_evaluate(model, model_args, tasks=tasks(), batch_size=16, bootstrap_iters=0, **more)
    scores = {
        f"{name} {metric.removesuffix(',none')}": float(value)
        for name, result in run["results"].items()
        for metric, value in result.items()
        if metric.endswith(",none") and "stderr" not in metric
    }
    replies = {name: [reply for one in docs for reply in one["filtered_resps"]] for name, docs in run["samples"].items()}
    return scores, replies


@contextmanager
def serving(folder):
    flags = "--port 0 --device cpu --threads 1 --kv-tokens 4096 --kv-type F32 --log-format none".split()
    with subprocess.Popen([*LUCE, "serve", "--model", folder, *flags], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def main():
    torch.set_num_threads(1)
    published = subprocess.check_output([*LUCE, "pull", MODEL], text=True).strip()
    with tempfile.TemporaryDirectory() as folder:
        # The published weights are BF16, and with those ggml rounds each product's input to BF16 too.
        AutoModelForCausalLM.from_pretrained(published, dtype=torch.float32).save_pretrained(folder)
        for file in Path(published).glob("*.json"):
            shutil.copyfile(file, Path(folder) / file.name)
        with serving(folder) as url:
            scores, replies = evaluate("local-completions", {"model": folder, "base_url": f"{url}/v1/completions"})
        expected_scores, expected = evaluate("hf", {"pretrained": folder, "dtype": "float32"}, device="cpu")

    choices = list(zip(replies["choose"], expected["choose"], strict=True))
    sentences = list(zip(replies["read"], expected["read"], strict=True))
    largest = max([abs(ours[0] - theirs[0]) for ours, theirs in choices] + [abs(a - b) for a, b in sentences])
    report = {
        "lm_eval": lm_eval.__version__,
        "scores, Luce and Transformers": {name: [scores[name], expected_scores[name]] for name in scores},
        "log-likelihoods": len(choices) + len(sentences),
        "their largest difference": largest,
        "same greedy flags": all(ours[1] == theirs[1] for ours, theirs in choices),
        "texts that differ": [pair for pair in zip(replies["write"], expected["write"], strict=True) if pair[0] != pair[1]],
    }
    print(json.dumps(report, indent=2))
    same_scores = all(math.isclose(scores[name], expected_scores[name], rel_tol=1e-3) for name in expected_scores)
    same_replies = largest < TOLERANCE and report["same greedy flags"] and not report["texts that differ"]
    sys.exit(0 if same_scores and same_replies else 1)


if __name__ == "__main__":
    main()
