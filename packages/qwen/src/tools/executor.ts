import type { Engine, Slice } from "@luce/planner";
import type { EngineInfo, EngineOptions } from "../api.ts";
import type { ModelDescription } from "../models/description.ts";
import { Runner } from "../runtime/runner.ts";
import { GREEDY } from "../runtime/work.ts";

export interface Executor extends Engine {
  readonly info: EngineInfo;
  close(): Promise<void>;
}

/** The steps that serve requests, behind the planner's engine interface: the caller packs them, and gets logits. */
export async function openExecutor(description: ModelDescription, options: EngineOptions = {}): Promise<Executor> {
  const runner = await Runner.open(description, options);
  const { vocabulary } = description.config;
  return {
    info: runner.info,
    async run(slices: readonly Slice[]): Promise<Map<number, Float32Array>> {
      const wrong = slices.flatMap(({ tokens }) => tokens).find((t) => t >>> 0 !== t || t >= vocabulary);
      if (wrong !== undefined) throw new RangeError(`token ${wrong} is not in the vocabulary of ${vocabulary}`);
      const tasks = slices.map((slice) => ({ ...slice, sample: slice.wantLogits ? GREEDY : undefined }));
      const { logits, rows } = await runner.step(tasks, { logits: true });
      const wanted = slices.map(({ id }, index) => ({ id, row: rows[index]! })).filter(({ row }) => row >= 0);
      return new Map(wanted.map(({ id, row }) => [id, new Float32Array(logits!, 4 * vocabulary * row, vocabulary)]));
    },
    release: (id: number): void => runner.ledger.release(id),
    close: (): Promise<void> => runner[Symbol.asyncDispose](),
  };
}
