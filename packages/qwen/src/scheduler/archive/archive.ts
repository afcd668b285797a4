// Conversations outside the device's pool: in the host's memory, and on disk. They are copied out in the background
// while the prefix cache still has them, so evicting one costs nothing, and a later request reads it back.
import type { Runner } from "../../runtime/runner.ts";
import { PAGE_SIZE } from "../../runtime/sizing.ts";
import type { Piece } from "../../runtime/stage.ts";
import type { BlobStore } from "./blob-store.ts";
import { BlobNames, lengthOfState } from "./names.ts";

/** Where a prefix lies on the device at this moment. Pages move and snapshots spill, so it is asked for at each copy. */
export type Locate = () => { readonly pages: readonly number[]; readonly slot: number | undefined } | undefined;

interface Blob {
  readonly name: string;
  pieceIn(place: NonNullable<ReturnType<Locate>>): Piece;
}

/** A shorter conversation is as quickly computed as read. */
const MIN_TOKENS = 256;
/**
 * Saving copies this much for each millisecond that it waited behind steps. A step's result waits for the copies before
 * it, and memory that is new to the process takes only about 1 GB/s, so a batch must end well within a step.
 */
const BYTES_PER_MS = 2 ** 18;
const MIN_BATCH_BYTES = 2 ** 20;
const MAX_BATCH_BYTES = 128 * 2 ** 20;
const READS_IN_FLIGHT = 8;
const MAX_OFFERS = 256;

export class Archive {
  readonly #runner: Runner;
  /** The fastest first. The last is the largest. */
  readonly #stores: BlobStore[];
  readonly #recurrentLayers: readonly number[];
  /** Below this, the state to save would be larger than the pages that it makes usable. */
  readonly #minTokens: number;
  /** Oldest first. */
  readonly #offers: { keys: Int32Array; locate: Locate }[] = [];
  /** Settles once the stores that are still being opened have been added. */
  readonly #ready: Promise<unknown>;
  #saving: Promise<void> | undefined;

  /** `later` is a store that takes time to open. Until then nothing is saved, and only the others are searched. */
  constructor(runner: Runner, stores: readonly BlobStore[], later?: Promise<BlobStore | undefined>) {
    const { layers } = runner.config;
    this.#runner = runner;
    this.#stores = [...stores];
    this.#recurrentLayers = [...layers.keys()].filter((layer) => layers[layer] === "delta");
    this.#minTokens = Math.max(MIN_TOKENS, runner.stateSizeInTokens);
    this.#ready = Promise.resolve(later).then((store) => store && this.#stores.push(store));
  }

