import { createHash } from "node:crypto";
import { constants, createReadStream, existsSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import type { PullOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import { type HubRepository, HubUnavailable, type RemoteFile } from "./hub.ts";

const SHA1_DIGITS = 40;

async function hashOf(path: string, file: RemoteFile, signal: AbortSignal | undefined): Promise<string> {
  const hash =
    file.hash.length === SHA1_DIGITS ? createHash("sha1").update(`blob ${file.size}\0`) : createHash("sha256");
  await pipeline(createReadStream(path, { highWaterMark: 2 ** 22 }), hash, { signal });
  return hash.digest("hex");
}

/** Errors of the connection are the hub's; those of the loop that writes the chunks pass by. */
async function* chunksFrom(hub: HubRepository, commit: string, file: RemoteFile, from: number) {
  try {
    const response = await hub.content(commit, file.path, from);
    let position = response.status === 206 ? from : 0;
    for await (const bytes of response.body ?? []) {
      if (position + bytes.length > file.size) throw new Error(`${file.path} is longer than its listing says`);
      yield { position, bytes };
      position += bytes.length;
    }
    if (position < file.size) throw new Error(`${file.path} ended after ${position} of ${file.size} bytes`);
  } catch (cause) {
    throw hub.failure(cause);
  }
}

/** Each byte is written at its own position, so processes that fetch the same file at once do each other no harm. */
async function fill(hub: HubRepository, commit: string, file: RemoteFile, path: string, options: PullOptions) {
  await using handle = await open(path, constants.O_WRONLY | constants.O_CREAT);
  let doneBytes = (await handle.stat()).size;
  while (doneBytes < file.size) {
    const before = doneBytes;
    try {
      for await (const { position, bytes } of chunksFrom(hub, commit, file, doneBytes)) {
        await handle.write(bytes, 0, bytes.length, position);
        doneBytes = Math.max(doneBytes, position + bytes.length);
        options.onProgress?.({ stage: "download", name: file.path, doneBytes, totalBytes: file.size });
      }
    } catch (error) {
      // A connection that broke is tried again for as long as each try gets further.
      if (!(error instanceof HubUnavailable) || doneBytes === before) throw error;
    }
  }
}

/** Fetches a file to `target`, going on from what an earlier try left. `target` appears only once it is verified. */
export async function download(
  hub: HubRepository,
  commit: string,
  file: RemoteFile,
  target: string,
  options: PullOptions,
): Promise<void> {
  const partial = `${target}.incomplete`;
  await fill(hub, commit, file, partial, options);
  try {
    const hash = await hashOf(partial, file, options.signal);
    if (hash !== file.hash) {
      await rm(partial);
      throw new ModelError(`${file.path} arrived damaged (its hash is ${hash}, not ${file.hash}); try again`);
    }
    await rename(partial, target);
  } catch (error) {
    // Another process may have finished first, and taken the partial file away.
    if (!existsSync(target)) throw error;
  }
}
