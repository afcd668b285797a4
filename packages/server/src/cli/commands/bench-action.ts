import { constants } from "node:os";
import { BenchError } from "@luce/bench";
import { StatusLine } from "../terminal/status-line.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Runs a bench subcommand. A signal aborts it, and an error that the user can fix is printed without a stack. */
export async function runBenchAction(
  work: (signal: AbortSignal, progress: StatusLine) => Promise<void>,
): Promise<void> {
  const controller = new AbortController();
  const progress = new StatusLine();
  let signalExitCode: number | undefined;
  const interrupt = (name: (typeof SIGNALS)[number]): void => {
    signalExitCode = 128 + constants.signals[name];
    controller.abort(new BenchError(`interrupted by ${name}`));
  };
  for (const name of SIGNALS) process.on(name, interrupt);
  try {
    await work(controller.signal, progress);
  } catch (error) {
    if (!(error instanceof BenchError || (error instanceof Error && "syscall" in error))) throw error;
    progress.line(`error: ${error.message}`);
    process.exitCode = signalExitCode ?? 1;
  } finally {
    progress.clear();
    for (const name of SIGNALS) process.off(name, interrupt);
  }
}
