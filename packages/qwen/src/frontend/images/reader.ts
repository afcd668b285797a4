// Checks and decodes the images of requests, off the thread that serves streams.
import { RequestError } from "../../errors.ts";
import type { Grid, Pixels } from "../../models/vision-grid.ts";
import { gridFor } from "../../models/vision-sizing.ts";
import { BadImage, decode, MAX_IMAGE_BYTES, measure } from "./files.ts";

const REMEMBERED_FILES = 4096;
/** An image of 4,096 tokens has 24 MiB of pixels. */
const KEPT_IMAGES = 4;

/** An image whose header is within the limits. */
export interface ImageFile {
  /** What errors call it. */
  readonly title: string;
  readonly file: Uint8Array;
  /** SHA-256 of the file, in hexadecimal. */
  readonly digest: string;
  readonly grid: Grid;
}

/** Adds or renews an entry, and drops the oldest one beyond `most`. */
function remember<Value>(entries: Map<string, Value>, key: string, value: Value, most: number): void {
  entries.delete(key);
  entries.set(key, value);
  if (entries.size > most) entries.delete(entries.keys().next().value!);
}

function named(title: string, error: unknown): unknown {
  return error instanceof BadImage ? new RequestError("messages", `${title} ${error.message}`) : error;
}

export class ImageReader {
  readonly #maxTokens: number;
  /** One file is decoded at a time, which bounds the memory, and leaves threads of Node's pool to the tokenizer. */
  #queue: Promise<unknown> = Promise.resolve();
  /** By digest: files that have decoded well. A conversation brings its images again at each turn. */
  readonly #sound = new Map<string, true>();
  /** By digest: the latest pixels, so that an image is not decoded once for its check and again for the tower. */
  readonly #pixels = new Map<string, Pixels>();

  constructor(maxTokens: number) {
    this.#maxTokens = maxTokens;
  }

  /** `data` is a file, or the same in base64, which may be a data URL. Nothing is decoded yet. */
  async open(given: Uint8Array | string, title: string): Promise<ImageFile> {
    const data = typeof given === "string" ? given.replace(/^data:[^,]{0,256};base64,/i, "") : given;
    try {
      const bytes = Buffer.byteLength(data, "base64");
      if (bytes > MAX_IMAGE_BYTES) throw new BadImage(`has ${bytes} bytes, and the limit is ${MAX_IMAGE_BYTES}`);
      // The copy keeps the digest true if the caller reuses its array.
      const file = new Uint8Array(typeof data === "string" ? Buffer.from(data, "base64") : data);
      const { width, height } = await measure(file);
      const digest = Buffer.from(await crypto.subtle.digest("SHA-256", file)).toString("hex");
      return { title, file, digest, grid: gridFor(width, height, this.#maxTokens) };
    } catch (error) {
      throw named(title, error);
    }
  }

  /** Throws a `RequestError` if the file is damaged past its header. */
  async verify(image: ImageFile, signal?: AbortSignal): Promise<void> {
    if (!this.#sound.has(image.digest)) await this.pixelsOf(image, signal);
    remember(this.#sound, image.digest, true, REMEMBERED_FILES);
  }

  async pixelsOf({ digest, file, grid, title }: ImageFile, signal?: AbortSignal): Promise<Pixels> {
    const decodeInTurn = async (): Promise<Pixels> => {
      signal?.throwIfAborted();
      const pixels = this.#pixels.get(digest) ?? (await decode(file, grid));
      remember(this.#pixels, digest, pixels, KEPT_IMAGES);
      return pixels;
    };
    const kept = this.#pixels.get(digest);
    if (kept) return kept;
    const decoded = this.#queue.then(decodeInTurn);
    this.#queue = decoded.then(() => {}).catch(() => {});
    return decoded.catch((error: unknown) => Promise.reject(named(title, error)));
  }
}
