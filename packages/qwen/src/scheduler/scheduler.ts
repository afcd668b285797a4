// The requests in the engine, and which of their tokens the next step takes.
import { plan } from "@luce/planner";
import type { Runner, Task } from "../runtime/runner.ts";
import type { Faults } from "./faults.ts";
import type { Meter } from "./meter.ts";
import type { Pipeline } from "./pipeline.ts";
import { Prefixes } from "./prefixes.ts";
import type { Generation } from "./sequence.ts";

export interface Step {
  readonly tasks: readonly Task[];
  /** One for each task. */
  readonly generations: readonly Generation[];
  readonly preempted: readonly number[];
  readonly freePages: number;
}

export class Roster {
  readonly prefixes: Prefixes | undefined;
  readonly #runner: Runner;
  readonly #pipeline: Pipeline;
  readonly #faults: Faults;
  readonly #meter: Meter;
  /** Oldest first. */
  readonly #live = new Map<number, Generation>();

  constructor(runner: Runner, pipeline: Pipeline, faults: Faults, meter: Meter) {
    this.prefixes = runner.cache && new Prefixes(runner.cache, runner.ledger);
    this.#runner = runner;
    this.#pipeline = pipeline;
    this.#faults = faults;
    this.#meter = meter;
  }

  get live(): Generation[] {
    return [...this.#live.values()];
  }

  get running(): number {
    return this.#runner.ledger.slots - this.#runner.ledger.freeSlots;
  }

  get waiting(): number {
    return this.#live.size - this.running;
  }

  add(generation: Generation): void {
    if (this.#live.size === 0) this.#faults.relax();
    this.#live.set(generation.id, generation);
    this.prefixes?.arrive(generation);
  }

  /** Gives nothing if nothing can happen until a step ends or a request comes. */
  nextStep(): Step | undefined {
    this.#dismissEnded();
    const { ledger } = this.#runner;
    const { pageSize, freePages } = ledger;
    const { policy, sequences: mostRunning } = this.#faults;
    const freeSlots = Math.max(0, Math.min(ledger.freeSlots, mostRunning - this.running));
    const sequences = this.live;
    this.prefixes?.survey(sequences, Math.min(freeSlots, policy.maxConcurrentPrefills));
    const { promptTokensPerMs } = this.#meter;
    const { runs: planned, preempt } = plan({ sequences, pageSize, freePages, freeSlots, promptTokensPerMs }, policy);
    const runs = this.#pipeline.oneGroup(planned, this.#live);
    if (runs.length + preempt.length === 0) return undefined;

    for (const id of preempt) {
      ledger.release(id);
      this.#live.get(id)!.preempt();
      this.#meter.totals.preemptions++;
    }
    const generations = runs.map(({ id }) => this.#live.get(id)!);
    this.#start(generations.filter(({ computed }) => computed === 0));
    const tasks = runs.map((run, index) => generations[index]!.take(run));
    return { tasks, generations, preempted: preempt, freePages };
  }

  /**
   * After a failed step, no state can be trusted: the steps behind it went on from its pages and its snapshots, for
   * other requests too. So all start over from their tokens.
   */
  rewind(): void {
    for (const generation of this.#live.values()) {
      this.#runner.ledger.release(generation.id);
      generation.rewind();
    }
    this.#runner.cache?.clear();
  }

  /** Queued steps may still write to what is released here, but whoever gets it next runs after them. */
  #dismissEnded(): void {
    for (const generation of this.#live.values()) {
      if (!generation.ended) continue;
      this.prefixes?.leave(generation);
      this.#live.delete(generation.id);
      this.#runner.ledger.release(generation.id);
    }
  }

  #start(starting: readonly Generation[]): void {
    this.prefixes?.resume(starting.filter(({ cached }) => cached > 0));
    for (const generation of starting.filter(({ cachedTokens }) => cachedTokens === undefined)) {
      generation.cachedTokens = generation.cached;
      this.#meter.admit(generation.promptLength, generation.cached);
    }
  }
}
