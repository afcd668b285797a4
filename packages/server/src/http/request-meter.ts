import type { ServerResponse } from "node:http";
import { ContextError, DeviceError, RequestError } from "@luce/qwen";
import { HttpError } from "../protocols/errors.ts";
import type { Events } from "./watch.ts";

/** nginx's status for a client that left before it got one. */
export const CLIENT_LEFT = 499;

/** What became of one request. It holds no text of the prompt or the answer. */
export interface RequestRecord {
  readonly method: string;
  /** Such as "/v1/responses/:id", or "/*" for a path that is no route. */
  readonly route: string;
  /** 499 if the client left before it got one. A stream that fails later has 200 and an `error`. */
  readonly status: number;
  readonly seconds: number;
  /** Summed over its prompts and answers, if the model took any. */
  readonly promptTokens?: number;
  /** Known only for an answer that has ended. */
  readonly cachedTokens?: number;
  readonly completionTokens?: number;
  readonly firstTokenSeconds?: number;
  /** From the first token to the last. */
  readonly tokensPerSecond?: number;
  /** Why it failed or was cut short. */
  readonly error?: string;
}

/** The messages of a request's errors can quote its text, so most are reduced to their code and field. */
function reasonOf(error: unknown): string {
  if (error instanceof ContextError || error instanceof DeviceError) return error.message;
  if (error instanceof RequestError) return `invalid ${error.field.slice(0, 80) || "body"}`;
  return error instanceof HttpError ? error.code : "server_error";
}

/** Measures one request, from its headers to the end of its response. */
export class RequestMeter {
  readonly #start = performance.now();
  #tokens: { promptTokens: number; cachedTokens?: number; completionTokens: number } | undefined;
  #firstToken: number | undefined;
  #lastToken = 0;
  #error: string | undefined;

  fail(error: unknown): void {
    this.#error ??= reasonOf(error);
  }

  async *watch(events: Events): Events {
    for await (const event of events) {
      this.#tokens ??= { promptTokens: 0, completionTokens: 0 };
      const tokens = this.#tokens;
      if (event.type === "start") tokens.promptTokens += event.promptTokens;
      if (event.type === "finish" && !event.choice) {
        tokens.cachedTokens = (tokens.cachedTokens ?? 0) + event.usage.cachedTokens;
      }
      if (event.type === "text") {
        tokens.completionTokens++;
        this.#lastToken = performance.now();
        this.#firstToken ??= this.#lastToken;
      }
      yield event;
    }
  }

  /** Call it once the response has closed. */
  record(route: string, response: ServerResponse): RequestRecord {
    const first = this.#firstToken;
    const writingMs = this.#lastToken - (first ?? this.#lastToken);
    return {
      method: response.req.method!,
      route,
      status: response.headersSent ? response.statusCode : CLIENT_LEFT,
      seconds: (performance.now() - this.#start) / 1000,
      ...this.#tokens,
      firstTokenSeconds: first && (first - this.#start) / 1000,
      tokensPerSecond: writingMs > 0 ? (1000 * (this.#tokens!.completionTokens - 1)) / writingMs : undefined,
      error: this.#error ?? (response.writableEnded ? undefined : "disconnected"),
    };
  }
}
