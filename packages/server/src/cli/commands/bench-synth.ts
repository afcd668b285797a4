import { existsSync } from "node:fs";
import {
  BenchError,
  type SyntheticModelOptions,
  syntheticQuants,
  syntheticShapes,
  writeSyntheticModel,
} from "@luce/bench";
import { Command, Option } from "commander";
import { runBenchAction } from "./bench-action.ts";
import { wholeNumber } from "./flags.ts";

type Flags = Omit<SyntheticModelOptions, "path"> & { force?: boolean };

const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6).toLocaleString("en")} MB`;

export function synthCommand(): Command {
  return new Command("synth")
    .description("write a GGUF with a real model's shapes and random weights")
    .argument("<file>", "the GGUF to write")
    .addOption(new Option("--shape <name>", "whose shapes it has").choices(syntheticShapes).makeOptionMandatory())
    .addOption(new Option("--quant <name>", "the mix of weight types").choices(syntheticQuants).default("Q4_K_M"))
    .option("--layers <count>", "cut the depth to this many layers", wholeNumber(1))
    .option("--mtp", "add a multi-token prediction block")
    .option("--mmproj <file>", "also write a vision projector, and let the model take images")
    .option("--outliers", "plant activations past the range of F16")
    .addOption(new Option("--routing <kind>", "how tokens spread over the experts").choices(["even", "skewed"]))
    .option("--seed <number>", "seed of the weights", wholeNumber(0), 1)
    .option("--force", "replace the file if it exists")
    .action((path: string, { force, ...options }: Flags) =>
      runBenchAction(async (signal, progress) => {
        const taken = [path, options.mmproj].find((file) => file && existsSync(file));
        if (taken && !force) throw new BenchError(`${taken} exists; choose another name or add --force`);
        const { bytes } = await writeSyntheticModel({
          ...options,
          path,
          signal,
          onProgress: (written, total) => progress.status(`writing ${megabytes(written)} of ${megabytes(total)}`),
        });
        progress.line(`wrote ${path} (${megabytes(bytes)})${options.mmproj ? ` and ${options.mmproj}` : ""}`);
      }),
    );
}
