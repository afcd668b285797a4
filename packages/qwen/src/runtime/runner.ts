// A model on its devices, with pools and programs: what runs steps for the loop and for the executor.
import type { JournalRows, OperationTime, Segment } from "@luce/ggml";
import { KvLedger, PrefixCache } from "@luce/kv";
import type { Pools } from "@luce/kv/attention";
import { type Policy, policyFromEnvironment, resolvePolicy } from "@luce/planner";
import type { Audit, EngineInfo, EngineOptions } from "../api.ts";
import type { ModelDescription } from "../models/description.ts";
import { type Assembly, assemble } from "./assemble.ts";
import { onHost } from "./needs.ts";
import { checkOptions, PAGE_SIZE } from "./sizing.ts";
import type { Stage } from "./stage.ts";
import type { Passed, Station } from "./station.ts";
import type { StepResult } from "./step.ts";
import type { LoadControl } from "./weights.ts";
import { type Draw, LAST_SAMPLED, placeOfDraft, type Work } from "./work.ts";

/** Guesses at the tokens after a decode row. */
export interface Drafts {
  /** Those of the draft head are `LAST_SAMPLED` until the host has seen them. */
  readonly tokens: readonly number[];
  /** The first of their rows in the journals. */
  readonly row: number;
}

/** Tokens of one sequence, from position `from`. */
export interface Task {
  readonly id: number;
  readonly from: number;
  readonly tokens: readonly number[];
  readonly sample?: Draw | undefined;
  /** Without `sample`: the token that follows. */
  readonly next?: number | undefined;
  readonly snapshots?: Segment["snapshots"];
  /** It is no decode row, whatever its length. */
  readonly inPrompt?: boolean;
  /** For a decode row: drafts to check, with a draw after each. */
  readonly drafts?: (Drafts & { readonly samples: readonly Draw[] }) | undefined;
  /** The drafts that the sequence's last step accepted. */
  readonly replay?: JournalRows | undefined;
}

export function promptTokensOf(tasks: readonly Task[]): number {
  return tasks.reduce((sum, { tokens }) => sum + (tokens.length > 1 ? tokens.length : 0), 0);
}

/** Asks the draft head for a token with each of `samples`, to follow the task's one token. */
export interface DraftTask extends Pick<Task, "id" | "from" | "replay"> {
  readonly token: number;
  /** The first of the drafts' rows in the journals. */
  readonly row: number;
  readonly samples: readonly Draw[];
}

export class Runner implements AsyncDisposable {
  readonly info: EngineInfo;
  readonly policy: Policy;
  readonly stages: readonly Stage[];
  readonly ledger: KvLedger;
  /** Present if `prefixCache` was asked for, and there is room for it. */
  readonly cache: PrefixCache | undefined;
  /** A step checks at most half as many drafts. */
  readonly journalRows: number;
  readonly #stations: readonly Station[];
  readonly #devices: AsyncDisposableStack;
  /** The copies since the last step. If one fails, so does the next step. */
  #copies: Promise<unknown> = Promise.resolve();

  private constructor(
    { stations, stages, sizes, costs, policy }: Assembly,
    options: EngineOptions,
    devices: AsyncDisposableStack,
  ) {
    const { journalRows, ...pools } = sizes;
    this.#stations = stations;
    this.#devices = devices;
    this.stages = stations.map(({ stage }) => stage);
    this.journalRows = journalRows;
    this.policy = policy;
    const drafts = journalRows ? (["look-up", "head"] as const).slice(0, this.stages.at(-1)!.hidden ? 2 : 1) : [];
    this.info = { device: stages.map(({ device }) => device).join(","), ...pools, stages, drafts };
    this.ledger = new KvLedger({ pages: sizes.kvTokens / PAGE_SIZE, pageSize: PAGE_SIZE, slots: sizes.maxSequences });
    const copier = {
      copyPage: (from: number, to: number): void => this.#copy((pools) => pools.copyPage(from, to)),
      copyState: (from: number, to: number): void => this.#copy((pools) => pools.copyState(from, to)),
    };
    // A snapshot is worth a trip to the host if it is smaller than the pages that it makes usable.
    const snapshots = { device: sizes.snapshots, host: sizes.hostSnapshots, spillTokens: costs.slot / costs.token };
    const cached = options.prefixCache && (costs.slot === 0 || sizes.snapshots > 0);
    if (cached) this.cache = new PrefixCache(this.ledger, copier, costs.slot ? snapshots : undefined);
  }

