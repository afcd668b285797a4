// A model on its device, with pools and programs: what runs steps for the loop and for the executor.
import { type Device, hasKernels, type OperationTime, openDevice, type Segment } from "@luce/ggml";
import { KvLedger, PrefixCache } from "@luce/kv";
import { type PoolSize, Pools } from "@luce/kv/attention";
import { maxPromptTokens, type Policy, policyFromEnvironment, resolvePolicy } from "@luce/planner";
import type { ModelDescription } from "../description.ts";
import { ModelError } from "../errors.ts";
import { layerMemory } from "../graph/stage.ts";
import { type Draw, GREEDY, type StepResult, type Work } from "../graph/step.ts";
import { bytesOf, type LoadControl, uploadWeights, weightSpecs } from "../graph/weights.ts";
import { SNAPSHOTS_PER_STEP } from "./prefixes.ts";
import { Programs, type Shape } from "./programs.ts";
import { checkOptions, gibibytes, PAGE_SIZE, sizePools } from "./sizing.ts";
import type { EngineInfo, EngineOptions } from "./types.ts";

/** Tokens of one sequence, from position `from`. */
export interface Task {
  readonly id: number;
  readonly from: number;
  readonly tokens: readonly number[];
  readonly sample?: Draw | undefined;
  readonly snapshots?: Segment["snapshots"];
  /** It is no decode row, whatever its length. */
  readonly inPrompt?: boolean;
}

interface Parts {
  readonly programs: Programs;
  readonly pools: Pools;
  readonly costs: ReturnType<typeof Pools.costs>;
  readonly cached: boolean;
}

/** Left for the driver's context, the BLAS library's kernels, and captured graphs. */
const GPU_RESERVE_BYTES = 768 * 2 ** 20;

/** A step of this shape that touches only page 0 and slot 0. Nothing reads what it leaves there. */
function rehearsal(length: number): Work[] {
  const pages = Array.from({ length: Math.ceil(length / PAGE_SIZE) }, () => 0);
  return [{ length, position: 0, pages, writeSlot: 0, tokens: new Array(length).fill(0), sample: GREEDY }];
}

export class Runner {
  readonly info: EngineInfo;
  readonly policy: Policy;
  readonly device: Device;
  readonly ledger: KvLedger;
  /** Present if `prefixCache` was asked for, and there is room for it. */
  readonly cache: PrefixCache | undefined;
  readonly #programs: Programs;
  /** The copies since the last step. If one fails, so does the next step. */
  #copies: Promise<unknown> = Promise.resolve();

  private constructor(device: Device, parts: Parts, info: EngineInfo, policy: Policy) {
    this.device = device;
    this.#programs = parts.programs;
    this.info = info;
    this.policy = policy;
    this.ledger = new KvLedger({ pages: info.kvTokens / PAGE_SIZE, pageSize: PAGE_SIZE, slots: info.maxSequences });
    const { pools, costs } = parts;
    const copier = {
      copyPage: (from: number, to: number): void => this.#note(pools.copyPage(from, to)),
      copyState: (from: number, to: number): void => this.#note(pools.copyState(from, to)),
    };
    // A snapshot is worth a trip to the host if it is smaller than the pages that it makes usable.
    const snapshots = { device: info.snapshots, host: info.hostSnapshots, spillTokens: costs.slot / costs.token };
    if (parts.cached) this.cache = new PrefixCache(this.ledger, copier, costs.slot ? snapshots : undefined);
  }

