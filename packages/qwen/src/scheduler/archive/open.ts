// Sets up the archive's stores from the options.
import type { EngineOptions, PullOptions } from "../../api.ts";
import { onHost } from "../../runtime/memory.ts";
import type { Runner } from "../../runtime/runner.ts";
import { PAGE_SIZE } from "../../runtime/sizing.ts";
import { Archive } from "./archive.ts";
import { memoryStore } from "./blob-store.ts";
import { contentHash } from "./content-hash.ts";
import { DiskStore } from "./disk-store.ts";

const DEFAULT_DISK_BYTES = 32 * 2 ** 30;
const MAX_DEFAULT_HOST_BYTES = 16 * 2 ** 30;
const HOST_SHARE = 1 / 4;

export interface ArchiveOptions extends EngineOptions, Pick<PullOptions, "onNotice"> {
  /** The files that the model was read from. */
  readonly files?: readonly string[];
}

/** A pool in the host's own memory gains nothing from a copy there, and one of two whole contexts seldom evicts. */
function defaultHostBytes({ stages, sizes, config }: Runner): number {
  const discrete = stages.some(({ device }) => !onHost(device) && !device.info.unifiedMemory);
  const small = sizes.kvTokens < 2 * config.contextLength;
  return discrete && small ? Math.min(HOST_SHARE * process.availableMemory(), MAX_DEFAULT_HOST_BYTES) : 0;
}

/** All that changes the bytes of a page or a state, besides the model's files and the tokens. */
async function settingsOf({ stages }: Runner, { kvType = "F16", products = "luce" }: EngineOptions): Promise<unknown> {
  const backends = [...new Set(stages.map(({ device, fused }) => `${device.info.backend} ${fused}`))];
  // The files may hold a draft model that was left out, or two of which one is used.
  const { layers: draftLayers, taps } = stages.at(-1)!.tensors.draftModel ?? {};
  // An exact engine resumes only what it would have computed itself. For any other this is absent, and not hashed.
  const arithmetic = await stages[0]!.device.arithmetic();
  return { kvType, products, backends, pageSize: PAGE_SIZE, draftLayers, taps: taps?.layers, arithmetic };
}

/**
 * Gives nothing if neither memory nor a folder is to be used. It doesn't wait for the hash of a large model that the
 * folder has not seen before. `opened` gets what must be done before the runner closes.
 */
export async function openArchive(
  runner: Runner,
  folder: string | undefined,
  options: ArchiveOptions,
  opened: AsyncDisposableStack,
): Promise<Archive | undefined> {
  const { hostCacheMemory = defaultHostBytes(runner), cacheDirSize = DEFAULT_DISK_BYTES, onNotice } = options;
  if (hostCacheMemory === 0 && !folder) return undefined;
  const closing = new AbortController();
  const onFailure = ({ message }: Error): void => {
    if (!closing.signal.aborted) onNotice?.(`conversations can't be saved in ${folder}: ${message}`);
  };
  const slow = Promise.withResolvers<void>();
  const control = { signal: closing.signal, onSlow: slow.resolve };
  const openDisk = async (path: string): Promise<DiskStore> => {
    const owner = await contentHash(path, options.files!, await settingsOf(runner, options), control);
    return DiskStore.open(path, owner, cacheDirSize, onFailure);
  };
  const disk = folder === undefined ? undefined : openDisk(folder).catch((error: Error) => void onFailure(error));
  const archive = new Archive(runner, hostCacheMemory > 0 ? [memoryStore(hostCacheMemory)] : [], disk);
  opened.defer(async () => {
    if (folder) await archive.saved();
    closing.abort();
  });
  await Promise.race([disk, slow.promise]);
  return archive;
}
