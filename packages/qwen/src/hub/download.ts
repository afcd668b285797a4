import { createHash } from "node:crypto";
import { constants, createReadStream, existsSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import type { PullOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import { disk } from "../formats/files.ts";
import type { HubRepository, RemoteFile } from "./hub.ts";

const SHA1_DIGITS = 40;

/** Whether `path` holds the file, by its size and hash. */
export async function isIntact(path: string, file: RemoteFile, signal: AbortSignal | undefined): Promise<boolean> {
  if ((await disk.size(path)) !== file.size) return false;
  const hash =
    file.hash.length === SHA1_DIGITS ? createHash("sha1").update(`blob ${file.size}\0`) : createHash("sha256");
  await pipeline(createReadStream(path, { highWaterMark: 2 ** 22 }), hash, { signal });
  return hash.digest("hex") === file.hash;
}

/** Each byte is written at its own position, so processes that fetch the same file at once do each other no harm. */
async function fill(hub: HubRepository, file: RemoteFile, path: string, options: PullOptions): Promise<void> {
  await using handle = await open(path, constants.O_WRONLY | constants.O_CREAT);
  let doneBytes = (await handle.stat()).size;
  for await (const bytes of hub.read(file, doneBytes)) {
    await handle.write(bytes, 0, bytes.length, doneBytes);
    doneBytes += bytes.length;
    options.onProgress?.({ stage: "download", name: file.path, doneBytes, totalBytes: file.size });
  }
}

/** Fetches a file to `target`, resuming what an earlier try left. `target` appears only once it is verified. */
export async function download(
  hub: HubRepository,
  file: RemoteFile,
  target: string,
  options: PullOptions,
): Promise<void> {
  const partial = `${target}.incomplete`;
  const resumed = existsSync(partial);
  await fill(hub, file, partial, options);
  try {
    if (await isIntact(partial, file, options.signal)) return await rename(partial, target);
    await rm(partial);
  } catch (error) {
    // Another process may have finished first, and taken the partial file away.
    if (existsSync(target)) return;
    throw error;
  }
  if (!resumed) throw new ModelError(`${file.path} arrived damaged: its hash is not ${file.hash}; try again`);
  // The damage may lie in what the earlier try left.
  await download(hub, file, target, options);
}
