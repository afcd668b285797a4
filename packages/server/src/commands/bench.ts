import { Command } from "commander";
import { synthCommand } from "./bench-synth.ts";

export function benchCommand(): Command {
  return new Command("bench").description("measure and compare OpenAI-style servers").addCommand(synthCommand());
}
