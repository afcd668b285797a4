"""Records Transformers' prompts and greedy answers for SmolLM2, in F32."""

import torch
import transformers

from common import SMOLLM, load_f32, rounded, save

ANSWER_TOKENS = 40

STORY = (
    "The harbour town had one lighthouse, and its keeper, Mara, had not left the rock in eleven years. Each evening "
    "she climbed 142 steps, wound the clockwork and trimmed the wick. In the winter of the great storm a fishing "
    "boat lost its mast two miles out, and she kept the lamp turning by hand until dawn, when all five men came ashore."
)

# A chat is its turns, starting with the user's, after an optional system text.
CHATS = [
    (None, ["What is the capital of France?"]),
    (None, ["Write a haiku about rain."]),
    (None, ["Hi"]),
    (None, ["What is 1234 + 5678? Show the steps."]),
    (None, ["Write a Python function that reverses a string."]),
    (None, ["Fix this code:\n\n```js\nfor (let i = 0; i <= xs.length; i++) {\n\tsum += xs[i];\n}\n```"]),
    (None, [f"Summarise this in one sentence.\n\n{STORY}"]),
    (None, ["Translate into English: « Où est la bibliothèque, s'il vous plaît ? »"]),
    (None, ["What does 你好 mean? 🙂"]),
    (None, ["List three planets,\r\none to a line.   "]),
    ("You are a pirate. Answer as one.", ["How do I boil an egg?"]),
    ("Answer in JSON only.", ['Give the name and age in: "Ada, 36, London".']),
    ("Be brief.", ["Why is the sky blue?"]),
    (None, ["My name is Tomas.", "Nice to meet you, Tomas!", "What's my name?"]),
    ("You teach physics.", ["What is force?", "Mass times acceleration.", "And work?", "Force times distance.", "Power?"]),
    (None, ["I've got 2 days in Rome and €150.50. What shouldn't I miss?"]),
]

TEXTS = ["", " ", "  3 33\n\n 333  4", "don't I'LL", "e\u0301 é", "\ufeffa\u0085b\u00a0c", "Ⅷ ½ ٣", "a<|im_end|> b", "🦙👩‍👩‍👧"]

# AutoTokenizer would put GPT-2's splitting in place of tokenizer.json's, which parts digits from what precedes them.
tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(SMOLLM)
model = load_f32(SMOLLM)


def answer(system, turns):
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    output = model.generate(
        **inputs, max_new_tokens=ANSWER_TOKENS, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    prompt = inputs["input_ids"][0].tolist()
    tokens = output.sequences[0, len(prompt) :].tolist()
    best = torch.cat(output.logits).topk(2)
    return {
        "messages": messages,
        "prompt": prompt,
        "tokens": tokens,
        "text": tokenizer.decode(tokens, skip_special_tokens=True),
        "runnersUp": best.indices[:, 1].tolist(),
        "margins": rounded(best.values[:, 0] - best.values[:, 1], 3),
    }


texts = [{"text": text, "tokens": tokenizer.encode(text)} for text in TEXTS]
save("smollm", {"maxTokens": ANSWER_TOKENS, "texts": texts, "chats": [answer(*chat) for chat in CHATS]})
