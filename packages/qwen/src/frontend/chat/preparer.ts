import { RequestError } from "../../errors.ts";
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

  prepare({ signal, ...request }: CheckedChat): Promise<PreparedChat> {
    return this.#worker
      .call(JSON.stringify({ ...request, clientJson: clientJsonOf(request) }), signal)
      .catch((error: Error) => {
        if (error instanceof RequestError || signal?.aborted) throw error;
        throw new RequestError("messages", `the model's chat template failed: ${error.message}`);
      });
  }

  close(): void {
    this.#worker.close();
  }
}
