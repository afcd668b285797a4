// Which layers go to which device, and what a GPU leaves of them in the host's memory. Sizes are in bytes.

export interface Needs {
  /** Each layer's weights and pools. `experts` are not counted in `bytes`, and `streamable` weights are. */
  readonly layers: readonly { readonly bytes: number; readonly experts: number; readonly streamable?: number }[];
  /** What a GPU needs besides if it streams any layer. */
  readonly streamingBuffers?: number;
  /** What the first and the last stage hold besides, and what one stage that is both saves. */
  readonly first: number;
  readonly last: number;
  readonly common: number;
  /** A draft model's experts, on the last stage. */
  readonly lastExperts: number;
  /** In each layer. */
  readonly expertCount: number;
}

export interface Capacity {
  /** For weights and pools. A CPU has no limit here. */
  readonly room: number;
  /** Whether it can hold only some of the experts. */
  readonly caches: boolean;
  /** Whether it can stream weights from the host. */
  readonly streams?: boolean;
}

export interface LayerRange {
  readonly layers: readonly number[];
  /** How many experts of each layer the device holds. Absent: all. */
  readonly cachedExperts?: number | undefined;
  /** Those whose feed-forward weights stay on the host. */
  readonly streamedLayers?: readonly number[];
}

const MIN_CACHED_EXPERTS_PER_LAYER = 1;

function range(first: number, count: number): number[] {
  return Array.from({ length: count }, (_, index) => first + index);
}

function sum(values: readonly number[]): number {
  return values.reduce((a, b) => a + b, 0);
}

/** What a stage with these layers needs. */
function needsOfRange(needs: Needs, layers: readonly number[]): { bytes: number; experts: number } {
  const [first, last] = [layers[0] === 0, layers.at(-1) === needs.layers.length - 1];
  const ends = (first ? needs.first : 0) + (last ? needs.last : 0) - (first && last ? needs.common : 0);
  return {
    bytes: ends + sum(layers.map((layer) => needs.layers[layer]!.bytes)),
    experts: (last ? needs.lastExperts : 0) + sum(layers.map((layer) => needs.layers[layer]!.experts)),
  };
}

function layersOf(counts: readonly number[]): number[][] {
  return counts.map((count, index) => range(sum(counts.slice(0, index)), count));
}

/**
 * Starts with a layer on each device, and hands out the others one by one to the GPU that is least full. A CPU gets one
 * only if no GPU has room for it. `held` is the share of the experts that counts.
 */
function countLayers(needs: Needs, devices: readonly Capacity[], held: number): number[] {
  const counts = devices.map(() => 1);
  const spare = (): number => needs.layers.length - sum(counts);
  // The layers not yet given out are taken to lie just after the device in question.
  const fullness = (index: number): number => {
    const last = index === devices.length - 1;
    const first = last ? needs.layers.length - counts[index]! - 1 : sum(counts.slice(0, index));
    const { bytes, experts } = needsOfRange(needs, range(first, counts[index]! + 1));
    return (bytes + held * experts) / Math.max(devices[index]!.room, 1);
  };
  const [cpus, gpus] = [false, true].map((finite) =>
    range(0, devices.length).filter((index) => Number.isFinite(devices[index]!.room) === finite),
  ) as [number[], number[]];
  while (spare() > 0) {
    const gpu = gpus.toSorted((a, b) => fullness(a) - fullness(b))[0];
    const cpu = cpus.toSorted((a, b) => counts[a]! - counts[b]!)[0];
    counts[gpu !== undefined && (cpu === undefined || fullness(gpu) <= 1) ? gpu : cpu!]!++;
  }
  // Layers differ in size, so a GPU that the CPU's layers have shifted may be over by a little.
  const overfull = (): number | undefined =>
    gpus.find((index) => {
      const { bytes, experts } = needsOfRange(needs, layersOf(counts)[index]!);
      return counts[index]! > 1 && bytes + held * experts > devices[index]!.room;
    });
  for (let gpu = overfull(); gpu !== undefined && cpus.length > 0; gpu = overfull()) {
    counts[gpu]!--;
    counts[cpus[0]!]!++;
  }
  return counts;
}

/** The fewest layers that free `excess`. They are spread evenly, so that the bus always has other work to hide behind. */
function layersToStream(needs: Needs, layers: readonly number[], excess: number): number[] | undefined {
  const bytesOf = (layer: number): number => needs.layers[layer]!.streamable ?? 0;
  const candidates = layers.filter(bytesOf);
  return range(1, candidates.length)
    .map((count) => range(0, count).map((index) => candidates[Math.floor((index * candidates.length) / count)]!))
    .find((chosen) => sum(chosen.map(bytesOf)) >= excess + (needs.streamingBuffers ?? 0));
}

/** Layers on a CPU are slow for prompts, so GPUs that stream first take all that they can hold by doing so. */
function countStreamedLayers(needs: Needs, devices: readonly Capacity[]): number[] {
  const layers = needs.layers.map((layer) => ({ ...layer, bytes: layer.bytes - (layer.streamable ?? 0) }));
  const rest = devices.map((device) => ({ ...device, room: device.room - (needs.streamingBuffers ?? 0) }));
  return countLayers({ ...needs, layers }, rest, 1);
}

/**
 * Gives each device at least one layer, in order, or nothing if they can't hold the model. `split` fixes their counts.
 * A GPU that can't hold all of its experts caches them, and one that can't hold a dense model streams, if it can.
 */
export function place(needs: Needs, devices: readonly Capacity[], split?: readonly number[]): LayerRange[] | undefined {
  const caching = needs.expertCount > 0 && devices.every(({ room, caches }) => caches || !Number.isFinite(room));
  const besideCpu = devices.some(({ room }) => !Number.isFinite(room));
  const streaming = besideCpu && devices.every(({ room, streams }) => streams || !Number.isFinite(room));
  const counts =
    split ??
    (streaming
      ? countStreamedLayers(needs, devices)
      : countLayers(needs, devices, caching && besideCpu ? MIN_CACHED_EXPERTS_PER_LAYER / needs.expertCount : 1));
  const ranges = layersOf(counts).map((layers, index): LayerRange | undefined => {
    const { room, caches, streams } = devices[index]!;
    const { bytes, experts } = needsOfRange(needs, layers);
    if (bytes + experts <= room) return { layers };
    const streamedLayers = streams ? layersToStream(needs, layers, bytes + experts - room) : undefined;
    if (streamedLayers) return { layers, streamedLayers };
    const cachedExperts = Math.floor(((room - bytes) / experts) * needs.expertCount);
    return caches && experts > 0 && cachedExperts >= MIN_CACHED_EXPERTS_PER_LAYER
      ? { layers, cachedExperts }
      : undefined;
  });
  return ranges.every((share) => share !== undefined) ? ranges : undefined;
}
