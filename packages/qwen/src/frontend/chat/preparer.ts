import { RequestError } from "../../errors.ts";
import { formatOf } from "../request/formats.ts";
import type { CheckedChat } from "../request/validation.ts";
import type { AddedTokens } from "../text/escape.ts";
import { WorkerClient } from "../threads/worker-client.ts";
import type { PreparedChat } from "./prepare.ts";
import { clientJsonOf } from "./template.ts";

/** Runs `prepareChat` on a thread: a long conversation renders for longer than a step takes, and a template may hang. */
export class ChatPreparer {
  readonly #worker: WorkerClient<string, PreparedChat>;

  constructor(template: { source: string | undefined; addedTokens: AddedTokens }, timeoutMs = 20_000) {
    this.#worker = new WorkerClient("#chat-worker", template, timeoutMs);
  }

  async prepare({ signal, ...request }: CheckedChat): Promise<PreparedChat> {
    const prepared = await this.#worker
      .call(JSON.stringify({ ...request, clientJson: clientJsonOf(request) }), signal)
      .catch((error: Error) => {
        if (error instanceof RequestError || signal?.aborted) throw error;
        throw new RequestError("messages", `the model's chat template failed: ${error.message}`);
      });
    // The thread's copies of the schemas have lost the order of integer-like keys.
    const callable = new Set(prepared.constraints.tools.map(({ name }) => name));
    const tools = request.tools?.filter(({ name }) => callable.has(name)) ?? [];
    return { ...prepared, constraints: { ...prepared.constraints, format: formatOf(request), tools } };
  }

  close(): void {
    this.#worker.close();
  }
}
