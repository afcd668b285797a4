// Plan, queue, commit: the loop that shares steps among requests.
import { Sampler } from "@luce/ggml";
import { plan } from "@luce/planner";
import { ModelError } from "../errors.ts";
import { Generation } from "./generation.ts";
import type { Runner, Task } from "./runner.ts";
import type { Trace } from "./trace.ts";
import type { EngineInfo, SampledToken, TokenEngine, TokenRequest } from "./types.ts";

/**
 * One step runs while the next waits on the device. No more than two: a request then has at most one token pending
 * when a step is planned, and that one is the last sampled for its slot.
 */
const STEPS_IN_FLIGHT = 2;

export class Loop implements TokenEngine {
  readonly info: EngineInfo;
  readonly #runner: Runner;
  readonly #trace: Trace | undefined;
  /** Oldest first. */
  readonly #live = new Map<number, Generation>();
  readonly #steps = new Set<Promise<void>>();
  #lastId = 0;
  #lastStepEnd = 0;
  #promptTokensPerMs: number | undefined;
  #closed?: ModelError;

  constructor(runner: Runner, trace: Trace | undefined) {
    this.info = runner.info;
    this.#runner = runner;
    this.#trace = trace;
  }

  async *generate(request: TokenRequest): AsyncGenerator<SampledToken, void> {
    if (this.#closed) throw this.#closed;
    const { signal } = request;
    signal?.throwIfAborted();
    const generation = new Generation(++this.#lastId, request);
    const cancel = (): void => generation.fail(signal?.reason);
    signal?.addEventListener("abort", cancel);
    this.#live.set(generation.id, generation);
    // Calls made in the same turn of the event loop share their first step.
    setImmediate(() => this.#advance());
    try {
      yield* generation.read();
    } finally {
      signal?.removeEventListener("abort", cancel);
      cancel();
    }
  }

  #advance(): void {
    while (this.#steps.size < STEPS_IN_FLIGHT) {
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
    const { ledger, policy, device } = this.#runner;
    using _range = device.range("plan");
    const start = performance.now();
    // Queued steps may still write to what is released here, but whoever gets it next runs after them.
    for (const { id, ended } of this.#live.values()) {
      if (!ended) continue;
      this.#live.delete(id);
      ledger.release(id);
    }
    const { pageSize, freePages, freeSlots } = ledger;
    const sequences = [...this.#live.values()];
    const promptTokensPerMs = this.#promptTokensPerMs;
    const { runs, preempt } = plan({ sequences, pageSize, freePages, freeSlots, promptTokensPerMs }, policy);
    if (runs.length + preempt.length === 0) return undefined;
    for (const id of preempt) {
      ledger.release(id);
      this.#live.get(id)!.computed = 0;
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
    using _range = this.#runner.device.range(name);
    const queued = performance.now();
    try {
      const { choices, rows } = await this.#runner.step(tasks);
      const span = { start: Math.max(queued, this.#lastStepEnd), end: performance.now() };
      this.#lastStepEnd = span.end;
      if (promptTokens > 0) this.#noteSpeed(promptTokens / Math.max(span.end - span.start, 0.01));
      this.#trace?.step(name, span, tasks);
      tasks.forEach(({ sample }, index) => {
        if (sample) generations[index]!.accept(Sampler.read(choices, rows[index]!, sample.alternatives));
      });
    } catch (error) {
      for (const generation of generations) generation.fail(error);
    }
  }

  #noteSpeed(tokensPerMs: number): void {
    this.#promptTokensPerMs = (3 * (this.#promptTokensPerMs ?? tokensPerMs) + tokensPerMs) / 4;
  }

  async close(): Promise<void> {
    this.#closed = new ModelError("the model was closed");
    for (const generation of this.#live.values()) generation.fail(this.#closed);
    await Promise.all(this.#steps);
    await this.#runner.device.close();
    await this.#trace?.close();
  }
}
