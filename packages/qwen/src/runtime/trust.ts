// Opening a device without those of Luce's kernels that give wrong results on it.
import { type Device, type DeviceOptions, openDevice } from "@luce/ggml";
import { type CheckResult, selfCheck } from "@luce/ggml/checks";

export interface Trusted {
  readonly device: Device;
  /** Attention, the recurrences and sampling go together to their stock spelling. */
  readonly spelled: boolean;
  /** The operations that failed. */
  readonly dropped: readonly string[];
}

const PRODUCTS = ["project", "mixtureOfExperts"];

/** By device and products, for the life of the process. */
const verdicts = new Map<string, Promise<CheckResult[]>>();

function warn({ info }: Device, failures: readonly CheckResult[]): void {
  for (const { operation, shape, detail } of failures) {
    process.emitWarning(
      `Luce's ${operation} is wrong on ${info.name} (${shape}: ${detail}), so ggml's slower operations take its place. Please report this with the output of "luce qualify".`,
    );
  }
}

/** `check` is for the emulator, which takes too long to check at every load. */
export async function openTrusted(
  options: DeviceOptions,
  check = ({ info }: Device): boolean => info.backend !== "emulator",
): Promise<Trusted> {
  const device = await openDevice(options);
  if (!device.kernels || !check(device)) return { device, spelled: false, dropped: [] };
  const key = `${device.info.name} ${options.products}`;
  if (!verdicts.has(key)) verdicts.set(key, selfCheck(device));
  // A fault of ggml's own route has nothing to fall back to; `luce qualify` shows it.
  const failures = (await verdicts.get(key)!).filter(({ route }) => !route.startsWith("ggml"));
  warn(device, failures);
  const dropped = [...new Set(failures.map(({ operation }) => operation))];
  const spelled = dropped.some((operation) => !PRODUCTS.includes(operation));
  if (!dropped.some((operation) => PRODUCTS.includes(operation))) return { device, spelled, dropped };
  await device.close();
  return { device: await openDevice({ ...options, products: "ggml" }), spelled, dropped };
}
