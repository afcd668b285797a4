"""Renders seeded random conversations with Transformers.

With no arguments, it saves the prompts' hashes for the tests. With the paths of chat templates, it compares Luce's
prompts for each with those of Transformers, over more conversations.
"""

import hashlib
import json
import sys
from pathlib import Path

from common import node, save
from transformers.utils.chat_template_utils import render_jinja_template

SAVED, COMPARED = 100, 2000
IMPORTS = """
import { readFileSync } from "node:fs";
import { ASSORTED, promptsOf, randomConversations } from "./test/support/conversations.ts";
import { QWEN3, QWEN35 } from "./test/support/templates.ts";
"""


def evaluate(expression, *arguments):
    return json.loads(node(f"{IMPORTS} console.log(JSON.stringify({expression}))", *arguments))


def message_of(given):
    message = {"role": given["role"], "content": given["content"]}
    # Without this field, templates take what comes before "</think>" for reasoning. In Luce, it stays text.
    if "reasoning" in given or (given["role"] == "assistant" and "</think>" in given["content"]):
        message["reasoning_content"] = given.get("reasoning", "")
    if given.get("toolCalls"):
        message["tool_calls"] = [
            {"type": "function", "function": {"name": call["name"], "arguments": json.loads(call["arguments"])}}
            for call in given["toolCalls"]
        ]
    return message


def render(source, conversation):
    tools, variables = json.loads(conversation["clientJson"])
    names = {"thinking": "enable_thinking", "effort": "reasoning_effort", "preserveThinking": "preserve_thinking"}
    variables |= {name: conversation[key] for key, name in names.items() if key in conversation}
    prompts, _ = render_jinja_template(
        [[message_of(message) for message in conversation["messages"]]],
        tools=[{"type": "function", "function": tool} for tool in tools] or None,
        chat_template=source,
        add_generation_prompt=True,
        **variables,
    )
    return prompts[0]


def compare(path, conversations):
    ours = evaluate(f"promptsOf(readFileSync(process.argv[1], 'utf8'), randomConversations({COMPARED}))", path.resolve())
    theirs = [render(path.read_text(), conversation) for conversation in conversations]
    different = [pair for pair in zip(ours, theirs) if pair[0] != pair[1]]
    print(f"{path.name}: {len(different)} of {COMPARED} differ")
    if different:
        print("  Luce:         {!r}\n  Transformers: {!r}".format(*min(different, key=lambda pair: len(pair[1]))))
    return not different


if len(sys.argv) > 1:
    conversations = evaluate(f"randomConversations({COMPARED})")
    sys.exit(not all([compare(Path(path), conversations) for path in sys.argv[1:]]))

conversations = evaluate(f"randomConversations({SAVED})")
hashes = {
    name: [hashlib.sha256(render(source, one).encode()).hexdigest()[:8] for one in conversations]
    for name, source in evaluate("{ QWEN3, QWEN35, ASSORTED }").items()
}
save("templates", {"hashes": hashes})
