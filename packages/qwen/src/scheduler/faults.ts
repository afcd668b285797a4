// What a failed step means: smaller steps, the end of its requests, or the end of the device.
import { DeviceError } from "@luce/ggml";
import type { Policy } from "@luce/planner";
import { promptTokensOf, type Task } from "../runtime/runner.ts";

/** Some back ends report a lost device as an ordinary failure of every step. */
const FAILURES_IN_A_ROW = 3;
/** Finding the limit again costs the prefix cache, so a shortage is remembered for this long. */
const SHORTAGE_MS = 300_000;

export const isFull = (error: unknown): error is DeviceError => error instanceof DeviceError && error.kind === "full";

export function withPromptsUpTo(policy: Policy, tokens: number): Policy {
  return {
    ...policy,
    mixedPrefillTokens: Math.min(policy.mixedPrefillTokens, tokens),
    longMixedPrefillTokens: Math.min(policy.longMixedPrefillTokens, tokens),
    idlePrefillTokens: Math.min(policy.idlePrefillTokens, tokens),
  };
}

export class Faults {
  /** What steps may hold for now. */
  policy: Policy;
  sequences = Number.POSITIVE_INFINITY;
  readonly #usual: Policy;
  #inARow = 0;
  #shrunkAt = Number.NEGATIVE_INFINITY;

  constructor(policy: Policy) {
    this.policy = this.#usual = policy;
  }

  succeeded(): void {
    this.#inARow = 0;
  }

  /** Call it while no request is running. */
  relax(): void {
    if (performance.now() - this.#shrunkAt < SHORTAGE_MS) return;
    this.policy = this.#usual;
    this.sequences = Number.POSITIVE_INFINITY;
  }

  /** With "retry", steps are now smaller. With "fail", the step's requests end. A `DeviceError` ends all. */
  judge(error: unknown, tasks: readonly Task[]): "retry" | "fail" | DeviceError {
    if (isFull(error)) return this.#shrink(error, tasks) ? "retry" : "fail";
    if (!(error instanceof DeviceError)) return "fail";
    if (error.kind === "lost") return error;
    if (++this.#inARow < FAILURES_IN_A_ROW) return "fail";
    const message = `the device is lost: ${FAILURES_IN_A_ROW} steps in a row failed, the last with ${error.message}`;
    return new DeviceError(message, { kind: "lost", cause: error });
  }

  /** Halves whatever the step had more of. Gives false if it was a single row. */
  #shrink(error: DeviceError, tasks: readonly Task[]): boolean {
    const promptTokens = promptTokensOf(tasks);
    const most = Math.floor(Math.max(promptTokens, tasks.length) / 2);
    if (most === 0) return false;
    if (promptTokens > tasks.length) this.policy = withPromptsUpTo(this.policy, most);
    else this.sequences = Math.min(this.sequences, most);
    this.#shrunkAt = performance.now();
    const unit = promptTokens > tasks.length ? "prompt tokens" : "requests";
    process.emitWarning(`${error.message}; steps take up to ${most} ${unit} for now`);
    return true;
  }
}
