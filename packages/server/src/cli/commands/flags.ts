import { readFileSync } from "node:fs";
import { type EngineOptions, loadModel, type Model, policyFromEnvironment } from "@luce/qwen";
import { type Command, InvalidArgumentError, Option } from "commander";
import { placementLines } from "../terminal/placement.ts";
import { withProgress } from "../terminal/progress.ts";

export const SOURCE_HELP = "a GGUF file, a safetensors folder, or hf:owner/repo[:Q4_K_M]";

export interface ModelFlags extends Omit<EngineOptions, "contextLength" | "planner"> {
  model: string;
  mtp?: string;
  mmproj?: string | false;
  draft?: string | false;
  context?: number;
  /** The text of the file that the flag names. */
  chatTemplateFile?: string;
  name?: string;
}

/** Adds the flags that name the model and place it on devices. */
export function addPlacementFlags(command: Command): Command {
  return command
    .requiredOption("-m, --model <source>", SOURCE_HELP)
    .option(
      "--mtp <source>",
      "the MTP head: a GGUF file or hf:owner/repo[:Q8_0] (default: the model's, or its repository's)",
    )
    .option(
      "--mmproj <source>",
      "the vision projector: a GGUF file or hf:owner/repo[:F16] (default: the model's, or its repository's)",
    )
    .option("--no-mmproj", "read only text")
    .option(
      "--device <name>",
      "auto, cpu, cuda, hip, vulkan, a name such as CUDA1, a back end's path, or a list (default: auto)",
    )
    .option("--split <counts>", "layers for each device of the list, such as 40,24 (default: by memory)", (text) =>
      text.split(",").map(wholeNumber(1)),
    )
    .option(
      "--memory <size>",
      "most memory to use of each GPU, such as 23GiB (default: nearly all that is free)",
      bytes,
    );
}

/** Adds the flags of every command that loads a model. */
export function addModelFlags(command: Command): Command {
  return addPlacementFlags(command)
    .option("--context <tokens>", "most tokens in one request (default: the model's, or the pool)", wholeNumber(1))
    .option(
      "--kv-tokens <tokens>",
      "a fixed size for the KV pool (default: one pool of all free memory)",
      wholeNumber(1),
    )
    .option("--max-sequences <count>", "most requests running at once (default: from free memory)", wholeNumber(1))
    .option(
      "--max-image-tokens <count>",
      "larger images are scaled down to this (default: 4096)",
      wholeNumber(64, 16_384),
    )
    .option(
      "--draft <source>",
      "a DFlash draft: a GGUF file, a safetensors folder or hf:owner/repo[:Q8_0] (default: the repository's)",
    )
    .option("--no-draft", "neither fetch nor use the repository's DFlash draft")
    .option("--no-speculation", "check no drafts, from look-up, a DFlash draft or the MTP head")
    .option("--no-pipeline", "start a step only when the one before it has ended on all devices")
    .option("--no-prefix-cache", "compute every prompt whole")
    .option("--snapshot-memory <size>", "device memory for the cache's snapshots (default: what requests leave)", bytes)
    .option("--host-snapshot-memory <size>", "host memory that they spill to (default: up to 4GiB beside a GPU)", bytes)
    .option(
      "--host-cache-memory <size>",
      "host memory for conversations that leave the pool (default: up to 16GiB)",
      bytes,
    )
    .option("--cache-dir <folder>", "keep conversations there too, so that they outlive the process")
    .option("--cache-dir-size <size>", "most that the folder may hold (default: 32GiB)", bytes)
    .option("--threads <count>", "CPU threads (default: the cores, up to 16)", wholeNumber(1))
    .option("--cpu-share <share>", "of streamed layers, what the CPU decodes, from 0 to 1 (default: by speed)", share)
    .addOption(choiceFlag("--kv-type <type>", "precision of keys and values (default: F16)", "F16 Q8_0 F32"))
    .addOption(productsFlag())
    .addOption(choiceFlag("--delta-kernel <name>", "a GPU's DeltaNet decode (default: by device)", "column grouped"))
    .option("--exact", "give a request the same bits whatever else runs or is cached; slower, and not on AMD or Vulkan")
    .option("--no-fusion", "run Luce's operations unfused, as stock ggml operations");
}

export function productsFlag(): Option {
  const help = "a GPU's matmul kernels; f16 uses no int8, and fp8 is lossy (default: luce)";
  return choiceFlag("--products <kind>", help, "luce f16 ggml fp8");
}

