// Runs the vision tower on a device, in short turns between which the device runs steps.
//
// Each block's weights are copied into one set of tensors, so all blocks share their programs, and an image needs room
// only for a block, the tower's ends, and its own pixels, residual stream, keys and values.
import {
  type Device,
  fullAttentionSpecs,
  fusesFullAttention,
  Graph,
  type Program,
  type Store,
  type TensorSpec,
} from "@luce/ggml";
import type { Tower } from "../models/description.ts";
import { CHANNELS, PATCH_SIDE, PATCHES_PER_TOKEN, type Pixels, tokensIn } from "../models/vision-grid.ts";
import { type Span, spanOf, TowerPass, type TowerTensors } from "../models/vision-layers.ts";
import { isCpu } from "./memory.ts";
import { reserveHolder } from "./reserve.ts";
import type { Runner } from "./runner.ts";
import { loadTower, residentBytes, type TowerWeights, workingSpecs } from "./tower-weights.ts";
import { bytesOf } from "./weights.ts";

export interface EncoderLimits {
  /** How long a turn should keep the device. It takes at least one pass. */
  readonly turnMs: number;
  /** The patches in a pass: a multiple of 4. */
  readonly spanPatches: number;
  /** The attention scores that exist at once. */
  readonly scoreBytes: number;
  /** The user's limit on the device's memory. */
  readonly memory?: number | undefined;
}

function limitsOn(device: Device, { config }: Tower): EncoderLimits {
  if (fusesFullAttention(device, config.width / config.heads)) return { turnMs: 50, spanPatches: 4096, scoreBytes: 0 };
  return { turnMs: 50, spanPatches: isCpu(device) ? 256 : 1024, scoreBytes: 64 * 2 ** 20 };
}

/** Some work for the device. `cost` is in multiply-adds, and `queue` asks for all of it before it returns. */
interface Job {
  readonly cost: number;
  queue(): Promise<unknown>;
}

function imageSpecs(device: Device, { config }: Tower, patches: number, { spanPatches }: EncoderLimits) {
  const { width, heads, outputWidth } = config;
  return {
    pixels: { type: "F16", shape: [CHANNELS * PATCH_SIDE, PATCH_SIDE * patches] },
    stream: { type: "F32", shape: [width, patches] },
    merged: { type: "F32", shape: [outputWidth, Math.min(patches, spanPatches) / PATCHES_PER_TOKEN] },
    ...fullAttentionSpecs(device, { headSize: width / heads, heads, keys: patches }),
  } satisfies Record<string, TensorSpec>;
}

/** The memory that a device must keep free for an image of this many tokens. Passes reuse the steps' arena. */
export async function encoderBytes(
  device: Device,
  tower: Tower,
  tokens: number,
  arena: number,
  memory?: number,
): Promise<number> {
  const { width, ffnWidth, heads } = tower.config;
  const limits = limitsOn(device, tower);
  const patches = PATCHES_PER_TOKEN * tokens;
  const span = Math.min(patches, limits.spanPatches);
  const scores = Math.min(limits.scoreBytes, 4 * patches * span * heads);
  const working = 2 * scores + 4 * span * (3 * ffnWidth + 8 * width);
  const held = bytesOf(
    Object.values({ ...workingSpecs(device, tower), ...imageSpecs(device, tower, patches, limits) }),
  );
  return (await residentBytes(device, tower, memory)) + held + Math.max(0, working - arena);
}

