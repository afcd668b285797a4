import { Command, Option } from "commander";
import { qualificationLines, qualifyWithProgress } from "../terminal/qualification.ts";
import { addPlacementFlags, type ModelFlags, productsFlag, wholeNumber } from "./flags.ts";
import { interruptible } from "./interrupt.ts";

interface QualifyFlags
  extends Pick<ModelFlags, "model" | "mtp" | "mmproj" | "device" | "split" | "memory" | "threads" | "products"> {
  reference?: string;
  referenceDevice?: string;
  saveReference?: string;
  json?: boolean;
}

export function qualifyCommand(): Command {
  const saved = new Option("--reference <file>", "compare with a saved reference").conflicts("referenceDevice");
  return addPlacementFlags(new Command("qualify"))
    .description("check that this device and build give right answers for a model")
    .option("--threads <count>", "CPU threads (default: the cores, up to 16)", wholeNumber(1))
    .addOption(productsFlag())
    .addOption(saved)
    .option("--reference-device <name>", "compare with stock ggml operations on this device (default: the same one)")
    .option("--save-reference <file>", "keep the reference for other machines or builds")
    .option("--json", "print every result as JSON")
    .action((flags: QualifyFlags) => interruptible((signal) => qualify(flags, signal)));
}

async function qualify(flags: QualifyFlags, signal: AbortSignal): Promise<void> {
  const { model, mtp, mmproj, device, split, memory, threads, products, saveReference } = flags;
  const reference = flags.reference ?? { device: flags.referenceDevice };
  const options = { mtp, mmproj, device, split, memory, threads, products, reference, saveReference, signal };
  const result = await qualifyWithProgress(model, options);
  console.log(flags.json ? JSON.stringify({ version: 1, ...result }) : qualificationLines(result).join("\n"));
  if (result.failures.length > 0) process.exitCode = 1;
}