function share(text: string): number {
  if (/^(0|1|0?\.\d+|1\.0+)$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a number from 0 to 1.");
}

export function choiceFlag(flag: string, help: string, choices: string): Option {
  return inAnyCase(new Option(flag, help).choices(choices.split(" ")));
}

function inAnyCase(option: Option): Option {
  const choices = option.argChoices!;
  return option.argParser((text: string) => {
    const choice = choices.find((one) => one.toLowerCase() === text.toLowerCase());
    if (choice !== undefined) return choice;
    throw new InvalidArgumentError(`Allowed choices are ${choices.join(", ")}.`);
  });
}

/** Flags whose values add up. They are not variadic, since that would take the arguments after them too. */
const REPEATABLE = ["image"];

/** In a command and its subcommands, lets every choice take any letter case, and warns of a value that is overridden. */
export function forgiveFlags(command: Command): Command {
  for (const option of command.options) {
    if (option.argChoices) inAnyCase(option);
    if (!option.required || option.variadic || REPEATABLE.includes(option.name())) continue;
    let count = 0;
    // The warning names no value, since it may be a key.
    command.on(`option:${option.name()}`, () => {
      if (++count === 2) console.error(`warning: ${option.long} is given more than once; its last value is used`);
    });
  }
  for (const subcommand of command.commands) forgiveFlags(subcommand);
  return command;
}

export function templateFlag(): Option {
  return new Option("--chat-template-file <file>", "a Jinja chat template to use in place of the model's").argParser(
    fileText,
  );
}

/** The `--trace` flag, for the commands that serve requests. */
export function traceFlag(): Option {
  return new Option("--trace <file>", "write the steps and their packing as a trace that Perfetto opens");
}

export function engineOptions(flags: ModelFlags): EngineOptions {
  const { context: contextLength, kvTokens, maxSequences, memory, snapshotMemory, hostSnapshotMemory } = flags;
  const { device, split, pipeline, threads, cpuShare, kvType, fusion, products, deltaKernel, exact } = flags;
  const { prefixCache, hostCacheMemory, cacheDir, cacheDirSize, speculation, trace } = flags;
  const cache = { prefixCache, hostCacheMemory, cacheDir, cacheDirSize };
  const sizes = { contextLength, kvTokens, maxSequences, memory, snapshotMemory, hostSnapshotMemory };
  const compute = { device, split, pipeline, threads, cpuShare, kvType, fusion, products, deltaKernel, exact };
  return { ...sizes, ...compute, ...cache, speculation, trace, planner: policyFromEnvironment(process.env) };
}

/** Loads the model that the flags and the environment describe, printing progress and then its placement. */
/** Notices and the placement go to `say`, or else to stderr. */
export async function openModel(flags: ModelFlags, signal: AbortSignal, say?: (line: string) => void): Promise<Model> {
  const options = {
    ...engineOptions(flags),
    mtp: flags.mtp,
    mmproj: flags.mmproj,
    maxImageTokens: flags.maxImageTokens,
    draft: flags.draft,
    chatTemplate: flags.chatTemplateFile,
    name: flags.name,
    signal,
  };
  const model = await withProgress((listeners) =>
    loadModel(flags.model, { ...options, ...listeners, ...(say && { onNotice: say }) }),
  );
  for (const line of placementLines(model.info.stages)) (say ?? console.error)(line);
  return model;
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text) ? Number(text) : Number.NaN;
    if (value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Give a whole number from ${least}${value > most ? ` to ${most}` : ""}.`);
  };
}

export function decimal(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number from 0, such as 0.7.");
}

export function signedDecimal(text: string): number {
  return text.startsWith("-") ? -decimal(text.slice(1)) : decimal(text);
}

export function fileBytes(path: string): Uint8Array {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new InvalidArgumentError(`${(error as Error).message}.`);
  }
}

export function fileText(path: string): string {
  try {
    // Unlike `toString`, a decoder drops a byte order mark.
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    throw new InvalidArgumentError(`${(error as Error).message}.`);
  }
}

/** The unit is required: a bare 23 or 23G could mean several things. */
export function bytes(text: string): number {
  const [, amount, prefix = "", binary] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i)?)?b$/i.exec(text) ?? [];
  const value = Math.floor(
    Number(amount) * (binary ? 1024 : 1000) ** ["", "k", "m", "g", "t"].indexOf(prefix.toLowerCase()),
  );
  if (value > 0 || text === "0") return value || 0;
  throw new InvalidArgumentError("Give a size with its unit, such as 23GiB, 24GB or 512MiB.");
}
