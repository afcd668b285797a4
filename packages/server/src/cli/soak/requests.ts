// The soak's mix of requests. Each depends on the seed and its own number alone.
import type { ModelInfo } from "@luce/qwen";
import * as z from "zod";
import { type Chat, conversationTurn, imageChat, TURNS } from "./chats.ts";
import { type Random, randomOf } from "./random.ts";
import { overHttp, type Repeatable } from "./repeatable.ts";
import { SCHEMA_TOKENS, schemaOf } from "./schemas.ts";

export const MIN_CONTEXT = 1024;
const SHARED_PREFIXES = 8;
/** Short requests free pages all the time, so only a wave of long answers outgrows the pool and is preempted. */
const WAVE = { every: 1000, length: 48 };
/** So many conversations go on at a time, and after every so many requests a new one replaces the oldest. */
const CONVERSATIONS = { open: 3, every: 200 };

/** What all requests of a soak have in common. */
export interface Mix {
  readonly seed: number;
  readonly info: ModelInfo;
  /** The length of a conversation's history. */
  readonly historyEntries: number;
}

export interface SoakRequest {
  readonly kind: "completion" | "chat" | "responses" | "messages" | "schema" | "image" | "conversation" | "bad";
  readonly route: string;
  readonly body: Record<string, unknown> | string;
  /** What the client does besides reading. It cancels at once, near its first token, or after a few. */
  readonly behaviour?: "cancel at once" | "cancel near start" | "cancel later" | "stall";
  /** From 0 to 1: how late the cancel comes, or how long the stall lasts. */
  readonly timing: number;
  readonly repeatable?: Repeatable;
  /** The same request about another image or history. The answer should fail a comparison with this one. */
  readonly decoy?: Repeatable;
  /** Matches the message of the 400 that a bad request must get. */
  readonly expectedError?: RegExp;
  /** What the text must be, as JSON. */
  readonly schema?: z.ZodType;
}

type Untimed = Omit<SoakRequest, "timing">;

/** Most prompts start with one of a few shared prefixes, to exercise the prefix cache. */
function promptOf(random: Random, seed: number, vocabulary: number): number[] {
  const ids = (from: Random, length: number): number[] =>
    Array.from({ length }, () => from(Math.min(vocabulary, 4000)));
  const prefix = random(SHARED_PREFIXES + 4);
  const shared = prefix < SHARED_PREFIXES ? ids(randomOf(seed, "shared", prefix), 70 + 20 * prefix) : [];
  return [...shared, ...ids(random, 1 + random(random(12) === 0 ? 500 : 40))];
}

function samplingOf(random: Random): Pick<Repeatable, "temperature" | "seed"> {
  return { temperature: random(2) * 0.8, seed: random(2 ** 31) };
}

/** A quarter of these are cancelled or stalled. */
function repeatableRequest(kind: SoakRequest["kind"], repeatable: Repeatable, random: Random): Untimed {
  const behaviours = ["cancel at once", "cancel near start", "cancel near start", "cancel later", "stall"] as const;
  const behaviour = behaviours[random(20)];
  return { kind, ...overHttp(repeatable, behaviour !== undefined || random(4) > 0), behaviour, repeatable };
}

function completion(random: Random, { seed, info }: Mix, inWave: boolean): Untimed {
  const repeatable = {
    prompt: promptOf(random, seed, info.vocabulary),
    maxTokens: inWave ? 300 - random(50) : 1 + random(random(4) === 0 ? 250 : 16),
    ...samplingOf(random),
    // An answer of two words repeats itself, and so gets drafts.
    logitBias: random(8) === 0 ? { 97: 100, 98: 100 } : undefined,
    ignoreEos: true,
  };
  return repeatableRequest("completion", repeatable, random);
}

function chatWithDecoy(kind: SoakRequest["kind"], { messages, decoy }: Chat, random: Random): Untimed {
  const repeatable = { messages, maxTokens: 4 + random(20), ...samplingOf(random), ignoreEos: true };
  return { ...repeatableRequest(kind, repeatable, random), decoy: { ...repeatable, messages: decoy } };
}

function turnOf({ seed, info, historyEntries }: Mix, id: number, turn: number, random: Random): Untimed {
  const chat = conversationTurn(seed, id, turn, historyEntries, info.maxImageTokens !== undefined);
  return chatWithDecoy("conversation", chat, random);
}

function underSchema(random: Random, number: number): Untimed {
  const schema = schemaOf(random, number);
  const content = `Fill in form ${random(1e6)}:`;
  const asked =
    random(2) === 0 ? { prompt: content } : { messages: [{ role: "user", content } as const], thinking: false };
  const format = { schema: z.toJSONSchema(schema) };
  return {
    ...repeatableRequest("schema", { ...asked, format, maxTokens: SCHEMA_TOKENS, ...samplingOf(random) }, random),
    schema,
  };
}

function chatOnAnyApi(random: Random): Untimed {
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

function bad(random: Random, { contextLength }: ModelInfo): Omit<Untimed, "kind"> {
  const route = "/v1/completions";
  const which = random(12);
  // This kind is rare, since each ends a grammar worker thread, and a new one takes a moment to start.
  if (which === 0) {
    const format = { schema: { type: "string", pattern: "(" } };
    return { ...overHttp({ prompt: "A word:", maxTokens: 40, format }, false), expectedError: /can't be enforced/ };
  }
  if (which < 6) return { route, body: '{"prompt": "cut', expectedError: /not JSON/ };
  return { route, body: { prompt: new Array(contextLength).fill(1) }, expectedError: /leaves no room/ };
}

export function requestOf(mix: Mix, number: number): SoakRequest {
  const random = randomOf(mix.seed, number);
  const [share, timing] = [random(100), random(1000) / 1000];
  const inWave = (number + WAVE.every / 2) % WAVE.every < WAVE.length;
  const pick = (): Untimed => {
    if (inWave || share < 56) return completion(random, mix, inWave);
    if (share < 71) return chatOnAnyApi(random);
    if (share < 76) return { ...bad(random, mix.info), kind: "bad" };
    if (share < 86) return underSchema(random, number);
    if (share < 90) {
      const id = Math.floor(number / CONVERSATIONS.every) + random(CONVERSATIONS.open);
      return turnOf(mix, id, random(TURNS - 1), random);
    }
    if (mix.info.maxImageTokens === undefined) return completion(random, mix, false);
    return chatWithDecoy("image", imageChat(random, mix.seed), random);
  };
  return { ...pick(), timing };
}

/**
 * The requests around a restart that follows so many others. `before` opens a conversation on the idle server. `after`
 * has the last turn of that one, and then of those that were open under load.
 */
export function restartRequests(mix: Mix, requests: number): { before: SoakRequest; after: SoakRequest[] } {
  const newest = Math.floor((requests - 1) / CONVERSATIONS.every) + CONVERSATIONS.open;
  const whole = (id: number, turn: number): SoakRequest => {
    const request = turnOf(mix, id, turn, randomOf(mix.seed, "restart", id));
    return { ...request, ...overHttp(request.repeatable!, false), behaviour: undefined, timing: 0 };
  };
  const after = Array.from({ length: CONVERSATIONS.open + 1 }, (_, age) => whole(newest - age, TURNS - 1));
  return { before: whole(newest, 0), after };
}
