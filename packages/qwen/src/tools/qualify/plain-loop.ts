// Answers a qualification's requests without the scheduler, the KV manager or the token buffer. A reference that went
// through those would share their faults with the device under test.
import { Sampler } from "@luce/ggml";
import { maxPromptTokens } from "@luce/planner";
import type { Runner } from "../../runtime/runner.ts";
import { GREEDY, type Segment } from "../../runtime/segment.ts";
import { PAGE_SIZE } from "../../runtime/sizing.ts";
import { logitsIn } from "./logits.ts";
import { type Position, REFERENCE_TOP } from "./reference.ts";
import type { Request } from "./workload.ts";

export interface PlainPosition extends Position {
  /** Of the whole vocabulary. */
  readonly logits: Float32Array;
}

interface PlainOptions {
  readonly signal?: AbortSignal | undefined;
  onToken(done: number, total: number): void;
}

const DRAW = { ...GREEDY, alternatives: REFERENCE_TOP };

/**
 * Each prompt runs alone, and then all answers grow together, greedily. Each request has its own slot and pages from
 * start to end, so the runner must have room for all. Gives nothing if a logit was not finite.
 */
export async function answerPlainly(
  runner: Runner,
  requests: readonly Request[],
  { signal, onToken }: PlainOptions,
): Promise<PlainPosition[][] | undefined> {
  let nextPage = 0;
  const pages = requests.map(({ prompt, answerLength }) =>
    Array.from({ length: Math.ceil((prompt.length + answerLength) / PAGE_SIZE) }, () => nextPage++),
  );
  const answers = requests.map((): PlainPosition[] => []);
  const total = requests.reduce((sum, { answerLength }) => sum + answerLength, 0);
  let done = 0;

  const segmentOf = (id: number, position: number, tokens: readonly number[]): Segment => ({
    id,
    position,
    tokens,
    length: tokens.length,
    pages: pages[id]!,
    readSlot: position > 0 ? id : undefined,
    writeSlot: id,
    draws: position + tokens.length < requests[id]!.prompt.length ? [] : [DRAW],
  });

  /** Gives whether all logits were finite. */
  async function step(segments: readonly Segment[]): Promise<boolean> {
    signal?.throwIfAborted();
    const result = await runner.step(segments, { logits: true });
    for (const [index, { id, draws }] of segments.entries()) {
      if (draws.length === 0) continue;
      const row = result.rows[index]!;
      const [choice, ...top] = Sampler.read(result.choices, row, REFERENCE_TOP);
      if (!Number.isFinite(choice.logprob)) return false;
      answers[id]!.push({
        tokens: top.map(({ token }) => token),
        logprobs: top.map(({ logprob }) => logprob),
        logits: logitsIn(result, row, runner.config.vocabulary).slice(),
      });
      onToken(++done, total);
    }
    return true;
  }

  const sliceLength = maxPromptTokens(runner.policy);
  for (const [id, { prompt }] of requests.entries()) {
    for (let from = 0; from < prompt.length; from += sliceLength) {
      if (!(await step([segmentOf(id, from, prompt.slice(from, from + sliceLength))]))) return undefined;
    }
  }
  for (let length = 1; done < total; length++) {
    const decodes = requests.flatMap(({ prompt, answerLength }, id) =>
      length < answerLength ? segmentOf(id, prompt.length + length - 1, [answers[id]!.at(-1)!.tokens[0]!]) : [],
    );
    if (!(await step(decodes))) return undefined;
  }
  return answers;
}
