// Answers a qualification's requests through the serving loop.
import type { Choice } from "@luce/ggml";
import { type Policy, resolvePolicy } from "@luce/planner";
import type { Drafter } from "../../drafters/drafter.ts";
import type { Runner } from "../../runtime/runner.ts";
import { GREEDY } from "../../runtime/segment.ts";
import { MAX_DRAFTS } from "../../runtime/sizing.ts";
import { Engine } from "../../scheduler/engine.ts";
import { LogitsRunner } from "./logits.ts";
import type { Request } from "./workload.ts";

/** The greedy choice at a position, then the 20 likeliest tokens. */
export type Choices = readonly [Choice, ...Choice[]];

export interface AnswerOptions {
  readonly stepSize: number;
  /** For each request, the answer to go on with, whatever the device chooses. Default: its own. */
  readonly forced?: readonly (readonly number[])[];
  /** Decode rows bring drafts from the forced answers, which turn wrong at varying places. */
  readonly drafts?: boolean;
  readonly signal?: AbortSignal | undefined;
  onToken?(done: number, total: number): void;
  /** Gets the logits at each position of each answer, in order. Without it, they stay on the device, as in serving. */
  onLogits?: ((request: number, position: number, logits: Float32Array) => void) | undefined;
}

export function policyFor(stepSize: number): Policy {
  return resolvePolicy({ mixedPrefillTokens: stepSize, longMixedPrefillTokens: stepSize, idlePrefillTokens: stepSize });
}

/** Proposes drafts of every length, of which every number is right. An engine numbers its sequences from 1. */
function scriptedDrafter(answers: readonly (readonly number[])[]): Drafter {
  let turn = 0;
  return {
    passCost: 0,
    chances: ({ id, tokens }, max) => new Array(Math.min(max, 1 + ((id + tokens.length) % MAX_DRAFTS))).fill(1),
    propose: (requests) =>
      requests.map(({ sequence: { id, tokens, promptLength }, draws }) => {
        const wrongAt = turn++ % (draws.length + 1);
        const right = answers[id - 1]!.slice(tokens.length - promptLength).slice(0, draws.length);
        return right.map((token, index) => (index === wrongAt ? Number(token === 0) : token));
      }),
  };
}

/** Sends all requests at once. No expert cache is adapted meanwhile, so the same call gives the same bits. */
export async function answerAll(
  runner: Runner,
  requests: readonly Request[],
  { stepSize, forced, drafts, signal, onToken, onLogits }: AnswerOptions,
): Promise<Choices[][]> {
  const speculation = drafts ? { drafters: [scriptedDrafter(forced!)], costs: { row: 0, wait: 0 } } : undefined;
  const withLogits = onLogits && new LogitsRunner(runner);
  const engine = new Engine(withLogits ?? runner, { policy: policyFor(stepSize), speculation });
  const total = requests.reduce((sum, { answerLength }) => sum + answerLength, 0);
  const common = { sampling: { ...GREEDY, seed: 0 }, stopTokens: new Set<number>(), topLogprobs: 20 };
  let done = 0;
  const answer = ({ prompt, answerLength }: Request, index: number): Promise<Choices[]> => {
    const tokens = engine.generate({ ...common, prompt, maxTokens: answerLength, forced: forced?.[index] });
    return Array.fromAsync(tokens, ({ top }, position): Choices => {
      onLogits?.(index, position, withLogits!.take(index + 1, prompt.length + position));
      onToken?.(++done, total);
      signal?.throwIfAborted();
      return [top[0]!, ...top];
    });
  };
  return await Promise.all(requests.map(answer)).finally(() => engine.stop());
}
