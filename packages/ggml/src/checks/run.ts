import { type Device, openDevice } from "../device.ts";
import type { Difference } from "./compare.ts";
import { Random } from "./random.ts";

export interface Rig {
  readonly device: Device;
  /** Computes the reference. It is never the same object as `device`. */
  readonly cpu: Device;
  readonly random: Random;
}

export interface Outcome extends Difference {
  /** The code that did the work. */
  readonly route: string;
  readonly bound: number;
}

export interface Check {
  readonly operation: string;
  readonly shape: string;
  /** @internal */
  run(rig: Rig): Promise<Outcome>;
}

export interface CheckResult {
  readonly operation: string;
  readonly shape: string;
  /** The code that did the work. */
  readonly route: string;
  /** The normalised mean squared error of the worst row. Infinity if a value was not finite, or the run failed. */
  readonly error: number;
  readonly bound: number;
  readonly passed: boolean;
  /** Where the worst value is, or why the run failed. */
  readonly detail: string;
}

export interface CheckOptions {
  /** Runs only the checks whose operation and shape, joined by a space, match. */
  readonly filter?: RegExp | undefined;
  /** A check's data depends on its name and on this alone. Default: 0. */
  readonly seed?: number | undefined;
  /** CPU threads for the reference. */
  readonly threads?: number | undefined;
}

/** Runs the checks one after another. One that throws is reported as failed. */
export async function* runChecks(
  device: Device,
  checks: readonly Check[],
  { filter, seed = 0, threads }: CheckOptions = {},
): AsyncGenerator<CheckResult> {
  await using cpu = await openDevice({ device: "cpu", threads });
  for (const check of checks) {
    const { operation, shape } = check;
    const name = `${operation} ${shape}`;
    if (filter && name.search(filter) < 0) continue;
    const { route, error, bound, detail } = await check
      .run({ device, cpu, random: new Random(`${seed} ${name}`) })
      .catch((cause: Error) => ({ route: "none", error: Number.POSITIVE_INFINITY, bound: 0, detail: cause.message }));
    yield { operation, shape, route, error, bound, passed: error <= bound, detail };
  }
}
