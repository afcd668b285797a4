import type { Engine, Slice } from "@luce/planner";
import type { EngineInfo, EngineOptions } from "../api.ts";
import type { ModelDescription } from "../models/description.ts";
import { openRunner } from "../runtime/open.ts";
import { GREEDY } from "../runtime/segment.ts";
import { KvManager } from "../scheduler/kv-manager.ts";
import { describeRunner } from "../scheduler/start.ts";

export interface Executor extends Engine {
  readonly info: Omit<EngineInfo, "drafts">;
  close(): Promise<void>;
}

/** The steps that serve requests, behind the planner's engine interface: the caller packs them, and gets logits. */
export async function openExecutor(description: ModelDescription, options: EngineOptions = {}): Promise<Executor> {
  const runner = await openRunner(description, options);
  const kv = new KvManager(runner);
  const { vocabulary } = description.config;
  return {
    info: await describeRunner(runner),
    async run(slices: readonly Slice[]): Promise<Map<number, Float32Array>> {
      const wrong = slices.flatMap(({ tokens }) => tokens).find((t) => t >>> 0 !== t || t >= vocabulary);
      if (wrong !== undefined) throw new RangeError(`token ${wrong} is not in the vocabulary of ${vocabulary}`);
      const segments = slices.map(({ id, from, tokens, wantLogits }) => ({
        id,
        position: from,
        tokens,
        draws: wantLogits ? [GREEDY] : [],
      }));
      const { logits, rows } = await runner.step(kv.place(segments), { logits: true });
      const wanted = slices.flatMap(({ id, wantLogits }, index) => (wantLogits ? { id, row: rows[index]! } : []));
      return new Map(wanted.map(({ id, row }) => [id, new Float32Array(logits!, 4 * vocabulary * row, vocabulary)]));
    },
    release: (id: number): void => kv.ledger.release(id),
    close: (): Promise<void> => runner[Symbol.asyncDispose](),
  };
}
