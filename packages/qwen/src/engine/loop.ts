// Plan, queue, commit: the loop that shares steps among requests.
import { setTimeout as sleep } from "node:timers/promises";
import { Sampler } from "@luce/ggml";
import { plan } from "@luce/planner";
import { ModelError } from "../errors.ts";
import type { StepResult } from "../graph/step.ts";
import type { Speculator } from "../speculation/speculator.ts";
import { ExpertUpkeep } from "./expert-upkeep.ts";
import { Generation } from "./generation.ts";
import { Meter } from "./meter.ts";
import { Pipeline } from "./pipeline.ts";
import { Prefixes } from "./prefixes.ts";
import type { Runner, Task } from "./runner.ts";
import type { Trace } from "./trace.ts";
import type { Activity, EngineInfo, SampledToken, TokenEngine, TokenRequest } from "./types.ts";

/** How long the next step waits for the masks of guided requests. A slower one joins a later step. */
const GUIDE_PATIENCE_MS = 3;

export interface LoopOptions {
  readonly trace?: Trace | undefined;
  readonly pipeline?: boolean;
  readonly speculator?: Speculator | undefined;
}

export class Loop implements TokenEngine {
  readonly info: EngineInfo;
  readonly #runner: Runner;
  readonly #trace: Trace | undefined;
  readonly #prefixes: Prefixes | undefined;
  readonly #pipeline: Pipeline;
  readonly #speculator: Speculator | undefined;
  readonly #experts: ExpertUpkeep | undefined;
  readonly #meter = new Meter();
  /** Oldest first. */
  readonly #live = new Map<number, Generation>();
  readonly #steps = new Set<Promise<void>>();
  #lastId = 0;
  #lastStepEnd = 0;
  #promptTokensPerMs: number | undefined;
  #closed?: ModelError;

  constructor(runner: Runner, { trace, pipeline = true, speculator }: LoopOptions = {}) {
    this.#pipeline = new Pipeline(runner.stages, pipeline);
    this.#speculator = speculator;
    this.#experts = ExpertUpkeep.of(runner);
    this.info = runner.info;
    this.#runner = runner;
    this.#trace = trace;
    this.#prefixes = runner.cache && new Prefixes(runner.cache, runner.ledger);
  }

