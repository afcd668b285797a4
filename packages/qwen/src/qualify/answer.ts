import { type Choice, Sampler } from "@luce/ggml";
import { type Policy, plan, resolvePolicy } from "@luce/planner";
import type { Runner, Task } from "../engine/runner.ts";
import { GREEDY, LAST_SAMPLED } from "../graph/step.ts";
import type { Request } from "./workload.ts";

/** The greedy choice at a position, then the 20 likeliest tokens. */
export type Choices = readonly [Choice, ...Choice[]];

export interface AnswerOptions {
  readonly stepSize: number;
  /** For each request, the answer to go on with, whatever the device chooses. Default: its own. */
  readonly forced?: readonly (readonly number[])[];
  readonly signal?: AbortSignal | undefined;
  onStep(doneTokens: number, totalTokens: number): void;
}

const SAMPLE = { ...GREEDY, alternatives: 20 };

export function policyFor(stepSize: number): Policy {
  return resolvePolicy({ mixedPrefillTokens: stepSize, longMixedPrefillTokens: stepSize, idlePrefillTokens: stepSize });
}

/** Runs all requests together, in the steps and programs that would serve them. */
export async function answerAll(
  runner: Runner,
  requests: readonly Request[],
  { stepSize, forced, signal, onStep }: AnswerOptions,
): Promise<Choices[][]> {
  const sequences = requests.map(({ prompt, answerLength }, id) => ({
    id,
    promptLength: prompt.length,
    known: prompt.length,
    computed: 0,
    end: prompt.length + answerLength - 1,
    tokens: [...prompt],
    answer: [] as Choices[],
  }));
  const total = (of: "computed" | "end"): number => sequences.reduce((sum, sequence) => sum + sequence[of], 0);
  const policy = policyFor(stepSize);

  for (let live = sequences; live.length > 0; live = live.filter(({ computed, end }) => computed < end)) {
    signal?.throwIfAborted();
    const { pageSize, freePages, freeSlots } = runner.ledger;
    const { runs } = plan({ sequences: live, pageSize, freePages, freeSlots }, policy);
    const tasks = runs.map(({ id, from, count }): Task => {
      const { tokens, known } = sequences[id]!;
      return {
        id,
        from,
        tokens: tokens.slice(from, from + count),
        sample: from + count === known ? SAMPLE : undefined,
      };
    });
    const { choices, rows } = await runner.step(tasks);
    tasks.forEach(({ id, tokens, sample }, index) => {
      const sequence = sequences[id]!;
      sequence.computed += tokens.length;
      if (!sample) return;
      const got = Sampler.read(choices, rows[index]!, SAMPLE.alternatives);
      const next = forced?.[id]?.[sequence.answer.length] ?? got[0].token;
      // Where it can, the token stays on the device, as it does when serving.
      sequence.known = sequence.tokens.push(next === got[0].token ? LAST_SAMPLED : next);
      sequence.answer.push(got);
    });
    onStep(total("computed"), total("end"));
  }
  for (const { id } of sequences) runner.ledger.release(id);
  return sequences.map(({ answer }) => answer);
}
