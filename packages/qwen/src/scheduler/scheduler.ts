// Who runs next. This file says which sequences can run and when a step is due; the planner shares the step out.
import { inTurn, type Plan, type Sequence as PlannedSequence, plan, type Run } from "@luce/planner";
import type { Segment } from "../runtime/segment.ts";
import type { Archive } from "./archive/archive.ts";
import type { Drafts } from "./draft-state.ts";
import type { EmbeddingProducer } from "./embedding-producer.ts";
import type { Faults } from "./faults.ts";
import type { KvManager } from "./kv-manager.ts";
import type { Meter } from "./meter.ts";
import type { Pacer } from "./pacer.ts";
import type { Pipeline } from "./pipeline.ts";
import { type Leader, Prefixes, type PrefixMatch } from "./prefixes.ts";
import { Restorer } from "./restorer.ts";
import type { Sequence } from "./sequence.ts";
import { Shortlist } from "./shortlist.ts";

export interface Step {
  readonly segments: readonly Segment[];
  /** For each segment, its sequence and the drafts that it checks. */
  readonly sequences: readonly Sequence[];
  readonly drafts: readonly (Drafts | undefined)[];
  /** Masks of it are still to come. Its layers can be queued, and `finishDraws` must precede its sampling. */
  readonly awaitsMasks: boolean;
  readonly preempted: readonly number[];
  readonly freePages: number;
  /** Call it once the step is queued, unless it awaits masks. */
  readonly onQueued: (() => void) | undefined;
}

export interface SchedulerOptions {
  /** The most rows of a step that can reach the LM head. */
  readonly maxSampledRows: number;
  /** Whether a decode step's layers may run while its masks are being made. */
  readonly overlapMasks: boolean;
  readonly archive: Archive | undefined;
  readonly pacer: Pacer | undefined;
  /** Is called when a sequence can run again for a reason that no step gave. */
  onRunnable(): void;
  readonly producer: EmbeddingProducer;
}

/**
 * A lone sequence in the first slice of its prompt may be the first of a burst. A second slice queued now could pass
 * the point where the others' prompts differ from it, and leave no snapshot there.
 */
function mayLeadBurst(live: readonly Sequence[]): boolean {
  return live.length === 1 && live.every(({ steps, computed, promptLength }) => steps === 1 && computed < promptLength);
}

function isComing({ sequence, position }: Leader): boolean {
  return !sequence.ended && !sequence.output.paused && sequence.computed < position;
}

function countDecoding(sequences: readonly Sequence[]): number {
  return sequences.filter(({ decoding }) => decoding).length;
}

export class Scheduler {
  readonly #prefixes: Prefixes | undefined;
  readonly #restorer: Restorer | undefined;
  readonly #kv: KvManager;
  readonly #pipeline: Pipeline;
  readonly #faults: Faults;
  readonly #meter: Meter;
  readonly #options: SchedulerOptions;
  /** A step's sampling is still to be queued, and no other step may come before that. */
  #samplingDue = false;
  /** Oldest first, but for those that `#endTurn` moves. */
  readonly #live = new Map<number, Sequence>();
  /** Waiting sequences that start only once an older one has computed their common prefix. */
  readonly #leaders = new WeakMap<Sequence, Leader | undefined>();

  constructor(kv: KvManager, pipeline: Pipeline, faults: Faults, meter: Meter, options: SchedulerOptions) {
    this.#prefixes = kv.cache && new Prefixes(kv.cache, options.archive);
    this.#restorer = kv.cache && options.archive && new Restorer(options.archive, kv.ledger, options.onRunnable);
    this.#kv = kv;
    this.#pipeline = pipeline;
    this.#faults = faults;
    this.#meter = meter;
    this.#options = options;
  }

  get live(): Sequence[] {
    return [...this.#live.values()];
  }

  add(sequence: Sequence): void {
    if (this.#live.size === 0) this.#faults.relax();
    this.#live.set(sequence.id, sequence);
    this.#prefixes?.add(sequence);
  }

  /** Its next mask depends on a token that a step in flight is sampling, and can be made during its next step. */
  #overlapsMask({ pending, decoding, grammar }: Sequence): boolean {
    return this.#options.overlapMasks && pending > 0 && decoding && !grammar.slow;
  }

  /** Its next row can't be planned until the host has the result of a step or of a drafter. */
  #needsHost(sequence: Sequence): boolean {
    const { ended, pending, awaitsMask, drafts } = sequence;
    const needsMask = awaitsMask && !this.#overlapsMask(sequence);
    return !ended && (drafts.awaited || (pending > 0 && (needsMask || drafts.checking !== undefined)));
  }

