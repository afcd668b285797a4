import { constants } from "node:os";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/**
 * Runs a command's work. The first SIGINT or SIGTERM aborts `signal`, with the signal's name as the reason's `cause`. A
 * second ends the process.
 */
export async function interruptible(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  let exitCode = 0;
  const unlisten = (): void => {
    for (const name of SIGNALS) process.off(name, interrupt);
  };
  const interrupt = (name: (typeof SIGNALS)[number]): void => {
    unlisten();
    exitCode = 128 + constants.signals[name];
    controller.abort(new DOMException(`stopped by ${name}`, { name: "AbortError", cause: name }));
  };
  for (const name of SIGNALS) process.on(name, interrupt);
  try {
    await work(controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) throw error;
    process.exitCode = exitCode;
  } finally {
    unlisten();
  }
}