  /** The pages from `firstPage` on, and then the state. */
  #blobsOf(names: BlobNames, length: number, firstPage = 0): Blob[] {
    const pages = Array.from({ length: Math.ceil(length / PAGE_SIZE) - firstPage }, (_, offset): Blob => {
      const index = firstPage + offset;
      return { name: names.page(index, length), pieceIn: ({ pages }) => ({ page: pages[index]! }) };
    });
    const states = this.#recurrentLayers.map(
      (layer): Blob => ({ name: names.state(layer, length), pieceIn: ({ slot }) => ({ slot: slot!, layer }) }),
    );
    return [...pages, ...states];
  }

  #has(name: string): boolean {
    return this.#stores.some((store) => store.has(name));
  }

  /** The length of the longest prefix of `keys` that it has, if that is well over the `cached` ones on the device. */
  match(keys: Int32Array, cached: number): number | undefined {
    const least = Math.max(cached + MIN_TOKENS, this.#minTokens);
    if (keys.length < least) return undefined;
    const names = new BlobNames(keys);
    const firstPage = Math.floor(cached / PAGE_SIZE);
    let end = firstPage * PAGE_SIZE;
    while (end + PAGE_SIZE <= keys.length && this.#has(names.page(end / PAGE_SIZE, keys.length))) end += PAGE_SIZE;
    if (end + PAGE_SIZE <= least) return undefined;
    if (this.#recurrentLayers.length === 0) return end >= least ? end : undefined;
    const lengths = new Set(this.#stores.flatMap((store) => Array.from(store.names(), lengthOfState)));
    const isWhole = (length: number): boolean =>
      this.#has(names.state(this.#recurrentLayers[0]!, length)) &&
      this.#blobsOf(names, length, Math.floor(length / PAGE_SIZE)).every(({ name }) => this.#has(name));
    return [...lengths]
      .filter((length) => length >= least && length < end + PAGE_SIZE && length <= keys.length)
      .sort((a, b) => b - a)
      .find(isWhole);
  }

  async #read(name: string): Promise<Uint8Array | undefined> {
    for (const store of this.#stores) {
      const bytes = store.has(name) ? await store.get(name) : undefined;
      if (bytes) return bytes;
    }
    return undefined;
  }

  /** The first pages count as the most recent, since other conversations may share them. */
  #touch(blobs: readonly Blob[]): void {
    for (const { name } of blobs.toReversed()) for (const store of this.#stores) store.touch(name);
  }

  /**
   * Copies a prefix that `match` gave to the device, apart from the pages that `cached` tokens fill. Gives false if a
   * part of it was missing or damaged, or if `locate` gave nothing.
   */
  async restore(keys: Int32Array, cached: number, locate: Locate): Promise<boolean> {
    const blobs = this.#blobsOf(new BlobNames(keys), keys.length, Math.floor(cached / PAGE_SIZE));
    const queue = blobs.values();
    let whole = true;
    const copy = async (): Promise<void> => {
      for (const { name, pieceIn } of queue) {
        // Reading goes on after a failure, so that the stores drop every damaged blob and it is saved again.
        const bytes = locate() && (await this.#read(name));
        const place = locate();
        if (whole && bytes && place) await this.#runner.upload(pieceIn(place), bytes);
        else whole = false;
      }
    };
    this.#touch(blobs);
    await Promise.all(Array.from({ length: READS_IN_FLIGHT }, copy));
    return whole;
  }

  /** Saves a prefix in the background, unless the prefix cache evicts it first. */
  offer(keys: Int32Array, locate: Locate): void {
    // Without a recurrent state, only whole pages can be found again.
    const length = keys.length - (this.#recurrentLayers.length > 0 ? 0 : keys.length % PAGE_SIZE);
    if (length < this.#minTokens) return;
    if (this.#offers.push({ keys: keys.subarray(0, length), locate }) > MAX_OFFERS) this.#offers.shift();
    this.#saving ??= this.#saveOffers();
  }

  async #saveOffers(): Promise<void> {
    await this.#ready;
    for (let offer = this.#offers.shift(); offer; offer = this.#offers.shift()) {
      // A copy fails only if the device does, and the next step reports that.
      await this.#save(offer.keys, offer.locate).catch(() => {});
    }
    this.#saving = undefined;
  }

  async #save(keys: Int32Array, locate: Locate): Promise<void> {
    const largest = this.#stores.at(-1);
    if (!largest || !locate()) return;
    const blobs = this.#blobsOf(new BlobNames(keys), keys.length);
    this.#touch(blobs);
    const missing = blobs.filter(({ name }) => !largest.has(name));
    for (let batchBytes = MIN_BATCH_BYTES; missing.length > 0; ) {
      const place = locate();
      if (!place) return;
      const batch = missing.splice(0, Math.ceil(batchBytes / this.#runner.bytesOf(missing[0]!.pieceIn(place))));
      const start = performance.now();
      const contents = await Promise.all(batch.map(({ pieceIn }) => this.#runner.download(pieceIn(place))));
      batchBytes = Math.min(Math.max((performance.now() - start) * BYTES_PER_MS, MIN_BATCH_BYTES), MAX_BATCH_BYTES);
      // A failed step clears the cache, and what was copied behind it must not be kept.
      if (!locate()) return;
      const put = ({ name }: Blob, index: number) => this.#stores.map((store) => store.put(name, contents[index]!));
      const kept = await Promise.all(batch.flatMap(put));
      if (!kept.includes(true)) return;
    }
    this.#touch(blobs);
  }

  /** Settles when all that was offered has been saved, or evicted. */
  async saved(): Promise<void> {
    await this.#saving;
  }
}
