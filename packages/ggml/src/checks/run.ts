import { type Device, openDevice } from "../device.ts";
import { DeviceError } from "../errors.ts";
import type { Difference } from "./compare.ts";
import { Random } from "./random.ts";

/** What a check runs with. */
export interface Rig {
  readonly device: Device;
  /** Computes the reference. It is never the same object as `device`. */
  readonly cpu: Device;
  readonly random: Random;
}

export interface Outcome extends Difference {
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
  /** The kernels that ran, such as "Luce narrow" or "ggml". */
  readonly route: string;
  /** The normalised mean squared error of the worst row. Infinity if a value was not finite, or nothing was compared. */
  readonly error: number;
  readonly bound: number;
  readonly passed: boolean;
  /** Where the worst value is, or why the check could not run. */
  readonly detail: string;
  /** Set if the check threw, to the error's `kind`. It has then not passed, but has found no wrong value either. */
  readonly notRun?: DeviceError["kind"];
}

export interface CheckOptions {
  /** Runs only the checks whose operation and shape, joined by a space, match. */
  readonly filter?: RegExp | undefined;
  /** A check's data depends on its name and on this alone. Default: 0. */
  readonly seed?: number | undefined;
  /** CPU threads for the reference. */
  readonly threads?: number | undefined;
}

async function runCheck(check: Check, rig: Rig): Promise<CheckResult> {
  const { operation, shape } = check;
  try {
    const { route, error, bound, detail } = await check.run(rig);
    return { operation, shape, route, error, bound, passed: error <= bound, detail };
  } catch (cause) {
    const [detail, notRun] = [(cause as Error).message, cause instanceof DeviceError ? cause.kind : "other"] as const;
    return { operation, shape, route: "none", error: Infinity, bound: 0, passed: false, detail, notRun };
  }
}

/** Runs the checks one after another. One that throws is reported as `notRun`. */
export async function* runChecks(
  device: Device,
  checks: readonly Check[],
  { filter, seed = 0, threads }: CheckOptions = {},
): AsyncGenerator<CheckResult> {
  await using cpu = await openDevice({ device: "cpu", threads });
  for (const check of checks) {
    const name = `${check.operation} ${check.shape}`;
    if (filter && name.search(filter) < 0) continue;
    yield await runCheck(check, { device, cpu, random: new Random(`${seed} ${name}`) });
  }
}
