import type { Metadata } from "./gguf.ts";
import type { Shape } from "./shapes.ts";

const NORMAL = 1;
const CONTROL = 3;
const USER_DEFINED = 4;

/** Keyed by the id's offset from `<|endoftext|>`, which is the same in Qwen3 and in the hybrids. */
const SPECIAL_TOKENS = new Map([
  [0, "<|endoftext|>"],
  [1, "<|im_start|>"],
  [2, "<|im_end|>"],
  [14, "<tool_call>"],
  [15, "</tool_call>"],
  [22, "<tool_response>"],
  [23, "</tool_response>"],
  [24, "<think>"],
  [25, "</think>"],
]);

const VISION_TOKENS = new Map([
  [9, "<|vision_start|>"],
  [10, "<|vision_end|>"],
  [12, "<|image_pad|>"],
]);

const PRE_TOKENIZERS = { qwen35: "qwen35", qwen35moe: "qwen35", qwen3: "qwen2", llama: "smollm" };

const CHAT_TEMPLATE =
  "{% for turn in messages %}{{ '<|im_start|>' + turn.role + '\\n' + turn.content + '<|im_end|>\\n' }}{% endfor %}" +
  "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";

/** The same, for content that may be a list of texts and images. */
const VISION_TEMPLATE = CHAT_TEMPLATE.replace(
  " + turn.content + ",
  " }}{% if turn.content is string %}{{ turn.content }}{% else %}{% for part in turn.content %}" +
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}{% endfor %}{% endif %}{{ ",
);

const LETTERS = [..."abcdefghijklmnopqrstuvwxyz"];

/** Byte-level BPE spells a visible Latin-1 byte as itself, and the others as the characters from U+0100 on. */
function byteTokens(): string[] {
  let nextSubstitute = 256;
  return Array.from({ length: 256 }, (_, byte) => {
    const visible = (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
    return String.fromCharCode(visible ? byte : nextSubstitute++);
  });
}

/** Endless merges, shortest first: each adds a letter to a space, a letter or an earlier result. */
function* wordMerges(space: string): Generator<[string, string]> {
  const stems = [space, ...LETTERS];
  for (const stem of stems) {
    for (const letter of LETTERS) {
      stems.push(stem + letter);
      yield [stem, letter];
    }
  }
}

/** A tokenizer of the shape's size: ids 0 to 255 are the bytes, and the rest are special tokens or lower-case words. */
export function tokenizerMetadata({ architecture, vocabulary, firstSpecial }: Shape, sees: boolean): Metadata {
  const tokens = byteTokens();
  const types = new Int32Array(vocabulary).fill(NORMAL);
  const merges: string[] = [];
  const words = wordMerges(tokens[32]!);
  for (let id = tokens.length; id < vocabulary; id++) {
    const special = SPECIAL_TOKENS.get(id - firstSpecial) ?? (sees && VISION_TOKENS.get(id - firstSpecial));
    if (special) {
      tokens.push(special);
      types[id] = special.startsWith("<|") ? CONTROL : USER_DEFINED;
    } else {
      const [stem, letter] = words.next().value;
      tokens.push(stem + letter);
      merges.push(`${stem} ${letter}`);
    }
  }
  return {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": PRE_TOKENIZERS[architecture],
    "tokenizer.ggml.tokens": tokens,
    "tokenizer.ggml.token_type": types,
    "tokenizer.ggml.merges": merges,
    "tokenizer.ggml.bos_token_id": firstSpecial,
    "tokenizer.ggml.padding_token_id": firstSpecial,
    "tokenizer.ggml.eos_token_id": firstSpecial + 2,
    "tokenizer.ggml.add_bos_token": false,
    "tokenizer.chat_template": sees ? VISION_TEMPLATE : CHAT_TEMPLATE,
  };
}
