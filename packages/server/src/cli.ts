#!/usr/bin/env node
import { DeviceError, ModelError, RequestError } from "@luce/qwen";
import { Command } from "commander";
import manifest from "../package.json" with { type: "json" };
import { benchCommand } from "./cli/commands/bench.ts";
import { listCommand, removeCommand } from "./cli/commands/downloads.ts";
import { forgiveFlags } from "./cli/commands/flags.ts";
import { profileCommand } from "./cli/commands/profile.ts";
import { pullCommand } from "./cli/commands/pull.ts";
import { qualifyCommand } from "./cli/commands/qualify.ts";
import { reportCommand } from "./cli/commands/report.ts";
import { runCommand } from "./cli/commands/run.ts";
import { serveCommand } from "./cli/commands/serve.ts";
import { soakCommand } from "./cli/commands/soak.ts";
import { tuneCommand } from "./cli/commands/tune.ts";
import { withEnvironment } from "./cli/environment.ts";
import { LLAMA_SERVER_HELP, translateFlags } from "./cli/llama-server/translate.ts";

/** An error that the user can fix is printed as one line. Any other is a bug, and keeps its stack. */
function explain(error: unknown): unknown {
  if (error instanceof Error && "syscall" in error) {
    return `error: ${error.message}${error.syscall === "listen" ? "; choose another --port or --host" : ""}`;
  }
  const expected = [DeviceError, ModelError, RequestError, RangeError].some((kind) => error instanceof kind);
  return expected ? `error: ${(error as Error).message}` : error;
}

// A reader such as `head` may close the pipe early, which is no error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

const program = new Command("luce")
  .description("Serve Qwen3.5, 3.6 and 3.8 to many requests at once.")
  .version(manifest.version)
  .addCommand(runCommand())
  .addCommand(withEnvironment(serveCommand(), process.env).addHelpText("after", LLAMA_SERVER_HELP))
  .addCommand(pullCommand())
  .addCommand(listCommand())
  .addCommand(removeCommand())
  .addCommand(benchCommand())
  .addCommand(qualifyCommand())
  .addCommand(reportCommand())
  .addCommand(soakCommand())
  .addCommand(profileCommand())
  .addCommand(tuneCommand());

forgiveFlags(program)
  .parseAsync(translateFlags(program, process.argv.slice(2)), { from: "user" })
  .catch((error: unknown) => {
    console.error(explain(error));
    process.exitCode = 1;
  });
