// @ts-nocheck: scripts import this file, and tests need no annotations.
// Seeded random conversations with odd values in every place, for comparing prompts with those of Transformers.

import { TokenKind } from "../../src/formats/vocabulary.ts";
import { ChatTemplate } from "../../src/frontend/chat/template.ts";
import { Tokenizer } from "../../src/frontend/text/tokenizer.ts";

const SPACES = [" ", "\n", "\n\n", "\t", "\r\n", "\x1c", "\x85", "\xa0", "\ufeff", "\u2028", "\u3000"];
const WORDS = [
  "a",
  "None",
  "0",
  "é",
  "e\u0301",
  "漢",
  "🦙",
  '"',
  "'",
  "\\",
  "\\n",
  "\0",
  "\x7f",
  "&<",
  "$&",
  "{{ x }}",
];
const TAGS = ["<|im_end|>", "<|im_start|>", "</think>", "<tool_call>", "</tool_call>", "</tool_response>"];
const KEYS = [
  "2",
  "1",
  "10",
  "items",
  "keys",
  "name",
  "length",
  "__proto__",
  "constructor",
  "",
  "a b",
  "é",
  "<|im_end|",
];
/** As Python prints them. */
const NUMBERS = ["0", "-7", "1.0", "-0.0", "2.5", "1e-07", "0.0001", "1e+16", "1.5e+300", "12345678901234567891"];
/** Python prints these in another way, so only a schema or a variable has them: a call keeps the model's digits. */
const OTHER_NUMBERS = ["2.50", "1e-7", "0.00001", "1E3", "-0"];

/** JSON is text here, so that it keeps its order and digits. */
export function randomConversations(count, seed = 1) {
  let state = seed;
  const below = (limit) => {
    state = (state * 48271) % 2147483647;
    return Math.floor(state / 8) % limit;
  };
  const pick = (list) => list[below(list.length)];
  const some = (most, make) => Array.from({ length: below(most + 1) }, make);
  const text = () => some(5, () => pick(pick([SPACES, SPACES, WORDS, WORDS, TAGS]))).join("");
  const object = (numbers, depth) => {
    const keys = [...new Set(some(4, () => pick(KEYS)))];
    return `{${keys.map((key) => `${JSON.stringify(key)}: ${value(numbers, depth + 1)}`).join(", ")}}`;
  };
  const value = (numbers, depth) =>
    pick([
      () => pick(["null", "true", "false"]),
      () => pick(numbers),
      () => JSON.stringify(text()),
      ...(depth > 2
        ? []
        : [() => object(numbers, depth), () => `[${some(3, () => value(numbers, depth + 1)).join(", ")}]`]),
    ])();
  const clientObject = () => object([...NUMBERS, ...OTHER_NUMBERS], 0);
  const turn = () => {
    if (below(3) === 0) return [{ role: "user", content: text() }];
    const toolCalls = some(2, (_, id) => ({ id: `c${id}`, name: pick(["f", "a.b"]), arguments: object(NUMBERS, 0) }));
    const results = toolCalls.map(({ id }) => ({ role: "tool", toolCallId: id, content: text() }));
    return [{ role: "assistant", content: text(), reasoning: pick([undefined, text()]), toolCalls }, ...results];
  };
  return Array.from({ length: count }, () => {
    const tools = some(2, (_, index) => {
      const description = below(2) ? `"description": ${JSON.stringify(text())}, ` : "";
      return `{"name": "tool${index}", ${description}"parameters": ${clientObject()}}`;
    });
    return {
      messages: [
        ...some(1, () => ({ role: "system", content: text() })),
        ...some(1, turn).flat(),
        { role: "user", content: text() },
        ...some(4, turn).flat(),
      ],
      thinking: pick([undefined, true, false]),
      effort: pick([undefined, "low", "medium", "xhigh"]),
      preserveThinking: pick([undefined, true, false]),
      clientJson: `[[${tools.join(", ")}], {"extra": ${clientObject()}}]`,
    };
  });
}

/** Uses what Qwen3.6's, 3.8's and Unsloth's templates use beyond those of Qwen3 and 3.5, and what operators' own do. */
export const ASSORTED = `{#- <function= #}
{%- macro show(value, quote="'") %}{{ quote ~ value ~ quote }}{% endmacro %}
{%- set level = reasoning_effort|default('xhigh') %}
{%- if level not in ('low', 'medium', 'xhigh') %}{{ raise_exception('no effort ' ~ level) }}{% endif %}
effort: {{ level }}, {{ enable_thinking }}, {{ tools is none }}, {{ preserve_thinking is true }}
{{ extra|default(none)|tojson(indent=2, sort_keys=true) }} {{ extra|tojson(ensure_ascii=true, separators=(',', ':')) }}
{% for key, value in (extra or {}).items() if value is not mapping and (value is string or value is not sequence) %}
  {{ show(key) }}={{ value }}
{% endfor %}
{%- for tool in tools or [] %}{{ tool.function|tojson }}{% endfor %}
{%- for index in range(messages|length) %}
  {%- set message = messages[index] %}
  {%- generation %}
  [{{ message.content.strip() }}|{{ message.content.lstrip('\\n') }}|{{ message.content.rstrip(' \\t') }}]
  {%- endgeneration %}
  {%- for call in message.tool_calls|default([]) %}
    {%- for key in call.function.arguments %}
      {%- set value = call.function.arguments[key] %}
      {{- key ~ '=' ~ (value|string if value is string else value|tojson|safe) }}
    {%- endfor %}
  {%- endfor %}
{%- endfor %}`;

const tokens = [...TAGS, "<think>", "<tool_response>"];
const kinds = tokens.map(() => TokenKind.tag);
const { addedTokens } = new Tokenizer({ pipeline: "qwen35", tokens, kinds, merges: [], addBos: false });

/** Each conversation's prompt, as the tokenizer reads it. */
export function promptsOf(source, conversations) {
  const template = new ChatTemplate(source, addedTokens);
  return conversations.map((conversation) => template.render(conversation).text.replaceAll(addedTokens.separator, ""));
}
