// Opening a device without those of Luce's kernels that give wrong results on it.
import { type Device, DeviceError, type DeviceOptions, openDevice } from "@luce/ggml";
import { type CheckResult, selfCheck } from "@luce/ggml/checks";

export interface CheckedDevice {
  readonly device: Device;
  /** Whether attention, the recurrences and sampling may use Luce's kernels. If one fails, all run unfused. */
  readonly fused: boolean;
  /** The operations that failed. */
  readonly dropped: readonly string[];
}

export const PRODUCTS: readonly string[] = ["project", "mixtureOfExperts"];

/** The failed checks, by device and routes, for the life of the process. */
const verdicts = new Map<string, Promise<CheckResult[]>>();

/** The checks that speak against a kernel. One that ran out of memory says nothing, and is run again at the next load. */
async function failedChecks(device: Device, { products, exact }: DeviceOptions): Promise<CheckResult[]> {
  const { name } = device.info;
  const key = `${name} ${products} ${exact}`;
  if (!verdicts.has(key)) verdicts.set(key, selfCheck(device));
  const results = await verdicts.get(key)!;
  if (results.some(({ notRun }) => notRun)) verdicts.delete(key);
  const lost = results.find(({ notRun }) => notRun === "lost");
  if (lost) {
    await device.close();
    throw new DeviceError(`${name} was lost while its kernels were checked: ${lost.detail}`, { kind: "lost" });
  }
  const full = results.find(({ notRun }) => notRun === "full");
  if (full) process.emitWarning(`Luce's kernels could not all be checked on ${name}: ${full.detail}`);
  // A fault of ggml's own route has nothing to fall back to; `luce qualify` shows it.
  return results.filter(({ route, notRun }) => notRun !== "full" && !route.startsWith("ggml"));
}

function warn({ info }: Device, failures: readonly CheckResult[]): void {
  for (const { operation, shape, detail, notRun } of failures) {
    process.emitWarning(
      `Luce's ${operation} ${notRun ? "could not run" : "is wrong"} on ${info.name} (${shape}: ${detail}), so ggml's slower operations take its place. Please report this with the output of "luce qualify".`,
    );
  }
}

/** `check` is for the emulator, which takes too long to check at every load. */
export async function openChecked(
  options: DeviceOptions,
  check = ({ info }: Device): boolean => info.backend !== "emulator",
): Promise<CheckedDevice> {
  const device = await openDevice(options);
  if (!device.kernels || !check(device)) return { device, fused: true, dropped: [] };
  const failures = await failedChecks(device, options);
  warn(device, failures);
  const dropped = [...new Set(failures.map(({ operation }) => operation))];
  const fused = dropped.every((operation) => PRODUCTS.includes(operation));
  if (!dropped.some((operation) => PRODUCTS.includes(operation))) return { device, fused, dropped };
  await device.close();
  return { device: await openDevice({ ...options, products: "ggml" }), fused, dropped };
}
