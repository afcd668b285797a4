// A hash of a model's files, which is computed once and then remembered for as long as they stay untouched.
import { hash, subtle } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { readRange } from "../../formats/files.ts";
import { writePrivately } from "./disk-store.ts";

/** Each piece is hashed on another thread, and copying it there holds up this one for about a millisecond. */
const PIECE_BYTES = 4 * 2 ** 20;
const QUICK_BYTES = 64 * 2 ** 20;

export interface HashControl {
  readonly signal: AbortSignal;
  /** Is called on meeting a large file that has to be read. */
  onSlow(): void;
}

async function hashOfFile(folder: string, path: string, { signal, onSlow }: HashControl): Promise<string> {
  // A write changes a file's ctime, which no program can set back.
  const { dev, ino, size, ctimeNs } = await stat(path, { bigint: true });
  const memo = `model-${hash("sha256", `${dev} ${ino} ${size} ${ctimeNs}`)}`;
  const known = await readFile(join(folder, memo), "utf8").catch(() => "");
  if (/^[0-9a-f]{64}$/.test(known)) return known;
  if (size > QUICK_BYTES) onSlow();
  const pieces: Buffer[] = [];
  for (let offset = 0; offset < size; offset += PIECE_BYTES) {
    signal.throwIfAborted();
    const piece = await readRange(path, offset, Math.min(PIECE_BYTES, Number(size) - offset));
    pieces.push(Buffer.from(await subtle.digest("SHA-256", piece as Uint8Array<ArrayBuffer>)));
  }
  const digest = hash("sha256", Buffer.concat(pieces));
  // Without the memo, the next start only takes longer to find its conversations.
  await writePrivately(folder, memo, [Buffer.from(digest)]).catch(() => {});
  return digest;
}

/** 32 hexadecimal digits that stand for the files' content and the settings. `folder` keeps the memos. */
export async function contentHash(
  folder: string,
  paths: readonly string[],
  settings: unknown,
  control: HashControl,
): Promise<string> {
  const hashes: string[] = [];
  for (const path of paths) hashes.push(await hashOfFile(folder, path, control));
  return hash("sha256", JSON.stringify([hashes, settings])).slice(0, 32);
}
