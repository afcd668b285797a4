import type { LoadOptions } from "../api.ts";
import { locateModel } from "../hub/locate.ts";
import { openModel } from "../models/open.ts";
import { Runner, type Task } from "../runtime/runner.ts";
import { GREEDY } from "../runtime/work.ts";

/** The step to profile: a prompt slice, decode rows, or both. */
export interface ProfileOptions extends LoadOptions {
  /** Default: none. */
  promptTokens?: number;
  /** Default: one, if there is no prompt. */
  decodes?: number;
  /** The tokens that each sequence has before this step. Default: none before a prompt, and 128 before a decode. */
  position?: number;
}

export interface OperationTotal {
  readonly operation: string;
  readonly operands: string[];
  readonly calls: number;
  readonly milliseconds: number;
}

const PRELUDE_SLICE = 512;

/** Times one step on a runner that holds no sequence, an operation at a time. Slowest first. */
export async function profileStep(runner: Runner, vocabulary: number, step: ProfileOptions): Promise<OperationTotal[]> {
  const { promptTokens = 0, decodes = promptTokens ? 0 : 1, position } = step;
  const task = (id: number, from: number, length: number): Task => {
    const tokens = Array.from({ length }, (_, index) => (7919 * (from + index) + 104729 * id) % vocabulary);
    return { id, from, tokens, sample: GREEDY };
  };
  const tasks = Array.from({ length: decodes }, (_, index) => task(index + 1, position ?? 128, 1));
  if (promptTokens) tasks.push(task(0, position ?? 0, promptTokens));
  if (tasks.length === 0) throw new RangeError("there is nothing to profile; give prompt tokens or decodes");
  for (const { id, from } of tasks) {
    for (let done = 0; done < from; done += PRELUDE_SLICE) {
      await runner.step([task(id, done, Math.min(PRELUDE_SLICE, from - done))]);
    }
  }
  await runner.step(tasks);

  const times = await runner.profile(tasks);
  for (const { id } of tasks) runner.ledger.release(id);
  const groups = Map.groupBy(times, ({ operation, operands }) => `${operation} ${operands}`).values();
  return Array.from(groups, (calls) => ({
    operation: calls[0]!.operation,
    operands: [...calls[0]!.operands],
    calls: calls.length,
    milliseconds: calls.reduce((sum, { milliseconds }) => sum + milliseconds, 0),
  })).sort((a, b) => b.milliseconds - a.milliseconds);
}

/** The device's time for each operation of one step, summed over the layers. Slowest first. */
export async function profileModel(source: string, options: ProfileOptions = {}): Promise<OperationTotal[]> {
  const { description } = await openModel(await locateModel(source, options, "cache first"));
  const maxSequences = options.maxSequences ?? (options.decodes ?? 0) + 1;
  await using runner = await Runner.open(description, {
    ...options,
    maxSequences,
    speculation: false,
    onProgress: undefined,
  });
  return await profileStep(runner, description.config.vocabulary, options);
}