  async *generate(request: TokenRequest): AsyncGenerator<SampledToken, void> {
    if (this.#closed) throw this.#closed;
    const { signal } = request;
    signal?.throwIfAborted();
    const generation = new Generation(++this.#lastId, request, this.#runner.relaysTokens);
    const cancel = (): void => {
      generation.fail(signal?.reason);
      setImmediate(() => this.#advance());
    };
    signal?.addEventListener("abort", cancel);
    this.#live.set(generation.id, generation);
    this.#prefixes?.arrive(generation);
    // Calls made in the same turn of the event loop share their first step.
    setImmediate(() => this.#advance());
    try {
      yield* generation.read();
    } finally {
      signal?.removeEventListener("abort", cancel);
      cancel();
    }
  }

  activity(): Activity {
    const { ledger, cache } = this.#runner;
    const running = ledger.slots - ledger.freeSlots;
    return {
      running,
      waiting: this.#live.size - running,
      heldTokens: this.info.kvTokens - ledger.freePages * ledger.pageSize,
      cache: cache?.size ?? { entries: 0, onHost: 0 },
      ...this.#meter.read(),
      ...(this.#experts && { experts: this.#experts.totals }),
    };
  }

  #advance(): void {
    while (!this.#closed && this.#pipeline.takesAnother(this.#steps.size, [...this.#live.values()])) {
      const tasks = this.#plan();
      if (!tasks) return;
      if (tasks.length === 0) continue;
      const step = this.#run(tasks).then(() => {
        this.#steps.delete(step);
        this.#advance();
      });
      this.#steps.add(step);
    }
  }

  /** Gives nothing if nothing can happen until a step ends or a request comes. */
  #plan(): Task[] | undefined {
    const { ledger, policy } = this.#runner;
    using _range = this.#runner.range("plan");
    const start = performance.now();
    // Queued steps may still write to what is released here, but whoever gets it next runs after them.
    for (const generation of this.#live.values()) {
      if (!generation.ended) continue;
      this.#prefixes?.leave(generation);
      this.#live.delete(generation.id);
      ledger.release(generation.id);
    }
    const { pageSize, freePages, freeSlots } = ledger;
    const sequences = [...this.#live.values()];
    this.#prefixes?.survey(sequences, Math.min(freeSlots, policy.maxConcurrentPrefills));
    const promptTokensPerMs = this.#promptTokensPerMs;
    const { runs: planned, preempt } = plan({ sequences, pageSize, freePages, freeSlots, promptTokensPerMs }, policy);
    const runs = this.#pipeline.oneGroup(planned, this.#live);
    if (runs.length + preempt.length === 0) return undefined;
    for (const id of preempt) {
      ledger.release(id);
      this.#live.get(id)!.preempt();
    }
    const starting = runs.map(({ id }) => this.#live.get(id)!).filter(({ computed }) => computed === 0);
    this.#prefixes?.resume(starting.filter(({ cached }) => cached > 0));
    for (const generation of starting.filter(({ cachedTokens }) => cachedTokens === undefined)) {
      generation.cachedTokens = generation.cached;
      this.#meter.admit(generation.cached);
    }
    const tasks = runs.map((run) => this.#live.get(run.id)!.take(run));
    this.#trace?.plan({ start, end: performance.now() }, preempt, freePages);
    return tasks;
  }

  /** A step that fails ends its own requests, and no others. */
  async #run(tasks: readonly Task[]): Promise<void> {
    const generations = tasks.map(({ id }) => this.#live.get(id)!);
    const promptTokens = tasks.reduce((sum, { tokens }) => sum + (tokens.length > 1 ? tokens.length : 0), 0);
    const name = promptTokens > 0 ? "prefill" : "decode";
    using _range = this.#runner.range(name);
    const queued = performance.now();
    const queue = (marked: readonly Task[]): Promise<StepResult> => this.#runner.step(marked);
    try {
      const result = await (this.#prefixes?.withSnapshots(tasks, generations, queue) ?? queue(tasks));
      if (tasks.some(({ drafts }) => drafts)) await this.#speculator!.drafted;
      const span = { start: Math.max(queued, this.#lastStepEnd), end: performance.now() };
      this.#lastStepEnd = span.end;
      if (promptTokens > 0) this.#noteSpeed(promptTokens / Math.max(span.end - span.start, 0.01));
      this.#trace?.step(name, span, tasks);
      this.#meter.step(span, tasks);
      this.#experts?.afterStep(tasks);
      const guided = tasks.flatMap((task, index) => this.#commit(generations[index]!, task, result, index) ?? []);
      if (guided.length > 0) await this.#hearGuides(guided);
      await this.#speculator?.propose(generations, [...this.#live.values()]);
    } catch (error) {
      for (const generation of generations) generation.spoil(error);
      this.#prefixes?.forget();
    }
  }

  /** Hands a task's tokens to its request. If a guide has to see them, this gives a promise that it has. */
  #commit(generation: Generation, task: Task, { choices, rows }: StepResult, index: number): Promise<void> | undefined {
    const { sample, drafts } = task;
    if (!sample) return undefined;
    const { accepted, guided } = generation.accept(task, (offset) =>
      Sampler.read(choices, rows[index]! + offset, sample.alternatives),
    );
    if (drafts) {
      this.#meter.drafts(drafts.tokens.length, accepted);
      this.#speculator!.note(drafts.tokens, accepted);
    }
    return guided;
  }

  async #hearGuides(rules: readonly Promise<void>[]): Promise<void> {
    await Promise.race([Promise.all(rules), sleep(GUIDE_PATIENCE_MS)]);
    for (const rule of rules) void rule.then(() => setImmediate(() => this.#advance()));
  }

  #noteSpeed(tokensPerMs: number): void {
    this.#promptTokensPerMs = (3 * (this.#promptTokensPerMs ?? tokensPerMs) + tokensPerMs) / 4;
  }

  async close(): Promise<void> {
    this.#closed = new ModelError("the model was closed");
    for (const generation of this.#live.values()) generation.fail(this.#closed);
    await Promise.all(this.#steps);
    await this.#runner[Symbol.asyncDispose]();
    await this.#trace?.close();
  }
}
