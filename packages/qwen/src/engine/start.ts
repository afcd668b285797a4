import type { ModelDescription } from "../description.ts";
import type { LoadControl } from "../graph/weights.ts";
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
    return new Loop(await Runner.open(description, { ...options, prefixCache: options.prefixCache ?? true }), trace);
  } catch (error) {
    await trace?.close();
    throw error;
  }
}