  static async open(description: ModelDescription, options: EngineOptions & LoadControl): Promise<Runner> {
    checkOptions(options);
    const given = Object.entries(options.planner ?? {}).filter(([, value]) => value !== undefined);
    const policy = resolvePolicy({ ...policyFromEnvironment(process.env), ...Object.fromEntries(given) });
    await using devices = new AsyncDisposableStack();
    const used = options.speculation ? description : { ...description, draftHead: undefined };
    return new Runner(await assemble(used, options, policy, devices), options, devices.move());
  }

  /** Whether a step can take `LAST_SAMPLED` for a token. */
  get relaysTokens(): boolean {
    return this.stages.length === 1;
  }

  /** A named range in the GPU's profiler. */
  range(name: string): Disposable {
    return this.stages.at(-1)!.device.range(name);
  }

  #copy(queue: (pools: Pools) => Promise<void>): void {
    const copies = this.#stations.map((station) => station.inTurn(undefined, () => queue(station.stage.pools)));
    this.#copies = Promise.all([this.#copies, ...copies]).then(() => {});
    this.#copies.catch(() => {});
  }

  /** Reserves for the tasks, whole or not at all. */
  #pack(tasks: readonly Task[]): Work[] {
    const rows = tasks.map(({ tokens, drafts }) => (drafts ? [...tokens, ...drafts.tokens] : tokens));
    if (!this.ledger.reserve(tasks.map(({ id, from }, index) => ({ id, tokens: from + rows[index]!.length })))) {
      throw new RangeError("the step needs more pages or slots than are free");
    }
    const recurrent = Boolean(this.stages[0]!.config.delta);
    return tasks.map(({ id, from, sample, next, snapshots, drafts, replay }, index): Work => {
      const tokens = rows[index]!;
      const writeSlot = this.ledger.slotOf(id);
      const place = {
        position: from,
        pages: this.ledger.pagesOf(id),
        readSlot: from > 0 ? writeSlot : undefined,
        writeSlot,
      };
      const drafted = { draftRow: drafts?.row, draftSamples: drafts?.samples, replay: recurrent ? replay : undefined };
      return { length: tokens.length, ...place, ...drafted, snapshots, tokens, sample, next };
    });
  }

  /** Queues one step. Steps run in the order of the calls, so the next may be queued at once. */
  async step(tasks: readonly Task[], { logits = false } = {}): Promise<StepResult> {
    const works = this.#pack(tasks);
    const copies = this.#copies;
    this.#copies = Promise.resolve();
    let passed: Promise<Passed> | undefined;
    for (const station of this.#stations) passed = station.run(works, { logits }, passed);
    return (await Promise.all([passed!, copies]))[0];
  }

  /**
   * Queues passes of the draft head, each on the token and hidden state that the last left on the device. A task is in
   * as many as it has samples. Its sequence has no step in flight, and its last one sampled `token`.
   */
  draft(tasks: readonly DraftTask[], { logits = false } = {}): Promise<StepResult[]> {
    const station = this.#stations.at(-1)!;
    const passes = Array.from({ length: Math.max(...tasks.map(({ samples }) => samples.length)) }, (_, pass) => {
      const going = tasks.filter(({ samples }) => pass < samples.length);
      const works = this.#pack(
        going.map(({ id, from, token, samples }) => ({
          id,
          from: from - 1 + pass,
          tokens: [pass ? LAST_SAMPLED : token],
          sample: samples[pass],
        })),
      );
      return works.map((work, index): Work => {
        const { row, replay } = going[index]!;
        const place = (journalRow: number): number => placeOfDraft(station.stage.pools.size.slots, journalRow);
        const start = replay ? place(replay.first + replay.count - 1) : work.writeSlot;
        return { ...work, pass: { from: pass ? place(row + pass - 1) : start, to: place(row + pass) } };
      });
    });
    return Promise.all(passes.map((works) => station.run(works, { logits, drafting: true })));
  }

  /** Moves experts between the host and the GPUs, as the steps so far have used them. */
  async adaptExperts(): Promise<void> {
    await Promise.all(this.stages.map(({ expertCache }) => expertCache?.adapt()));
  }

  /** Throws if a page, a slot or a snapshot has leaked or is owned twice. */
  async audit(): Promise<Audit> {
    (this.cache ?? this.ledger).audit();
    let deviceBytes = 0;
    for (const { device } of this.stages) {
      const { free, total, arena } = await device.memory();
      deviceBytes += onHost(device) ? arena : total - free;
    }
    return { deviceBytes };
  }

  /** Runs one step an operation at a time. */
  async profile(tasks: readonly Task[]): Promise<OperationTime[]> {
    const works = this.#pack(tasks);
    const times: OperationTime[] = [];
    for (const station of this.#stations) times.push(...(await station.profile(works)));
    return times;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#devices.disposeAsync();
  }
}
