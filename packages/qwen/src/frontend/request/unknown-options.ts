// Warns of options that nothing reads. They are not refused, so a program written for a later version still runs.
import { inspect } from "node:util";
import { distance } from "fastest-levenshtein";
import type { LoadOptions } from "../../api.ts";

/** Keys may come from a program's data, so the record of past warnings is bounded. */
const MAX_WARNINGS = 100;
const MAX_NAME_LENGTH = 64;

const comparable = (name: string): string => name.toLowerCase().replace(/[_-]/g, "");

/** What the AI SDK, node-llama-cpp, vLLM and the OpenAI API call Luce's options. */
const OTHER_NAMES: Readonly<Record<string, readonly string[]>> = {
  contextLength: ["context", "contextSize", "maxModelLen"],
  device: ["gpu"],
  format: ["responseFormat", "schema", "output"],
  logitBias: ["tokenBias"],
  logprobs: ["topLogprobs"],
  maxRounds: ["maxSteps", "stopWhen"],
  maxSequences: ["sequences", "maxNumSeqs"],
  maxTokens: ["maxOutputTokens", "maxCompletionTokens", "maxNewTokens"],
  parameters: ["inputSchema", "params", "schema"],
  repetitionPenalty: ["repeatPenalty"],
  run: ["execute", "handler"],
  signal: ["abortSignal"],
  stop: ["stopSequences", "customStopTriggers"],
  system: ["systemPrompt", "instructions"],
  templateVariables: ["chatTemplateKwargs"],
  thinking: ["reasoning", "reasoningEffort", "enableThinking"],
  tools: ["functions"],
};

const LOAD_OPTIONS: Record<keyof LoadOptions, true> = {
  cacheDir: true,
  cacheDirSize: true,
  chatTemplate: true,
  contextLength: true,
  cpuShare: true,
  deltaKernel: true,
  device: true,
  exact: true,
  fusion: true,
  hostCacheMemory: true,
  hostSnapshotMemory: true,
  kvTokens: true,
  kvType: true,
  maxImageTokens: true,
  maxSequences: true,
  memory: true,
  mmproj: true,
  mtp: true,
  draft: true,
  name: true,
  onNotice: true,
  onProgress: true,
  pipeline: true,
  planner: true,
  prefixCache: true,
  products: true,
  signal: true,
  snapshotMemory: true,
  speculation: true,
  split: true,
  threads: true,
  trace: true,
};

const warned = new Set<string>();

/** The known name that is nearest, if at most a third of the letters differ. */
function suggestionFor(given: string, known: readonly string[]): string | undefined {
  const editsTo = (spelling: string): number => distance(comparable(given), comparable(spelling));
  const [nearest] = known
    .map((name) => ({ name, edits: Math.min(...[name, ...(OTHER_NAMES[name] ?? [])].map(editsTo)) }))
    .sort((a, b) => a.edits - b.edits);
  return nearest && nearest.edits <= given.length / 3 ? nearest.name : undefined;
}

/** Emits a process warning, once for each name, for every key of `given` that is set and not `known`. */
export function warnOfUnknown(given: unknown, known: readonly string[], owner: string): void {
  if (typeof given !== "object" || given === null) return;
  for (const [key, value] of Object.entries(given)) {
    if (value === undefined || known.includes(key)) continue;
    const name = key.slice(0, MAX_NAME_LENGTH);
    const problem = `${inspect(name)} is not an option of ${owner}, and is ignored`;
    if (warned.has(problem) || warned.size >= MAX_WARNINGS) continue;
    warned.add(problem);
    const suggestion = suggestionFor(name, known);
    const message = suggestion ? `${problem}; did you mean '${suggestion}'?` : problem;
    process.emitWarning(message, { code: "LUCE_UNKNOWN_OPTION" });
  }
}

export function warnOfUnknownLoadOptions(options: LoadOptions): void {
  warnOfUnknown(options, Object.keys(LOAD_OPTIONS), "loadModel");
}
