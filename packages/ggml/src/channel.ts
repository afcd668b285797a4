import { DeviceError, GraphError } from "./errors.ts";
import { type NativeWorker, native } from "./native.ts";

/** How the addon, CUDA, HIP, Vulkan, ggml and the C++ library word a failed allocation. */
const OUT_OF_MEMORY = /out of memory|OutOf\w+Memory|failed to allocate|bad_alloc/;

interface Job extends PromiseWithResolvers<ArrayBuffer[]> {
  /** Holds what the native thread reads until the job settles. */
  readonly submit: unknown;
}

const openWorkers = new Set<NativeWorker>();
// `process.exit()` runs none of an addon's finalisers, and destroys ggml's static objects under a step that is running.
process.on("exit", () => {
  for (const worker of openWorkers) worker.abandon();
});

/** The queue of jobs for one device's thread. They run in the order of the calls. */
export class Channel {
  readonly worker: NativeWorker = new native.Worker((job, error, results) => this.#settle(job, error, results));
  readonly #name: string;
  readonly #jobs = new Map<number, Job>();
  #lastId = 0;
  #refusal?: Error;
  #closing?: Promise<void>;

  constructor(name: string) {
    this.#name = name;
    openWorkers.add(this.worker);
  }

  get open(): boolean {
    return !this.#refusal;
  }

  /** A number for a job, a tensor, a store or a program. */
  newId(): number {
    this.#lastId = (this.#lastId % (2 ** 31 - 1)) + 1;
    return this.#lastId;
  }

  async call(submit: (worker: NativeWorker, job: number) => void): Promise<ArrayBuffer[]> {
    if (this.#refusal) throw this.#refusal;
    const id = this.newId();
    const job = { ...Promise.withResolvers<ArrayBuffer[]>(), submit };
    submit(this.worker, id);
    if (this.#jobs.size === 0) this.worker.keepAlive(true);
    this.#jobs.set(id, job);
    return job.promise;
  }

  /** Frees a store or a program once earlier jobs are done. A closed or lost device has nothing left to free. */
  async release(id: number): Promise<void> {
    await this.call((worker, job) => worker.release(job, id)).catch(() => {});
  }

  close(): Promise<void> {
    this.#closing ??= this.call((worker, job) => worker.close(job))
      .catch(() => {})
      .then(() => {
        openWorkers.delete(this.worker);
        this.worker.stop();
      });
    this.#refusal ??= new GraphError(`device ${this.#name} is closed`);
    return this.#closing;
  }

  #settle(id: number, error: string, results: ArrayBuffer[]): void {
    const job = this.#jobs.get(id);
    this.#jobs.delete(id);
    if (id === 0) {
      this.#refusal = new DeviceError(`device ${this.#name} is lost: ${error}`, { kind: "lost" });
      for (const pending of this.#jobs.values()) pending.reject(this.#refusal);
    } else if (error) {
      job?.reject(new DeviceError(`${this.#name}: ${error}`, { kind: OUT_OF_MEMORY.test(error) ? "full" : "other" }));
    } else job?.resolve(results);
    if (id === 0 || this.#jobs.size === 0) this.worker.keepAlive(false);
  }
}