  /** Whether to plan another step while these many are in flight. */
  wantsStep(inFlight: number): boolean {
    if (this.#samplingDue) return false;
    if (inFlight === 0) return true;
    const { live } = this;
    // On one device, planning ahead would leave a sequence that needs the host out of every second step.
    if (this.#pipeline.stages === 1 && (live.some((sequence) => this.#needsHost(sequence)) || mayLeadBurst(live)))
      return false;
    return inFlight < this.#pipeline.depth(live.length, countDecoding(live));
  }

  /** The length up to which a sequence can be computed now. The planner calls it `known`. */
  #runnableLength(sequence: Sequence): number {
    const { computed, pending } = sequence;
    if (this.#leaders.get(sequence)) return 0;
    // A pending token can be read on the device only by the stage that sampled it, and only from a slot still held.
    const awaitsToken = pending > 0 && (this.#pipeline.stages > 1 || computed === 0);
    const awaitsMask = sequence.awaitsMask && !this.#overlapsMask(sequence);
    const waits = awaitsToken || awaitsMask || this.#needsHost(sequence) || sequence.output.paused;
    return waits || sequence.restoring ? computed : sequence.length;
  }

  /** Whether a waiting sequence has the embeddings of all rows that neither the cache nor the archive has. */
  #hasEmbeddings(sequence: Sequence, cached: number): boolean {
    if (!sequence.prompt.firstMissing(cached)) return true;
    return this.#options.producer.isReady(sequence, this.#restorer?.offer(sequence, cached) ?? cached);
  }

  /** The sequences as the planner sees them, in its order. */
  #survey(shortlist: Shortlist, freeSlots: number): PlannedSequence[] {
    const mayLead = (sequence: Sequence): boolean => shortlist.mayLead(sequence);
    return inTurn(this.live).map((sequence) => {
      const { id, group, promptLength, computed } = sequence;
      const followed = this.#leaders.get(sequence);
      if (followed && isComing(followed) && mayLead(followed.sequence)) shortlist.addFollower(sequence);
      else this.#leaders.delete(sequence);
      const planned = { id, group, promptLength, computed, known: this.#runnableLength(sequence) };
      if (!this.#prefixes && !sequence.prompt.hasDeferred) return planned;
      if (computed > 0) return { ...planned, sharedPages: this.#kv.ledger.sharedPages(id) };
      if (planned.known === 0) return planned;
      // With no token known, a sequence can't be admitted without its look-up. With no slot free, none can anyway.
      if (!shortlist.hasPlaceFor(sequence)) return freeSlots > 0 ? { ...planned, known: 0 } : planned;
      // Cached rows have no logits, so a prompt that is to be scored is computed whole.
      const found: Partial<PrefixMatch> = sequence.scoring ? {} : (this.#prefixes?.lookUp(sequence, mayLead) ?? {});
      const { leader, ...match } = found;
      this.#leaders.set(sequence, leader);
      if (!leader && !this.#hasEmbeddings(sequence, match.cached ?? 0)) return { ...planned, known: 0 };
      if (leader) shortlist.addFollower(sequence);
      else shortlist.add(sequence, match.sharedPages);
      return leader ? { ...planned, known: 0 } : { ...planned, ...match };
    });
  }

  /** Leaves the decode rows past one group of the pipeline for the next step. */
  #oneGroup(runs: readonly Run[]): readonly Run[] {
    let room = this.#pipeline.groupSize(countDecoding(this.live));
    return runs.filter(({ id }) => !this.#live.get(id)!.decoding || room-- > 0);
  }

  /** Every row of a prompt that is being scored reaches the LM head, so its slices get the rows that others leave. */
  #withinLmHead(runs: readonly Run[]): Run[] {
    const drafted = runs.reduce((sum, { id }) => sum + (this.#live.get(id)!.drafts.proposed?.tokens.length ?? 0), 0);
    let spare = this.#options.maxSampledRows - runs.length - drafted;
    return runs.map((run) => {
      if (!this.#live.get(run.id)!.scoring) return run;
      const count = Math.min(run.count, 1 + spare);
      spare -= count - 1;
      return { ...run, count };
    });
  }

  /** If any sequence that could run got nothing, the paused ones give up their pages and slots before all others. */
  #pausedToPreempt(surveyed: readonly PlannedSequence[], { runs }: Plan): number[] {
    const paused = this.live.filter(({ output, computed }) => output.paused && computed > 0).map(({ id }) => id);
    return paused.length > 0 && surveyed.filter(({ known, computed }) => known > computed).length > runs.length
      ? paused
      : [];
  }

  /** Gives nothing if nothing can happen until a step ends or a request comes. */
  nextStep(): Step | undefined {
    this.#releaseUnused();
    this.#finishRestoring();
    const { ledger, running } = this.#kv;
    const { pageSize, freePages, pagesPerSlot } = ledger;
    const { policy, maxRunning } = this.#faults;
    const freeSlots = Math.max(0, Math.min(ledger.freeSlots, maxRunning - running));
    const pool = { pageSize, freePages, freeSlots, pagesPerSlot };
    const shortlist = new Shortlist(this.live, pool, policy.maxConcurrentPrefills);
    const surveyed = this.#survey(shortlist, freeSlots);
    const { promptTokensPerMs } = this.#meter;
    const usual = plan(
      { ...pool, sequences: surveyed, promptTokensPerMs },
      this.#options.pacer?.limit(policy) ?? policy,
    );
    const paused = this.#pausedToPreempt(surveyed, usual);
    const planned = paused.length > 0 ? { runs: [], preempt: paused } : usual;
    const due = this.#withinLmHead(this.#oneGroup(planned.runs));
    if (due.length + planned.preempt.length === 0) return undefined;
    const chosen = due.map(({ id }) => this.#live.get(id)!);
    const awaitsMasks = chosen.some(({ awaitsMask }) => awaitsMask);
    // Only plain decode rows can run in two parts, so any other step is planned once the masks are there.
    if (awaitsMasks && !chosen.every(({ decoding, drafts }) => decoding && !drafts.proposed)) return undefined;

    this.#samplingDue = awaitsMasks;
    for (const id of planned.preempt) this.#preempt(this.#live.get(id)!);
    const runs = this.#admit(due);
    const sequences = runs.map(({ id }) => this.#live.get(id)!);
    const drafts = sequences.map((sequence) => sequence.drafts.proposed);
    const segments = runs.map(({ from, count }, index) => {
      const sequence = sequences[index]!;
      if (sequence.cachedTokens === undefined) this.#meter.admit(sequence.promptLength, from);
      sequence.cachedTokens ??= from;
      return sequence.schedule(from, count);
    });
    this.#kv.reserve(segments);
    const { marked = segments, onQueued } = this.#prefixes?.withSnapshots(segments, sequences) ?? {};
    return {
      segments: this.#kv.place(marked),
      onQueued,
      sequences,
      drafts,
      awaitsMasks,
      preempted: planned.preempt,
      freePages,
    };
  }

  /** Gives starting sequences what is cached of them. The runs of those that the archive has more of are left out. */
  #admit(runs: readonly Run[]): Run[] {
    const starting = runs.filter(({ id }) => this.#live.get(id)!.computed === 0);
    this.#prefixes?.resume(starting.filter(({ from }) => from > 0).map(({ id }) => this.#live.get(id)!));
    const held = starting.filter(({ id, from }) => {
      const sequence = this.#live.get(id)!;
      this.#restorer?.tryStart(sequence, from);
      if (sequence.restoring) return true;
      if (!sequence.prompt.firstMissing(from)) return false;
      // It counted on the archive for an image's rows, in vain, so it waits for their embeddings after all.
      this.#kv.ledger.release(id);
      this.#options.onRunnable();
      return true;
    });
    return runs.filter((run) => !held.includes(run));
  }

  /** What was read back whole is cached on the device too. Anything less is given up, and computed. */
  #finishRestoring(): void {
    for (const sequence of this.#live.values()) {
      const whole = sequence.restoring?.whole;
      if (whole === undefined) continue;
      sequence.restoring = undefined;
      if (whole) this.#prefixes!.store(sequence, sequence.computedKeys!);
      else this.#preempt(sequence);
    }
  }

  #preempt(sequence: Sequence): void {
    this.#kv.ledger.release(sequence.id);
    sequence.preempt();
    this.#meter.totals.preemptions++;
  }

  /**
   * Gives a step that awaited masks with its final draws. Call it once the steps before it are committed. A sequence
   * whose mask is still missing gets no token, and since its state has moved on, it is preempted.
   */
  finishDraws(step: Step): Step {
    this.#samplingDue = false;
    const segments = step.segments.map((segment, index): Segment => {
      const sequence = step.sequences[index]!;
      if (sequence.ended) return segment;
      const draw = sequence.lateDraw();
      if (draw) return { ...segment, draws: [draw] };
      sequence.grammar.slow = true;
      sequence.pending--;
      this.#preempt(sequence);
      return { ...segment, draws: [] };
    });
    return { ...step, segments };
  }

  /**
   * After a failed step, no state can be trusted: the steps behind it went on from its pages and its snapshots, for
   * other sequences too. So all start over from their tokens.
   */
  restartAll(): void {
    this.#samplingDue = false;
    for (const sequence of this.#live.values()) {
      this.#kv.ledger.release(sequence.id);
      this.#leaders.delete(sequence);
      sequence.restart();
    }
    this.#kv.cache?.clear();
  }

  /**
   * Frees what ended sequences hold, and the pages of rejected drafts, which the planner doesn't know of. Steps in
   * flight may still write there, but whoever gets that memory next runs after them.
   */
  #releaseUnused(): void {
    const { ledger } = this.#kv;
    for (const sequence of this.#live.values()) {
      const { id, ended, computed, drafts } = sequence;
      if (!ended) {
        if (computed > 0) ledger.trim(id, computed + drafts.rowsAhead);
        continue;
      }
      this.#prefixes?.remove(sequence);
      this.#live.delete(id);
      ledger.release(id);
      this.#endTurn(sequence);
    }
  }

  /** The group of an ended sequence has had a turn, so its waiting sequences go behind everyone else. */
  #endTurn({ group }: Sequence): void {
    for (const sequence of this.live) {
      if (sequence.group !== group || sequence.computed > 0 || sequence.ended) continue;
      this.#live.delete(sequence.id);
      this.#live.set(sequence.id, sequence);
    }
  }
}
