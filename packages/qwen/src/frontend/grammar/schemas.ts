// JSON Schemas as masks. Compiling one can take seconds, or abort, so it happens on threads of their own.
import type { JsonSchema } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import { WorkerClient } from "../threads/worker-client.ts";
import type { Setup, Steps } from "./masks.ts";

export type Order =
  | { type: "start"; run: number; key: string; schema: string; endings: readonly string[] }
  | { type: "token"; run: number; token: number }
  | { type: "end"; run: number }
  | { type: "forget"; key: string };

/** A new schema gets a thread that no answer is waiting on, while there are fewer than this. */
const MOST_THREADS = 4;
const GRAMMARS_PER_THREAD = 64;
const PATIENCE_SECONDS = 60;

class Thread {
  /** Least recently used first. */
  readonly keys = new Set<string>();
  runs = 0;
  /** An abort leaks XGrammar's stack and heap, so after one the thread takes nothing new. */
  worn = false;
  readonly worker: WorkerClient<Order, Int32Array | undefined>;

  constructor(setup: Setup) {
    this.worker = new WorkerClient("#grammar-worker", setup, 1000 * PATIENCE_SECONDS);
  }

  /** Without a mask or an error, the text is complete. */
  async ask(order: Order): Promise<{ allowed?: Int32Array | undefined; error?: string }> {
    try {
      return { allowed: await this.worker.call(order) };
    } catch (error) {
      this.worn = true;
      return { error: (error as Error).message };
    }
  }

  use(key: string): void {
    this.keys.delete(key);
    this.keys.add(key);
    if (this.keys.size <= GRAMMARS_PER_THREAD) return;
    const [oldest] = this.keys;
    this.keys.delete(oldest!);
    void this.ask({ type: "forget", key: oldest! });
  }
}

export class SchemaMatchers {
  readonly #setup: Setup;
  readonly #threads = new Set<Thread>();
  #lastRun = 0;

  constructor(setup: Setup) {
    this.#setup = setup;
  }

  #threadFor(key: string): Thread {
    const fit = [...this.#threads].filter(({ worn }) => !worn).sort((a, b) => a.runs - b.runs);
    const known = fit.find(({ keys }) => keys.has(key));
    const thread = known ?? (fit[0]?.runs === 0 || fit.length === MOST_THREADS ? fit[0]! : new Thread(this.#setup));
    this.#threads.add(thread);
    thread.use(key);
    return thread;
  }

  /** A value of the schema, then one of the endings, or with none a stop token. Gives the tokens. */
  async *follow(value: JsonSchema, endings: readonly string[]): Steps<number[]> {
    const schema = JSON.stringify(value);
    const key = schema + JSON.stringify(endings);
    const thread = this.#threadFor(key);
    const run = ++this.#lastRun;
    const tokens: number[] = [];
    thread.runs++;
    try {
      for (let order: Order = { type: "start", run, key, schema, endings }; ; ) {
        const { allowed, error }: { allowed?: Int32Array; error?: string } = await thread.ask(order);
        if (error) throw new RequestError("format", `the schema can't be enforced: ${error}`);
        if (!allowed) return tokens;
        if (!allowed.some(Boolean)) throw new RequestError("format", "no value can fit the schema");
        tokens.push(yield { allowed });
        order = { type: "token", run, token: tokens.at(-1)! };
      }
    } finally {
      void thread.ask({ type: "end", run });
      if (--thread.runs === 0 && thread.worn) {
        thread.worker.close();
        this.#threads.delete(thread);
      }
    }
  }

  close(): void {
    for (const thread of this.#threads) thread.worker.close();
  }
}
