// Plans chats on a thread of their own. A long conversation takes its template longer than a step takes the device,
// and a model's template may never end.
import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { RequestError } from "../../errors.ts";
import type { CheckedChat } from "../requests.ts";
import type { Spelling } from "../text/spelling.ts";
import type { ChatPlan } from "./plan.ts";

export interface Setup {
  readonly source: string | undefined;
  readonly spelling: Spelling;
}

export type Outcome = { plan: ChatPlan } | { field: string; message: string };

const PATIENCE_MS = 20_000;
const HEAP_MIB = 2048;

export class ChatPlanner {
  readonly #setup: Setup;
  readonly #patienceMs: number;
  /** Started for the first chat, and again after one that it did not survive. */
  #worker: Worker | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(setup: Setup, patienceMs = PATIENCE_MS) {
    this.#setup = setup;
    this.#patienceMs = patienceMs;
  }

  /** Requests take turns, so that one which ends the thread takes no other with it. */
  plan({ signal, ...request }: CheckedChat): Promise<ChatPlan> {
    const text = JSON.stringify(request);
    const plan = this.#last.then(async () => {
      signal?.throwIfAborted();
      const outcome = await this.#ask(text);
      if ("plan" in outcome) return outcome.plan;
      throw new RequestError(outcome.field, outcome.message);
    });
    this.#last = plan.catch(() => {});
    return plan;
  }

  async #ask(request: string): Promise<Outcome> {
    this.#worker ??= new Worker(createRequire(import.meta.url).resolve("#chat-worker"), {
      workerData: this.#setup,
      execArgv: [],
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MIB },
    });
    const worker = this.#worker;
    const patience = new AbortController();
    // The timer keeps the process alive for as long as is needed.
    const timer = setTimeout(() => patience.abort(), this.#patienceMs);
    try {
      worker.postMessage(request);
      const [outcome] = await once(worker, "message", patience);
      return outcome;
    } catch (error) {
      this.#end();
      const cause = patience.signal.aborted ? `it took over ${this.#patienceMs / 1000} s` : (error as Error).message;
      return { field: "messages", message: `the model's chat template failed: ${cause}` };
    } finally {
      clearTimeout(timer);
      worker.unref();
    }
  }

  #end(): void {
    void this.#worker?.on("error", () => {}).terminate();
    this.#worker = undefined;
  }

  /** Ends the thread once the chats that wait for it have had their turn. */
  close(): void {
    void this.#last.then(() => this.#end());
  }
}
