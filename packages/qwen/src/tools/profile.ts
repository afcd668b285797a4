import type { OperationTime } from "@luce/ggml";
import type { LoadOptions } from "../api.ts";
import { openSource } from "../hub/locate.ts";
import { openRunner } from "../runtime/open.ts";
import type { Runner } from "../runtime/runner.ts";
import { GREEDY, type UnplacedSegment } from "../runtime/segment.ts";
import { KvManager } from "../scheduler/kv-manager.ts";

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

/** The context before the profiled step is computed in slices of this many tokens. */
const CONTEXT_SLICE = 512;

/** Times one step on a runner that holds no sequence, an operation at a time. Slowest first. */
export async function profileStep(runner: Runner, step: ProfileOptions): Promise<OperationTotal[]> {
  const { promptTokens = 0, decodes = promptTokens ? 0 : 1, position } = step;
  const kv = new KvManager(runner);
  const segment = (id: number, from: number, length: number): UnplacedSegment => {
    const tokens = Array.from(
      { length },
      (_, index) => (7919 * (from + index) + 104729 * id) % runner.config.vocabulary,
    );
    return { id, position: from, tokens, draws: [GREEDY] };
  };
  const segments = Array.from({ length: decodes }, (_, index) => segment(index + 1, position ?? 128, 1));
  if (promptTokens) segments.push(segment(0, position ?? 0, promptTokens));
  if (segments.length === 0) throw new RangeError("there is nothing to profile; give prompt tokens or decodes");
  for (const { id, position: from } of segments) {
    for (let done = 0; done < from; done += CONTEXT_SLICE) {
      await runner.step(kv.place([segment(id, done, Math.min(CONTEXT_SLICE, from - done))]));
    }
  }
  await runner.step(kv.place(segments));

  const times: OperationTime[] = [];
  for (const stage of runner.stages) times.push(...(await stage.profile(kv.place(segments))));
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
  const { description } = (await openSource(source, { ...options, draft: false })).model;
  const maxSequences = options.maxSequences ?? (options.decodes ?? 0) + 1;
  await using runner = await openRunner(description, {
    ...options,
    maxSequences,
    speculation: false,
    onProgress: undefined,
  });
  return await profileStep(runner, options);
}