export class ImageEncoder {
  readonly #device: Device;
  readonly #tower: Tower;
  readonly #limits: EncoderLimits;
  /** Read for the first image. */
  #weights: TowerWeights | undefined;
  /** Multiply-adds in a millisecond, as the last turn measured them. */
  #speed = 0;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(device: Device, tower: Tower, limits: Partial<EncoderLimits> = {}) {
    this.#device = device;
    this.#tower = tower;
    this.#limits = { ...limitsOn(device, tower), ...limits };
  }

  /** On the device that keeps the reserve, in turns no longer than the policy lets a step stall the decodes. */
  static beside({ stages, policy }: Runner, tower: Tower, memory?: number): ImageEncoder {
    const { device } = reserveHolder(stages);
    const turnMs = Math.min(limitsOn(device, tower).turnMs, policy.maxDecodeStallMs);
    return new ImageEncoder(device, tower, { turnMs, memory });
  }

  /** Gives the image's rows, [outputWidth, tokens]. Images take turns whole. It gives up once `isWanted` says no. */
  encode(image: Pixels, isWanted: () => boolean = () => true): Promise<Float32Array> {
    const rows = this.#queue.then(() => this.#encode(image, isWanted));
    this.#queue = rows.then(() => {}).catch(() => {});
    return rows;
  }

  async #encode(image: Pixels, isWanted: () => boolean): Promise<Float32Array> {
    const [device, tower, tokens] = [this.#device, this.#tower, tokensIn(image.grid)];
    this.#weights ??= await loadTower(device, tower, this.#limits.memory);
    await using weights = await device.allocate(workingSpecs(device, tower));
    await using buffers = await device.allocate(imageSpecs(device, tower, PATCHES_PER_TOKEN * tokens, this.#limits));
    await using programs = new AsyncDisposableStack();
    const tensors = { config: tower.config, weights: weights.tensors, ...buffers.tensors };
    const rows = new Float32Array(tower.config.outputWidth * tokens);
    const jobs = [...this.#jobs(tensors, image, rows, programs)];
    while (jobs.length > 0) {
      if (!isWanted()) throw new Error("the image is no longer wanted");
      await this.#turn(tensors, jobs);
    }
    return rows;
  }

  /** Takes about a turn's worth of jobs off the list and runs them. Steps that are queued meanwhile go next. */
  async #turn({ stream }: TowerTensors, jobs: Job[]): Promise<void> {
    // A read ends when the device has done all work before it, which is when the turn begins.
    const begun = stream.readStart(new Float32Array(1)).then(() => performance.now());
    const running: Promise<unknown>[] = [];
    let cost = 0;
    do {
      cost += jobs[0]!.cost;
      running.push(jobs.shift()!.queue());
    } while (jobs.length > 0 && cost + jobs[0]!.cost <= this.#speed * this.#limits.turnMs);
    const [start] = await Promise.all([begun, ...running]);
    if (cost === 0) return;
    // A late event loop can make a turn seem to take no time, so the estimate at most doubles a turn's work.
    const measured = cost / Math.max(performance.now() - start, 0.01);
    this.#speed = Math.min(measured, 2 * Math.max(this.#speed, cost / this.#limits.turnMs));
  }

  *#jobs(tensors: TowerTensors, image: Pixels, rows: Float32Array, compiled: AsyncDisposableStack): Generator<Job> {
    const device = this.#device;
    const { width, ffnWidth, outputWidth } = tensors.config;
    const { spanPatches, scoreBytes } = this.#limits;
    const patches = PATCHES_PER_TOKEN * tokensIn(image.grid);
    const spans = Array.from({ length: Math.ceil(patches / spanPatches) }, (_, index) =>
      spanOf(image.grid, index * spanPatches, Math.min(spanPatches, patches - index * spanPatches)),
    );
    /** A job for each span. Its program is compiled when it is first queued. */
    const stage = (costPerPatch: number, write: (pass: TowerPass) => void): Job[] =>
      spans.map((span) => {
        let program: Program | undefined;
        const compile = (): Program => {
          const graph = new Graph(device);
          write(new TowerPass(graph, tensors, span));
          return compiled.use(graph.compile([]));
        };
        const queue = async (): Promise<unknown> => {
          program ??= compile();
          return program.run();
        };
        return { cost: costPerPatch * span.count, queue };
      });
    const fetch = (weights: Store["tensors"]): Job => {
      const copies = Object.entries(weights).map(([name, from]) => {
        return { from, fromIndex: 0, to: tensors.weights[name]!, toIndex: 0, count: from.shape.at(-1)! };
      });
      return { cost: 0, queue: () => device.copy(copies) };
    };
    const download = ({ first, count }: Span): Job => {
      const bytesOfRows = (patches: number): number =>
        (rows.BYTES_PER_ELEMENT * outputWidth * patches) / PATCHES_PER_TOKEN;
      const bytes = new Uint8Array(rows.buffer, bytesOfRows(first), bytesOfRows(count));
      return {
        cost: 0,
        queue: () => device.download([{ tensor: tensors.merged, offset: 0, length: bytes.length }], bytes),
      };
    };

    yield { cost: 0, queue: () => tensors.pixels.write(image.values) };
    yield fetch(this.#weights!.ends);
    yield* stage(width ** 2, (pass) => pass.embed());
    const block = [
      ...stage(2 * width ** 2, (pass) => pass.storeKeys()),
      ...stage(2 * width * (width + ffnWidth + patches), (pass) => pass.transform(scoreBytes)),
    ];
    for (const weights of this.#weights!.blocks) yield* [fetch(weights), ...block];
    const merges = stage(width * (PATCHES_PER_TOKEN * width + outputWidth), (pass) => pass.merge());
    for (const [index, merge] of merges.entries()) yield* [merge, download(spans[index]!)];
  }
}
