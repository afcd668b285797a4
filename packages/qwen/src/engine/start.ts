import type { ModelDescription } from "../description.ts";
import type { LoadControl } from "../graph/weights.ts";
import { Speculator } from "../speculation/speculator.ts";
import { Loop } from "./loop.ts";
import { Runner } from "./runner.ts";
import { Trace } from "./trace.ts";
import type { EngineOptions, TokenEngine } from "./types.ts";

export async function startEngine(
  description: ModelDescription,
  options: EngineOptions & LoadControl = {},
): Promise<TokenEngine> {
  const trace = options.trace === undefined ? undefined : await Trace.open(options.trace);
  try {
    const { prefixCache = true, speculation = true, pipeline = true } = options;
    const runner = await Runner.open(description, { ...options, prefixCache, speculation });
    return new Loop(runner, { trace, pipeline, speculator: runner.journalRows ? new Speculator(runner) : undefined });
  } catch (error) {
    await trace?.close();
    throw error;
  }
}
