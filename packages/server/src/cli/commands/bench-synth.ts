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
import { decimal, wholeNumber } from "./flags.ts";

interface Flags extends Omit<SyntheticModelOptions, "path" | "draft"> {
  draft?: string;
  draftQuant?: NonNullable<SyntheticModelOptions["draft"]>["quant"];
  tokensPerStep?: number;
  force?: boolean;
}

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
    .option("--draft <file>", "also write a DFlash2 draft, whose acceptance is set by the weights of both")
    .addOption(new Option("--draft-quant <name>", "its weight type (default: Q8_0)").choices(["Q8_0", "Q4_0", "BF16"]))
    .option("--tokens-per-step <mean>", "what a step with seven drafts yields, from 1 to 8 (default: 4.8)", decimal)
    .option("--outliers", "plant activations past the range of F16")
    .option("--peaked", "make its probabilities as peaked as a trained model's, for qualify and soak")
    .addOption(new Option("--routing <kind>", "how tokens spread over the experts").choices(["even", "skewed"]))
    .option("--seed <number>", "seed of the weights", wholeNumber(0), 1)
    .option("--force", "replace the file if it exists")
    .action((path: string, { force, draft, draftQuant, tokensPerStep, ...options }: Flags) =>
      runBenchAction(async (signal, progress) => {
        const taken = [path, options.mmproj, draft].find((file) => file && existsSync(file));
        if (taken && !force) throw new BenchError(`${taken} exists; choose another name or add --force`);
        if (draft === undefined && (draftQuant ?? tokensPerStep) !== undefined)
          throw new BenchError("--draft-quant and --tokens-per-step need --draft");
        const { bytes } = await writeSyntheticModel({
          ...options,
          path,
          draft: draft === undefined ? undefined : { path: draft, quant: draftQuant, tokensPerStep },
          signal,
          onProgress: (written, total) => progress.status(`writing ${megabytes(written)} of ${megabytes(total)}`),
        });
        progress.line([`wrote ${path} (${megabytes(bytes)})`, options.mmproj, draft].filter(Boolean).join(" and "));
      }),
    );
}
