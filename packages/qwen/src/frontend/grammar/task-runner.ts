import { createContext, Script } from "node:vm";
import { SchemaError } from "../schema/error.ts";
import { WorkerClient } from "../threads/worker-client.ts";
import { UNCONSTRAINED } from "./constraints.ts";
import { type InputOf, type Outcome, type ResultOf, runTask, type Task, type TaskName } from "./tasks.ts";

/** About as long as a step or two, so streams hardly notice. */
const INLINE_TIMEOUT_MS = 25;
const WORKER_TIMEOUT_MS = 10_000;

/**
 * Runs a task on this thread, and moves it to a worker if it turns out to be slow. So a usual schema waits neither for
 * a worker to start, nor behind a slow one.
 */
export class TaskRunner {
  readonly #worker = new WorkerClient<string, Outcome>("#grammar-worker", undefined, WORKER_TIMEOUT_MS);
  /** Only `vm` can interrupt synchronous code. */
  readonly #context = createContext({ runTask, task: undefined });
  readonly #script = new Script("runTask(task)");

  /** Code that has never run is slow enough to time out, which would start the worker for a usual schema. */
  constructor() {
    const schema = {
      properties: { a: { type: "array", items: { type: "string", format: "date" } }, b: { enum: [1] } },
    };
    const constraints = { ...UNCONSTRAINED, format: { schema }, tools: [{ name: "a", parameters: schema }] };
    runTask({ name: "answerLark", input: { constraints, callTags: ["", ""] } });
  }

  /** It throws a `SchemaError` for a schema that is malformed or too slow. */
  async run<Name extends TaskName>(name: Name, input: InputOf<Name>): Promise<ResultOf<Name>> {
    const task = { name, input };
    const outcome =
      this.#runInline(task) ??
      (await this.#worker.call(JSON.stringify(task)).catch((error: Error) => ({ problem: error.message })));
    if ("problem" in outcome) throw new SchemaError(outcome.problem);
    return outcome.result as ResultOf<Name>;
  }

  #runInline(task: Task): Outcome | undefined {
    this.#context.task = task;
    try {
      return this.#script.runInContext(this.#context, { timeout: INLINE_TIMEOUT_MS });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
      throw error;
    } finally {
      this.#context.task = undefined;
    }
  }

  close(): void {
    this.#worker.close();
  }
}
