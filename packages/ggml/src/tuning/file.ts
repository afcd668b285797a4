// The tuning file: what was measured on each of the user's cards.
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { z } from "zod";
import { DeviceError } from "../errors.ts";
import { type ProductTuning, sameKey } from "./table.ts";

const size = z
  .int()
  .min(1)
  .max(2 ** 24);
const product = z.object({
  type: z.string(),
  width: size,
  height: size,
  narrowRows: size.or(z.literal(0)),
  tiles: z.array(z.object({ rows: size, warps: size })),
});
const schema = z.object({
  format: z.literal("luce-tuning"),
  version: z.literal(1),
  /** By the driver's name for the card. */
  devices: z.record(z.string(), z.object({ products: z.array(product) })),
});
type TuningFile = z.infer<typeof schema>;

export function tuningPath(): string {
  const { LUCE_TUNING_FILE, XDG_CACHE_HOME } = process.env;
  return LUCE_TUNING_FILE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "luce", "tuning.json");
}

async function readAll(path: string): Promise<TuningFile> {
  if (!existsSync(path)) return { format: "luce-tuning", version: 1, devices: {} };
  try {
    return schema.parse(JSON.parse(new TextDecoder().decode(await readFile(path))));
  } catch (cause) {
    const reason = cause instanceof z.ZodError ? z.prettifyError(cause) : (cause as Error).message;
    throw new DeviceError(`${path} is not a tuning file of version 1; mend or remove it\n${reason}`);
  }
}

export async function readTuning(card: string): Promise<ProductTuning[]> {
  return (await readAll(tuningPath())).devices[card]?.products ?? [];
}

/** Keeps what the file has for other cards and other shapes. Gives its path. */
export async function saveTuning(card: string, products: readonly ProductTuning[]): Promise<string> {
  const path = tuningPath();
  const file = await readAll(path);
  const kept = file.devices[card]?.products.filter((old) => !products.some((entry) => sameKey(entry, old))) ?? [];
  file.devices[card] = { products: [...kept, ...products.map((entry) => product.parse(entry))] };
  const draft = `${path}.${process.pid}`;
  await mkdir(dirname(path), { recursive: true });
  await writeFile(draft, `${JSON.stringify(file, null, 2)}\n`);
  await rename(draft, path);
  return path;
}
