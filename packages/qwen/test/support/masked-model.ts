// The real frontend on an engine that has no weights: it draws each token from the grammar's mask, or replays a text.
import { TokenKind } from "../../src/formats/vocabulary.ts";
import { TextModel } from "../../src/frontend/model.ts";
import { BYTE_CHARACTERS, toByteLevel } from "../../src/frontend/text/byte-level.ts";
import { Tokenizer } from "../../src/frontend/text/tokenizer.ts";
import { openModel } from "../../src/models/open.ts";
import { QWEN3, QWEN35 } from "./templates.ts";
import { writeTinyModel } from "./tiny-models.ts";

const CLOSERS = ['"', "}", "]", ",", '"}', '",', "\n</parameter>\n", "</function>\n"];
/** Many of them span the edges of JSON's and the calls' syntax. */
const WORDS = [
  ...CLOSERS.filter((text) => text.length > 1),
  ...[
    '{"',
    '":',
    '":"',
    '":[',
    '"]',
    "],",
    "},",
    "}}",
    "}}\n",
    '": ',
    ', "',
    "[]",
    "{}",
    '\\"',
    "\\n",
    "\\u00e9",
    "\n\n",
  ],
  ...[
    "</",
    "parameter",
    "function",
    "<function=",
    "=say",
    "=a",
    ">\n",
    ">\n<",
    ">\n</",
    "\n</",
    "\n<",
    '"\n',
    "]\n",
    "1\n",
  ],
  ...["true", "false", "null", "ab", "cat", "é", "🦙", "12", ".5", "-1", "first", "_name", "```"],
];
const TAGS = ["<think>", "</think>", "<tool_call>", "</tool_call>"];
const CONTROL = ["<|im_start|>", "<|im_end|>"];
const tokens = [...BYTE_CHARACTERS, ...WORDS.map(toByteLevel), ...TAGS, ...CONTROL];
const kinds = tokens.map((token) =>
  TAGS.includes(token) ? TokenKind.tag : CONTROL.includes(token) ? TokenKind.control : TokenKind.normal,
);
export const END = tokens.length - 1;
export const tokenizer = new Tokenizer({ pipeline: "qwen35", tokens, kinds, merges: [], eos: END, addBos: false });
const bytesOf = tokens.map((_, id) => Buffer.from(tokenizer.bytes(id)));
const closers = new Set([END, ...tokens.keys().filter((id) => CLOSERS.includes(bytesOf[id].toString()))]);

export const allows = ({ allowed }, token) => !allowed || ((allowed[token >> 5] >>> token) & 1) === 1;

/** Gives whole numbers below a bound. */
export function seededRandom(seed) {
  let state = seed + 1;
  const random = (bound) => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    return (Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97) >>> 8) % bound;
  };
  return Object.assign(random, { pick: (items) => items[random(items.length)] });
}

/** One of the text's tokenizations, at random. A tag is always its own token. */
export function cutAtRandom(text, random) {
  const ids = [];
  for (const part of text.split(/(<\/?(?:think|tool_call)>)/)) {
    if (TAGS.includes(part)) ids.push(tokens.indexOf(part));
    for (let rest = Buffer.from(TAGS.includes(part) ? "" : part); rest.length > 0; ) {
      const fits = [...tokens.keys()].filter((id) => rest[0] === bytesOf[id][0] && rest.indexOf(bytesOf[id]) === 0);
      ids.push(random.pick(fits));
      rest = rest.subarray(bytesOf[ids.at(-1)].length);
    }
  }
  return ids;
}

/** It leans to tokens that close something, or few answers would end. */
function drawToken(mask, random) {
  const allowed = [...tokens.keys()].filter((token) => allows(mask, token));
  const closing = allowed.filter((token) => closers.has(token));
  return random.pick(closing.length > 0 && random(5) < 2 ? closing : allowed);
}

const tiny = await openModel(writeTinyModel("hybrid"));

export class MaskedError extends Error {}

export function maskedModel(callForm) {
  const plans = new Map();
  const engine = {
    info: { contextLength: 2 ** 22 },
    close: async () => {},
    async *generate({ grammar, sampling, maxTokens }) {
      const random = seededRandom(sampling.seed);
      const { script, onMask } = plans.get(sampling.seed) ?? {};
      const written = [];
      for (let mask = grammar?.first ?? {}; ; mask = (await grammar?.next(written.at(-1))) ?? {}) {
        await onMask?.(mask, grammar, script.slice(written.length));
        const token = script ? script[written.length] : drawToken(mask, random);
        if (!allows(mask, token))
          throw new MaskedError(JSON.stringify([tokenizer.decode(written), tokenizer.decode([token])]));
        written.push(token);
        const finish = token === END ? "stop" : written.length === maxTokens ? "length" : undefined;
        yield { token, logprob: 0, top: [], cachedTokens: 0, finish };
        if (finish) return;
      }
    },
  };
  const source = {
    ...tiny,
    description: { config: { ...tiny.description.config, vocabulary: tokens.length + 5 } },
    chatTemplate: callForm === "xml" ? QWEN35 : QWEN3,
    stopTokens: new Set([END]),
  };
  const model = new TextModel(source, tokenizer, engine);

  async function answer(request) {
    const events = await Array.fromAsync(
      request.tools || request.thinking
        ? model.chat({ messages: [{ role: "user", content: "Go" }], thinking: false, ...request })
        : model.complete({ prompt: "a", ...request }),
    );
    const text = events.map((event) => (event.type === "text" ? event.text : "")).join("");
    return { text, calls: events.flatMap(({ call }) => call ?? []), reason: events.at(-1).reason };
  }
  /** The model writes the text and stops. It rejects with a `MaskedError` if a mask forbids that. */
  function replay(request, text, { seed = 0, onMask } = {}) {
    const key = -1 - plans.size;
    plans.set(key, { script: [...cutAtRandom(text, seededRandom(seed)), END], onMask });
    return answer({ ...request, seed: key });
  }
  return {
    model,
    replay,
    draw: (request, seed) => answer({ maxTokens: 600, ...request, seed }),
    /** "valid", "masked", or the error's message. */
    verdict: (request, text) =>
      replay(request, text).then(
        () => "valid",
        (error) => (error instanceof MaskedError ? "masked" : error.message),
      ),
  };
}

export function writeCall(callForm, name, values) {
  const entries = Object.entries(values);
  if (callForm === "json") {
    const members = entries.map(([key, value]) => `${JSON.stringify(key)}: ${JSON.stringify(value)}`);
    return `<tool_call>\n{"name": "${name}", "arguments": {${members.join(", ")}}}\n</tool_call>`;
  }
  const parameters = entries.map(
    ([key, value]) =>
      `<parameter=${key}>\n${typeof value === "string" ? value : JSON.stringify(value)}\n</parameter>\n`,
  );
  return `<tool_call>\n<function=${name}>\n${parameters.join("")}</function>\n</tool_call>`;
}
