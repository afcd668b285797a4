import { listModels, removeModel } from "@luce/qwen";
import { Command } from "commander";
import { size } from "../terminal/progress.ts";

export function listCommand(): Command {
  return new Command("list")
    .alias("ls")
    .description("list the downloaded models, with their sizes")
    .action(async () => {
      const models = await listModels();
      if (models.length === 0) return console.error("No model is downloaded; get one with luce pull");
      const width = Math.max(...models.map(({ source }) => source.length));
      for (const { source, bytes, kind } of models) {
        console.log(`${source.padEnd(width)}  ${size(bytes).padStart(8)}  ${kind}`);
      }
    });
}

export function removeCommand(): Command {
  return new Command("remove")
    .alias("rm")
    .description("remove a downloaded model, with its quantised copies")
    .argument("<source>", "as luce list names it")
    .action(async (given: string) => {
      const { source, bytes } = await removeModel(given);
      console.log(`Removed ${source}, which freed ${size(bytes)}`);
    });
}
