import { randomInt } from "node:crypto";
import { BenchError } from "./errors.ts";
import { type Method, methodSchema } from "./evidence/schema.ts";
import type { Workload } from "./load/workloads.ts";
import { type Connection, Side } from "./servers/side.ts";

export interface BenchmarkOptions extends Partial<Method> {
  /** One server to measure, or a baseline and a candidate. Each is a URL, or a command with `{port}` in it. */
  sides: { name: string; server: string }[];
  workloads: Workload[];
  /** Where the evidence file goes. */
  directory: string;
  /** Files to hash besides those that the commands name, such as the model behind a URL. */
  files?: string[];
  /** False saves the time of hashing: the evidence then names the files, with only the hashes that were cached. */
  hash?: boolean;
  note?: string;
  apiKey?: string;
  /** The `model` of each request. By default the server's only model. */
  modelName?: string;
  healthPath?: string;
  startSeconds?: number;
  /** How long a request may get nothing before it counts as failed. */
  silenceSeconds?: number;
  /** Stops the servers and keeps the runs that are done. */
  signal?: AbortSignal;
  /** Called with a line for each start and each run. */
  onLine?: (line: string) => void;
  /** Called often, with what is going on. */
  onStatus?: (status: string) => void;
}

export function checkedMethod(options: BenchmarkOptions): Method {
  const names = options.workloads.map(({ name }) => name);
  if (names.length === 0) throw new BenchError("there is nothing to run; name a workload or a prompt file");
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated) throw new BenchError(`the workload ${repeated} is named twice; ask for more pairs instead`);
  const { data, error } = methodSchema.safeParse({
    pairs: options.pairs ?? 4,
    order: options.order ?? "abba",
    keepUp: options.keepUp ?? false,
    warmUp: options.warmUp ?? "short",
    // A fixed default would let a server that stays up answer a second benchmark from its cache.
    seed: options.seed ?? randomInt(2 ** 32),
    tokenRange: options.tokenRange ?? [1000, 41_000],
  });
  if (error) throw new BenchError(`${error.issues[0]!.path[0]?.toString()}: ${error.issues[0]!.message}`);
  return data;
}

export function checkedSides({ sides: specs }: BenchmarkOptions): Side[] {
  if (specs.length < 1 || specs.length > 2) throw new BenchError(`got ${specs.length} servers; give one or two`);
  const sides = specs.map((spec) => new Side(spec));
  if (sides[0]!.url && sides[0]!.url === sides[1]?.url) {
    throw new BenchError("both sides have one URL, so the second would find its prompts cached; start two servers");
  }
  return sides;
}

export function connectionOf(options: BenchmarkOptions, signal: AbortSignal): Connection {
  const { apiKey, modelName: model, healthPath = "/health", startSeconds = 600, silenceSeconds = 600 } = options;
  return { apiKey, model, healthPath: healthPath.replace(/^\/?/, "/"), startSeconds, silenceSeconds, signal };
}
