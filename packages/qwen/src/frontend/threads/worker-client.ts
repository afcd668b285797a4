// Calls a function on a worker thread. `serveCalls` is the worker's side.
import { once } from "node:events";
import { createRequire } from "node:module";
import { parentPort, Worker } from "node:worker_threads";
import { RequestError } from "../../errors.ts";

const MAX_HEAP_MIB = 2048;

/** Errors lose their class between threads, so a `RequestError` crosses as its fields. */
type Reply<Result> = { result: Result } | { field: string; message: string };

export class WorkerClient<Input, Result> {
  readonly #entry: string;
  readonly #workerData: unknown;
  readonly #timeoutMs: number;
  /** Started by the first call, and again after a call that killed it. */
  #worker: Worker | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  /** `entry` is one of the package's `imports`. */
  constructor(entry: string, workerData: unknown, timeoutMs: number) {
    this.#entry = entry;
    this.#workerData = workerData;
    this.#timeoutMs = timeoutMs;
  }

  /** Calls run one at a time, so that a call which hangs or crashes the thread fails no other. */
  call(input: Input, signal?: AbortSignal): Promise<Result> {
    const result = this.#queue.then(async () => {
      signal?.throwIfAborted();
      const reply = await this.#send(input);
      if ("result" in reply) return reply.result;
      throw new RequestError(reply.field, reply.message);
    });
    this.#queue = result.catch(() => {});
    return result;
  }

  async #send(input: Input): Promise<Reply<Result>> {
    this.#worker ??= new Worker(createRequire(import.meta.url).resolve(this.#entry), {
      workerData: this.#workerData,
      execArgv: [],
      resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MIB },
    });
    const worker = this.#worker;
    const timeout = new AbortController();
    // An idle worker lets the process exit. This timer keeps it alive during a call.
    const timer = setTimeout(() => timeout.abort(), this.#timeoutMs);
    try {
      worker.postMessage(input);
      return (await once(worker, "message", timeout))[0];
    } catch (error) {
      this.#terminate();
      throw timeout.signal.aborted ? new Error(`it took over ${this.#timeoutMs / 1000} s`) : error;
    } finally {
      clearTimeout(timer);
      worker.unref();
    }
  }

  #terminate(): void {
    void this.#worker?.on("error", () => {}).terminate();
    this.#worker = undefined;
  }

  /** Ends the thread after the calls that are queued. */
  close(): void {
    void this.#queue.then(() => this.#terminate());
  }
}

/** Any error but a `RequestError` ends the thread. */
export function serveCalls<Input>(handle: (input: Input) => unknown): void {
  parentPort!.on("message", async (input: Input) => {
    try {
      parentPort!.postMessage({ result: await handle(input) });
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      parentPort!.postMessage({ field: error.field, message: error.message });
    }
  });
}