  #note(copy: Promise<void>): void {
    this.#copies = Promise.all([this.#copies, copy]).then(() => {});
    this.#copies.catch(() => {});
  }

  static async open(description: ModelDescription, options: EngineOptions & LoadControl): Promise<Runner> {
    checkOptions(options);
    const given = Object.entries(options.planner ?? {}).filter(([, value]) => value !== undefined);
    const policy = resolvePolicy({ ...policyFromEnvironment(process.env), ...Object.fromEntries(given) });
    const { threads, products, fusion } = options;
    const device = await openDevice({ device: options.device, threads, products, kernels: fusion });
    try {
      return await Runner.#load(device, description, options, policy);
    } catch (error) {
      await device.close();
      throw error;
    }
  }

  static async #load(
    device: Device,
    description: ModelDescription,
    options: EngineOptions & LoadControl,
    policy: Policy,
  ): Promise<Runner> {
    const { config } = description;
    const { kvType = "F16", fusion = true, deltaKernel } = options;
    const onHost = ["cpu", "emulator"].includes(device.info.backend);
    const freeBytes = async (): Promise<number> => (onHost ? process.availableMemory() : (await device.memory()).free);
    const budget = Math.min(options.memory ?? Number.POSITIVE_INFINITY, await freeBytes());
    const specs = weightSpecs(device, description);
    if (bytesOf(specs) > budget) {
      throw new ModelError(
        `the weights need ${gibibytes(bytesOf(specs))}, but ${device.info.name} has ${gibibytes(budget)} to use`,
      );
    }
    const weights = await uploadWeights(device, description, specs, options);

    const { headSize, heads, kvHeads } = config.attention;
    const shapes = { attention: { headSize, group: heads / kvHeads, kvType }, deltaHeadSize: config.delta?.headSize };
    const spelled = !fusion || !hasKernels(device, shapes);
    const memory = layerMemory(config, kvType);
    const assemble = async (size: PoolSize, sequences: number, promptRows: number, context: number) => {
      const pools = await Pools.allocate(device, memory, size);
      const store = await device.allocate({ board: { type: "F32", shape: [1, size.slots + 1] } });
      await store.tensors.board.write(new Float32Array(size.slots + 1));
      const stage = { device, config, layers: [...config.layers.keys()], weights, pools, deltaKernel };
      const prompts =
        Math.min(sequences, policy.maxConcurrentPrefills) + (options.prefixCache ? SNAPSHOTS_PER_STEP : 0);
      const limits = { sequences, promptRows, prompts, pages: Math.ceil(Math.max(context, promptRows) / PAGE_SIZE) };
      return { programs: new Programs(stage, store.tensors.board, limits, spelled), pools, store };
    };

    // ggml aborts if its scratch memory runs out, so the largest shape takes what it needs before the pools do.
    const usefulSequences = onHost ? 16 : 64;
    const promptRows = Math.min(maxPromptTokens(policy), options.kvTokens ?? Number.POSITIVE_INFINITY) + PAGE_SIZE - 1;
    const size = { pages: 1, pageSize: PAGE_SIZE, slots: 1 };
    const trial = await assemble(
      size,
      options.maxSequences ?? usefulSequences,
      promptRows,
      options.contextLength ?? config.contextLength,
    );
    const largest = trial.programs.buckets.at(-1);
    if (largest) await trial.programs.of(largest).run(rehearsal(2));
    await trial.programs.dispose();
    for (const store of [trial.pools, trial.store]) await store[Symbol.asyncDispose]();

    const left = Math.min(budget - bytesOf(specs) - (await device.memory()).arena, await freeBytes());
    // Where shapes are not bucketed, intermediate results are not yet allocated, and the host has other users.
    const bytes = largest && !onHost ? left - GPU_RESERVE_BYTES : left * (onHost ? 0.5 : 0.75);
    const costs = Pools.costs(memory);
    const sizes = sizePools(options, {
      bytes,
      hostBytes: onHost ? 0 : process.availableMemory(),
      costs,
      trainedContext: config.contextLength,
      usefulSequences,
    });
    const { kvTokens, maxSequences, contextLength, snapshots, hostSnapshots } = sizes;
    const slots = { slots: maxSequences + snapshots, hostSlots: hostSnapshots };
    const { programs, pools } = await assemble(
      { pages: kvTokens / PAGE_SIZE, pageSize: PAGE_SIZE, ...slots },
      maxSequences,
      Math.min(maxPromptTokens(policy), kvTokens),
      contextLength,
    );
    for (const shape of programs.buckets.toReversed()) {
      options.signal?.throwIfAborted();
      await programs.of(shape).run(rehearsal(onHost ? shortest(shape) : longest(shape, kvTokens)));
    }
    const cached = Boolean(options.prefixCache) && (costs.slot === 0 || snapshots > 0);
    return new Runner(device, { programs, pools, costs, cached }, { device: device.info.name, ...sizes }, policy);
  }

  /** Reserves for the tasks, whole or not at all. */
  #pack(tasks: readonly Task[]): Work[] {
    if (!this.ledger.reserve(tasks.map(({ id, from, tokens }) => ({ id, tokens: from + tokens.length })))) {
      throw new RangeError("the step needs more pages or slots than are free");
    }
    return tasks.map(({ id, from, tokens, sample, snapshots }) => {
      const writeSlot = this.ledger.slotOf(id);
      const readSlot = from > 0 ? writeSlot : undefined;
      const pages = this.ledger.pagesOf(id);
      return { length: tokens.length, position: from, pages, readSlot, writeSlot, snapshots, tokens, sample };
    });
  }

  /** Queues one step. Steps run in the order of the calls, so the next may be queued at once. */
  async step(tasks: readonly Task[], { logits = false } = {}): Promise<StepResult> {
    const works = this.#pack(tasks);
    const copies = this.#copies;
    this.#copies = Promise.resolve();
    const [result] = await Promise.all([this.#programs.with(works, logits, (program) => program.run(works)), copies]);
    return result;
  }

  /** Runs one step an operation at a time. */
  async profile(tasks: readonly Task[]): Promise<OperationTime[]> {
    const works = this.#pack(tasks);
    return this.#programs.with(works, false, (program) => program.profile(works));
  }
}

function shortest(shape: Shape): number {
  return shape.kind === "decode" ? 1 : 2;
}

/** A full mixed step makes the BLAS library load its kernels. */
function longest(shape: Shape, kvTokens: number): number {
  return shape.kind === "decode" ? 1 : Math.min(shape.rows, kvTokens);
}
