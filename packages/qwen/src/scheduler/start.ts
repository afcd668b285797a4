import type { EngineOptions } from "../api.ts";
import { Speculator } from "../drafters/speculator.ts";
import type { ModelDescription } from "../models/description.ts";
import { Runner } from "../runtime/runner.ts";
import type { LoadControl } from "../runtime/weights.ts";
import { Loop } from "./engine.ts";
import type { TokenEngine } from "./request.ts";
import { Trace } from "./trace.ts";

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
