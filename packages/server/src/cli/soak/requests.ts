// The soak's mix of requests. Each depends on the seed and its own number alone.
import { hash } from "node:crypto";
import type { ModelInfo } from "@luce/qwen";

export const MIN_CONTEXT = 1024;
const TOP_LOGPROBS = 20;
const SHARED_PREFIXES = 8;
/** Short requests free pages all the time, so only a wave of long answers outgrows the pool and is preempted. */
const WAVE = { every: 1000, length: 48 };
const COLOURS = ["red", "green", "blue"];

/** A completion in token ids, which a solo run can repeat. */
export interface Repeatable {
  readonly prompt: number[];
  readonly max_tokens: number;
  readonly temperature: number;
  readonly seed: number;
  readonly logit_bias: Record<number, number> | undefined;
}

export interface SoakRequest {
  readonly kind: "completion" | "chat" | "responses" | "messages" | "schema" | "bad";
  readonly route: string;
  readonly body: Record<string, unknown> | string;
  /** What the client does besides reading. It cancels at once, near its first token, or after a few. */
  readonly behaviour?: "cancel at once" | "cancel near start" | "cancel later" | "stall";
  /** From 0 to 1: how late the cancel comes, or how long the stall lasts. */
  readonly timing: number;
  readonly repeatable?: Repeatable;
  /** Matches the message of the 400 that a bad request must get. */
  readonly expectedError?: RegExp;
  /** Matches the text that a request with a schema must get. */
  readonly expectedText?: RegExp;
}

/** Returns a whole number from 0 to `bound - 1`. */
type Random = (bound: number) => number;

function randomOf(...key: unknown[]): Random {
  let state = hash("sha256", key.join(), "buffer").readUInt32LE();
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

/** Most prompts start with one of a few shared prefixes, to exercise the prefix cache. */
function promptOf(random: Random, seed: number, vocabulary: number): number[] {
  const ids = (from: Random, length: number): number[] =>
    Array.from({ length }, () => from(Math.min(vocabulary, 4000)));
  const prefix = random(SHARED_PREFIXES + 4);
  const shared = prefix < SHARED_PREFIXES ? ids(randomOf(seed, "shared", prefix), 70 + 20 * prefix) : [];
  return [...shared, ...ids(random, 1 + random(random(12) === 0 ? 500 : 40))];
}

function completion(random: Random, seed: number, info: ModelInfo, inWave: boolean): Omit<SoakRequest, "timing"> {
  const repeatable = {
    prompt: promptOf(random, seed, info.vocabulary),
    max_tokens: inWave ? 300 - random(50) : 1 + random(random(4) === 0 ? 250 : 16),
    temperature: random(2) * 0.8,
    seed: random(2 ** 31),
    // An answer of two words repeats itself, and so gets drafts.
    logit_bias: random(8) === 0 ? { 97: 100, 98: 100 } : undefined,
  };
  const behaviours = ["cancel at once", "cancel near start", "cancel near start", "cancel later", "stall"] as const;
  const behaviour = behaviours[random(20)];
  const stream = behaviour !== undefined || random(4) > 0;
  const body = { ...repeatable, stream, ignore_eos: true, logprobs: TOP_LOGPROBS, return_token_ids: true };
  return { kind: "completion", route: "/v1/completions", body, behaviour, repeatable };
}

function conversation(random: Random): Omit<SoakRequest, "timing"> {
  const system = `You are helper ${random(4)}. ${"Answer briefly and plainly. ".repeat(3)}`;
  const messages = [{ role: "user", content: `Tell me about the number ${random(1e6)}.` }];
  const [stream, tokens] = [random(2) === 0, 1 + random(24)];
  const all = [{ role: "system", content: system }, ...messages];
  const requests = [
    {
      kind: "chat",
      route: "/v1/chat/completions",
      body: { messages: all, stream, max_tokens: tokens, n: 1 + random(2) },
    },
    { kind: "responses", route: "/v1/responses", body: { input: all, stream, max_output_tokens: tokens } },
    { kind: "messages", route: "/v1/messages", body: { system, messages, stream, max_tokens: tokens } },
  ] as const;
  return requests[random(requests.length)]!;
}

function withSchema(schema: object, random: Random): Pick<SoakRequest, "route" | "body"> {
  const response_format = { type: "json_schema", json_schema: { schema } };
  return { route: "/v1/completions", body: { prompt: `Colour ${random(1e6)}:`, max_tokens: 40, response_format } };
}

function bad(random: Random, { contextLength }: ModelInfo): Omit<SoakRequest, "timing" | "kind"> {
  const route = "/v1/completions";
  const which = random(12);
  // This kind is rare, since each ends a grammar worker thread, and a new one takes a moment to start.
  if (which === 0)
    return { ...withSchema({ type: "string", pattern: "(" }, random), expectedError: /can't be enforced/ };
  if (which < 6) return { route, body: '{"prompt": "cut', expectedError: /not JSON/ };
  return { route, body: { prompt: new Array(contextLength).fill(1) }, expectedError: /leaves no room/ };
}

export function requestOf(seed: number, number: number, info: ModelInfo): SoakRequest {
  const random = randomOf(seed, number);
  const [share, timing] = [random(100), random(1000) / 1000];
  const inWave = (number + WAVE.every / 2) % WAVE.every < WAVE.length;
  if (inWave || share < 70) return { ...completion(random, seed, info, inWave), timing };
  if (share < 90) return { ...conversation(random), timing };
  if (share < 95) return { ...bad(random, info), kind: "bad", timing };
  const expectedText = new RegExp(`^\\s*"(${COLOURS.join("|")})"\\s*$`);
  return { ...withSchema({ enum: COLOURS }, random), kind: "schema", timing, expectedText };
}
