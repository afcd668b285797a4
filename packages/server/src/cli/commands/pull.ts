import { pullModel } from "@luce/qwen";
import { Command } from "commander";
import { withProgress } from "../terminal/progress.ts";
import { SOURCE_HELP } from "./flags.ts";
import { interruptible } from "./interrupt.ts";

interface PullFlags {
  model?: string;
  mmproj: boolean;
  draft: boolean;
}

export function pullCommand(): Command {
  return new Command("pull")
    .description("download a model, and print where it is")
    .argument("[source]", SOURCE_HELP)
    .option("-m, --model <source>", "the same, as a flag")
    .option("--no-mmproj", "leave out the vision projector")
    .option("--no-draft", "leave out the DFlash draft")
    .action((argument: string | undefined, { model, mmproj, draft }: PullFlags, command: Command) => {
      const source = argument ?? model;
      if (!source || (argument && model)) return command.error("error: name one model, such as hf:owner/repo:Q4_K_M");
      const declined = { ...(!mmproj && { mmproj }), ...(!draft && { draft }) };
      return interruptible(async (signal) => {
        console.log(await withProgress((listeners) => pullModel(source, { ...listeners, signal, ...declined })));
      });
    });
}
