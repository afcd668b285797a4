// What a failed step means: smaller steps, the end of its requests, or the end of the device.
import { DeviceError } from "@luce/ggml";
import type { Policy } from "@luce/planner";
import { isOutOfMemory, withPromptsUpTo } from "../runtime/limits.ts";
import { promptRowsOf, type Segment } from "../runtime/segment.ts";

/** Some back ends report a lost device as an ordinary failure of every step. */
const FAILURES_IN_A_ROW = 3;
/** Each failed step clears the prefix cache, so smaller limits stay for this long before the usual ones are tried. */
const SHORTAGE_MS = 300_000;

export class Faults {
  /** The limits on a step, which shrink when the device runs out of memory. */
  policy: Policy;
  maxRunning = Number.POSITIVE_INFINITY;
  readonly #usual: Policy;
  #inARow = 0;
  #shrunkAt = Number.NEGATIVE_INFINITY;

  constructor(policy: Policy) {
    this.policy = this.#usual = policy;
  }

  succeeded(): void {
    this.#inARow = 0;
  }

  /** Restores the usual limits if the shortage is long past. Call it only while no sequence is running. */
  relax(): void {
    if (performance.now() - this.#shrunkAt < SHORTAGE_MS) return;
    this.policy = this.#usual;
    this.maxRunning = Number.POSITIVE_INFINITY;
  }

  /** With "retry", steps are now smaller. With "fail", the step's requests end. A `DeviceError` ends all requests. */
  judge(error: unknown, segments: readonly Segment[]): "retry" | "fail" | DeviceError {
    if (isOutOfMemory(error)) return this.#shrink(error, segments) ? "retry" : "fail";
    if (!(error instanceof DeviceError)) return "fail";
    if (error.kind === "lost") return error;
    if (++this.#inARow < FAILURES_IN_A_ROW) return "fail";
    const message = `the device is lost: ${FAILURES_IN_A_ROW} steps in a row failed, the last with ${error.message}`;
    return new DeviceError(message, { kind: "lost", cause: error });
  }

  /** Halves whatever the step had more of. Gives false if it was a single row. */
  #shrink(error: DeviceError, segments: readonly Segment[]): boolean {
    const promptTokens = promptRowsOf(segments);
    const max = Math.floor(Math.max(promptTokens, segments.length) / 2);
    if (max === 0) return false;
    if (promptTokens > segments.length) this.policy = withPromptsUpTo(this.policy, max);
    else this.maxRunning = Math.min(this.maxRunning, max);
    this.#shrunkAt = performance.now();
    const unit = promptTokens > segments.length ? "prompt tokens" : "requests";
    process.emitWarning(`${error.message}; steps take up to ${max} ${unit} for now`);
    return true;
  }
}
