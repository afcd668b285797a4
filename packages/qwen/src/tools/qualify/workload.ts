// The requests of a qualification. They are the same for every device, and no option shortens them.
import type { Tokenizer } from "../../frontend/text/tokenizer.ts";

export interface Request {
  readonly prompt: readonly number[];
  readonly answerLength: number;
}

export const CONTEXT = 4096;
/** The most prompt tokens in a step, in each run. */
export const STEP_SIZES = [512, 16] as const;

const SHORT_ANSWER = 16;
const LONG_ANSWER = 128;
const LONG_PROMPTS = [256, 256, 2048, 2048];
const SHORT_PROMPTS = [
  "The capital of France is",
  "Once upon a time, in a village by the sea,",
  "def fibonacci(n):\n",
  "2, 3, 5, 7, 11, 13,",
  "Water boils at",
  "Dear Ms. Okafor,\n\nThank you for",
  '{"name": "Ada", "languages": [',
  "Question: Why is the sky blue?\nAnswer:",
  "La bibliothèque est ouverte",
  "今天天气很好，我们",
  "SELECT name FROM customers WHERE",
  "To make bread, you need",
  "The three largest planets are",
  "If x + 7 = 19, then",
  "A compiler is a program that",
  "Rain",
];

export const ANSWER_LENGTHS = [...SHORT_PROMPTS.map(() => SHORT_ANSWER), ...LONG_PROMPTS.map(() => LONG_ANSWER)];

export function hasStandardPrompts(prompts: readonly (readonly number[])[]): boolean {
  return LONG_PROMPTS.every((length, index) => prompts[SHORT_PROMPTS.length + index]?.length === length);
}

const SAILORS = ["Mara", "Tomas", "Ines", "Kofi", "Wen", "Ravi", "Sigrid"];
const CARGOES = ["salt", "timber", "wool", "copper", "tea", "rope", "glass", "barley", "ink", "figs", "tin"];
const PORTS = ["Bergen", "Lisbon", "Accra", "Kochi", "Osaka"];

/** A harbour's log. What comes next in it depends on entries near and far. */
function harbourLog(entries: number, harbour: number): string {
  const lines = Array.from({ length: entries }, (_, index) => {
    const pick = (words: string[]): string => words[(index * (harbour + 1) + Math.floor(index ** 1.5)) % words.length]!;
    const crates = 2 + ((index * index + 17 * harbour) % 89);
    return `Day ${index + 1}: ${pick(SAILORS)} sailed to ${pick(PORTS)} with ${crates} crates of ${pick(CARGOES)}.\n`;
  });
  return `The log of harbour ${harbour + 1}.\n${lines.join("")}`;
}

export async function standardRequests(tokenizer: Tokenizer): Promise<Request[]> {
  const short = SHORT_PROMPTS.map((text) => tokenizer.encode(text));
  // An entry has more than eight words, so the log is longer than the prompt.
  const long = LONG_PROMPTS.map(async (length, harbour) =>
    (await tokenizer.encode(harbourLog(length / 8, harbour))).slice(0, length),
  );
  const prompts = await Promise.all([...short, ...long]);
  return prompts.map((prompt, index) => ({ prompt, answerLength: ANSWER_LENGTHS[index]! }));
}
