// A stage whose weights are on its device, and the stations that can be made of it.
import { hasKernels, type TensorSpec } from "@luce/ggml";
import { type PoolSize, Pools } from "@luce/kv/attention";
import type { EngineOptions, StageInfo } from "../api.ts";
import type { ModelDescription } from "../models/description.ts";
import { driverBytes, onHost } from "./needs.ts";
import { type Mode, Programs, type Shape, type StepLimits } from "./programs.ts";
import { freeBytes, isCpu, type Placed } from "./sites.ts";
import { PAGE_SIZE, type Room } from "./sizing.ts";
import { endsModel, layerMemory, type Stage } from "./stage.ts";
import { Station } from "./station.ts";
import {
  bytesOf,
  expertsAreGrouped,
  isExperts,
  type LoadControl,
  partOf,
  uploadWeights,
  weightSpecs,
} from "./weights.ts";
import { GREEDY, placeOfDraft, type Work } from "./work.ts";

/** A prompt that touches only page 0 and slot 0. Nothing reads what it leaves there. */
function rehearsal(length: number): Work[] {
  const pages = Array.from({ length: Math.ceil(length / PAGE_SIZE) }, () => 0);
  return [{ length, position: 0, pages, writeSlot: 0, tokens: new Array(length).fill(0), sample: GREEDY }];
}

async function rehearse({ programs }: Station, shape: Shape, mostRows: number): Promise<void> {
  await programs.of(shape).run(rehearsal(shape.kind === "mixed" ? Math.min(shape.rows, mostRows) : 1));
}

/** Where each step has a program of its own, whole steps show at load what the back end declines. */
async function tryPrompts({ programs }: Station, mostRows: number): Promise<void> {
  for (const length of [1, 16, 256]) {
    const works = rehearsal(Math.min(length, mostRows));
    await programs.with(works, {}, (program) => program.run(works));
  }
}

export class Loaded {
  readonly site: Placed;
  readonly info: StageInfo;
  readonly costs: Room["costs"];
  readonly #stage: Omit<Stage, "pools" | "board">;
  readonly #memory: Parameters<typeof Pools.costs>[0];
  readonly #drafts: boolean;
  readonly #mode: Mode;

  constructor(
    site: Placed,
    description: ModelDescription,
    options: EngineOptions,
    specs: Record<string, TensorSpec>,
    placed: Pick<Stage, "weights" | "expertCache">,
  ) {
    const { device, layers, expertPlaces } = site;
    const { config } = description;
    const { kvType = "F16", fusion = true, deltaKernel } = options;
    const { headSize, heads, kvHeads } = config.attention;
    const shapes = { attention: { headSize, group: heads / kvHeads, kvType }, deltaHeadSize: config.delta?.headSize };
    // Stock operations on experts wait for the host, and can't skip rows.
    const bucketed = device.kernels && expertsAreGrouped(specs);
    this.site = site;
    this.#mode = !fusion || site.spelled || !hasKernels(device, shapes) ? "spelled" : bucketed ? "bucketed" : "exact";
    this.#drafts = Boolean(description.draftHead) && endsModel(config, layers);
    this.#memory = [...layers, ...(this.#drafts ? [config.layers.length] : [])].map((layer) =>
      layerMemory(config, layer, kvType),
    );
    this.#stage = { device, config, layers, ...placed, deltaKernel };
    this.costs = Pools.costs(this.#memory);

    const expertBytes = bytesOf(Object.entries(specs).flatMap(([name, spec]) => (isExperts(name) ? spec : [])));
    const experts = expertPlaces && { held: expertPlaces, of: config.experts!.count, hostBytes: expertBytes };
    const weightBytes =
      bytesOf(Object.values(specs)) - (experts ? Math.round(expertBytes * (1 - experts.held / experts.of)) : 0);
    this.info = {
      device: device.info.name,
      firstLayer: layers[0]!,
      layers: layers.length,
      weightBytes,
      ...(experts && { experts }),
      ...(site.dropped.length > 0 && { dropped: site.dropped }),
    };
  }

  async #station(size: PoolSize, limits: StepLimits, held: AsyncDisposableStack): Promise<Station> {
    const { device, config, layers } = this.#stage;
    const rows = (count: number, width = config.width): TensorSpec => ({ type: "F32", shape: [width, count] });
    const places = placeOfDraft(size.slots, size.journalRows ?? 0);
    const specs = {
      board: rows(places, 1),
      ...(layers.length < config.layers.length && {
        boundary: rows(limits.promptRows + limits.sequences + limits.drafts),
      }),
      ...(this.#drafts && { hidden: rows(places) }),
    };
    const pools = held.use(await Pools.allocate(device, this.#memory, size));
    const { tensors } = held.use(await device.allocate(specs as Record<keyof typeof specs, TensorSpec>));
    for (const tensor of Object.values(tensors)) await tensor.write(new Uint8Array(tensor.bytes));
    const stage = { ...this.#stage, pools, ...tensors };
    return new Station(stage, held.use(new Programs(stage, limits, this.#mode)));
  }

  /** A station whose every program has run once, so that no request meets a shape's first run. */
  async readyStation(
    size: PoolSize,
    limits: StepLimits,
    held: AsyncDisposableStack,
    signal: AbortSignal | undefined,
  ): Promise<Station> {
    const { device } = this.site;
    const station = await this.#station(size, limits, held);
    for (const shape of station.programs.buckets.toReversed()) {
      signal?.throwIfAborted();
      // A full mixed step makes the BLAS library load its kernels.
      await rehearse(station, shape, onHost(device) ? 2 : size.pages * size.pageSize);
    }
    if (!isCpu(device) && station.programs.buckets.length === 0) await tryPrompts(station, limits.promptRows);
    // The rehearsals' picks don't count.
    await station.stage.expertCache?.fill();
    return station;
  }

  /** ggml aborts if its scratch memory runs out, so the largest shape takes what it needs before the pools do. */
  async roomForPools(limits: StepLimits): Promise<number> {
    const { device, budget } = this.site;
    {
      await using held = new AsyncDisposableStack();
      const trial = await this.#station({ pages: 1, pageSize: PAGE_SIZE, slots: 1 }, limits, held);
      const largest = trial.programs.buckets.at(-1);
      if (largest) await rehearse(trial, largest, 2);
    }
    const boundary =
      this.info.layers < this.#stage.config.layers.length ? 4 * this.#stage.config.width * limits.promptRows : 0;
    const left =
      Math.min(budget - this.info.weightBytes - (await device.memory()).arena, await freeBytes(device)) - boundary;
    // Where shapes are not bucketed, intermediate results are not yet allocated, and the host has other users.
    return this.#mode === "bucketed" ? left - driverBytes(device) : left * (isCpu(device) ? 0.5 : 0.75);
  }
}

export async function loadStages(
  sites: readonly Placed[],
  description: ModelDescription,
  options: EngineOptions & LoadControl,
): Promise<Loaded[]> {
  const loads = sites.map((site) => {
    const part = partOf(description, site.layers);
    return { site, part, specs: weightSpecs(site.device, part) };
  });
  const total = bytesOf(loads.flatMap(({ specs }) => Object.values(specs)));
  let done = 0;
  const onBytes = (bytes: number): void => {
    done += bytes;
    options.onProgress?.(done, total);
  };
  const stages: Loaded[] = [];
  for (const { site, part, specs } of loads) {
    const placed = await uploadWeights(site.device, part, specs, site.expertPlaces, {
      signal: options.signal,
      onBytes,
    });
    stages.push(new Loaded(site, description, options, specs, placed));
  }
  return stages;
}
