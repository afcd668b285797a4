import {
  type Arrivals,
  BenchError,
  type BenchmarkOptions,
  markdownReport,
  promptFileWorkload,
  runBenchmark,
  standardWorkload,
  workloadNames,
} from "@luce/bench";
import { Command, InvalidArgumentError, Option } from "commander";
import { runBenchAction } from "./bench-action.ts";
import { wholeNumber } from "./flags.ts";

type ForwardedFlag = "pairs" | "order" | "keepUp" | "warmUp" | "seed" | "tokenRange" | "note" | "apiKey" | "modelName";

interface Flags extends Arrivals, Pick<BenchmarkOptions, ForwardedFlag | "healthPath" | "hash"> {
  workloads?: string[];
  prompts?: string[];
  file?: string[];
  salt: boolean;
  out: string;
  startTimeout: number;
  timeout: number;
}

const SERVER_HELP = 'a URL, or a command in quotes with {port} in it: "llama-server -m m.gguf --port {port}"';

const commaList = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(",").flatMap((item) => item.trim() || []),
];
const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

function positiveNumber(text: string): number {
  if (!(Number(text) > 0 && Number(text) <= 1e6))
    throw new InvalidArgumentError("Give a number above 0, up to 1000000.");
  return Number(text);
}

function idRange(text: string): number[] {
  if (!/^\d+-\d+$/.test(text)) throw new InvalidArgumentError("Give two ids, like 1000-41000.");
  return text.split("-").map(Number);
}

function twoNames(text: string): string[] {
  const names = commaList(text);
  if (names.length !== 2) throw new InvalidArgumentError("Give two names with a comma between them.");
  return names;
}

function withSharedFlags(command: Command): Command {
  return command
    .option("-w, --workloads <names>", `with commas between: ${workloadNames.join(", ")}`, commaList)
    .option("--prompts <file>", "a JSONL file of your own prompts, as a workload (repeatable)", repeated)
    .option("--no-salt", "send your prompts unchanged, to measure a cache")
    .option("--clients <count>", "clients at once, instead of the workload's own number", wholeNumber(1))
    .option("--rate <per-second>", "open loop: Poisson arrivals at this rate", positiveNumber)
    .option("--conversations <count>", "requests in a run (conversations, for agents8)", wholeNumber(1))
    .option("--keep-up", "start each server once, instead of for each turn")
    .addOption(
      new Option("--warm-up <kind>", "after each start: four short requests, every workload, or nothing")
        .choices(["short", "full", "none"])
        .default("short"),
    )
    .option("--seed <number>", "seed of the prompts (default: a new one)", wholeNumber(0))
    .option("--token-range <low-high>", "ids that prompts are drawn from (default: 1000-41000)", idRange)
    .option("--out <folder>", "where the evidence file goes", "evidence")
    .option("--file <path>", "another file to hash, such as the model behind a URL (repeatable)", repeated)
    .option("--no-hash", "name the files in the evidence without reading them for their hashes")
    .option("--note <text>", "a remark to keep in the evidence")
    .addOption(new Option("--api-key <key>", "sent as a bearer token").env("LUCE_BENCH_API_KEY"))
    .option("--model-name <name>", "the model that requests ask for (default: the server's only one)")
    .option("--health-path <path>", "the server is ready when this gives 200", "/health")
    .option("--start-timeout <seconds>", "how long a server may take to be ready", positiveNumber, 600)
    .option("--timeout <seconds>", "how long a request may get nothing", positiveNumber, 600);
}

function measure(sides: BenchmarkOptions["sides"], flags: Flags): Promise<void> {
  const { clients, rate, conversations } = flags;
  const arrivals = { clients, rate, conversations };
  return runBenchAction(async (signal, progress) => {
    const workloads = (flags.workloads ?? []).map((name) => standardWorkload(name, arrivals));
    for (const path of flags.prompts ?? []) {
      workloads.push(await promptFileWorkload(path, { ...arrivals, salted: flags.salt }));
    }
    const result = await runBenchmark({
      ...flags,
      sides,
      workloads,
      directory: flags.out,
      files: flags.file,
      startSeconds: flags.startTimeout,
      silenceSeconds: flags.timeout,
      signal,
      onLine: (line) => progress.line(line),
      onStatus: (status) => progress.status(status),
    });
    progress.line(`evidence: ${result.path}`);
    process.stdout.write(markdownReport([result]));
    if (result.failure) throw result.failure;
    if (result.evidence.runs.some((run) => run.failed > 0 && !run.warmUp)) {
      throw new BenchError("some requests failed; their runs are in the evidence, but not in the figures");
    }
  });
}

export function runCommand(): Command {
  const command = new Command("run")
    .description("measure one server")
    .argument("<server>", SERVER_HELP)
    .option("--name <name>", "what the report calls it", "server")
    .option("--runs <count>", "runs of each workload", wholeNumber(1), 3);
  return withSharedFlags(command).action((server: string, flags: Flags & { name: string; runs: number }) =>
    measure([{ name: flags.name, server }], { ...flags, pairs: flags.runs }),
  );
}

export function compareCommand(): Command {
  const command = new Command("compare")
    .description("compare two servers in paired runs")
    .argument("<baseline>", SERVER_HELP)
    .argument("<candidate>", "the same; ratios are candidate over baseline")
    .option("--names <a,b>", "what the report calls them", twoNames, ["baseline", "candidate"])
    .option("--pairs <count>", "runs of each workload on each side", wholeNumber(1), 4)
    .addOption(new Option("--order <order>", "A-B-B-A, or A-B-A-B").choices(["abba", "interleaved"]).default("abba"));
  return withSharedFlags(command).action((baseline: string, candidate: string, flags: Flags & { names: string[] }) =>
    measure(
      [baseline, candidate].map((server, index) => ({ name: flags.names[index]!, server })),
      flags,
    ),
  );
}
