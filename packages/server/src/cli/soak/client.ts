// Runs one request over HTTP, and checks what can be seen from the reply alone.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { ZodType } from "zod";
import type { SoakRequest } from "./requests.ts";

const MAX_STALL_MS = 3000;
const TIMEOUT_MS = 600_000;

export interface Answer {
  readonly tokens: number[];
  readonly logprobs: number[];
  /** Of its prompt. A stream doesn't say. */
  readonly cachedTokens: number | undefined;
}

/** Of a completion or of a chat. */
interface Choice {
  text?: string;
  message?: { content: string | null };
  delta?: { content: string | null };
  finish_reason: string | null;
  token_ids: number[];
  logprobs: { token_logprobs: number[] } | { content: { logprob: number }[] };
}

/** A whole reply, or one event of a stream. */
interface Part {
  type?: string;
  error?: unknown;
  choices?: Choice[];
  status?: string;
  stop_reason?: string;
  usage?: { prompt_tokens_details?: { cached_tokens: number } };
}

export class Client {
  /** The count of 429 replies, each of which was retried. */
  rateLimited = 0;
  readonly #url: string;
  readonly #signal: AbortSignal;
  /** A moving average of the time from a stream's headers to its first token. */
  #firstTokenMs = 0;

  constructor(url: string, signal: AbortSignal) {
    this.#url = url;
    this.#signal = signal;
  }

  /** Throws if the reply is wrong. For a repeatable request that is not cancelled, it returns the tokens. */
  async run(request: SoakRequest): Promise<Answer | "answered" | "cancelled" | "refused"> {
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(new Error(`no end after ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS);
    const stop = (): void => controller.abort(this.#signal.reason);
    this.#signal.addEventListener("abort", stop);
    try {
      const response = await this.#post(request, controller.signal);
      if (request.expectedError || !response.ok) {
        const reply = `${response.status} ${await response.text()}`;
        assert(response.status === 400 && request.expectedError?.test(reply), reply);
        return "refused";
      }
      const text = await this.#read(response, request);
      return text === undefined ? "cancelled" : checkReply(request, partsOf(text, response));
    } finally {
      clearTimeout(timer);
      this.#signal.removeEventListener("abort", stop);
      controller.abort();
    }
  }

  async #post({ route, body }: SoakRequest, signal: AbortSignal): Promise<Response> {
    for (const text = typeof body === "string" ? body : JSON.stringify(body); ; this.rateLimited++) {
      const response = await fetch(this.#url + route, { method: "POST", body: text, signal });
      if (response.status !== 429) return response;
      const seconds = Number(response.headers.get("retry-after"));
      assert(seconds > 0, `a 429 without Retry-After: ${await response.text()}`);
      await sleep(1000 * seconds, undefined, { signal });
    }
  }

  /** Reads the body as the request's behaviour says. It returns undefined if that is to cancel. */
  async #read(response: Response, { behaviour, timing, kind, body }: SoakRequest): Promise<string | undefined> {
    if (behaviour === "cancel at once") return undefined;
    if (behaviour === "cancel near start") return sleep(this.#firstTokenMs * (0.8 + 0.3 * timing), undefined);
    const start = performance.now();
    const chunks: Uint8Array[] = [];
    for await (const chunk of response.body!) {
      const first = chunks.push(chunk) === 1;
      if (first && kind === "completion" && Object(body).stream) {
        this.#firstTokenMs += (performance.now() - start - this.#firstTokenMs) / 8;
      }
      if (behaviour === "cancel later" && chunks.length > 4 * timing) return undefined;
      if (behaviour === "stall" && first) await sleep(MAX_STALL_MS * timing);
    }
    return Buffer.concat(chunks).toString();
  }
}

function partsOf(text: string, { headers }: Response): Part[] {
  if (!headers.get("content-type")?.startsWith("text/event-stream")) return [JSON.parse(text)];
  return text.split("\n").flatMap((line) => (line.startsWith("data: {") ? JSON.parse(line.slice(6)) : []));
}

function checkReply({ kind, body, repeatable, schema }: SoakRequest, parts: readonly Part[]): Answer | "answered" {
  const last = parts.at(-1)!;
  const ending = `it ended with ${JSON.stringify(last)?.slice(0, 300)}`;
  assert(last && !last.error, ending);
  const choices = parts.flatMap((part) => part.choices ?? []);
  if (kind === "responses") assert.match(last.type ?? last.status!, /\b(completed|incomplete)$/, ending);
  else if (kind === "messages") assert(last.type === "message_stop" || last.stop_reason, ending);
  else assert.equal(choices.filter(({ finish_reason }) => finish_reason).length, Object(body).n ?? 1, ending);
  if (schema) checkSchema(schema, choices);
  if (!repeatable) return "answered";
  const tokens = choices.flatMap(({ token_ids }) => token_ids);
  const { ignoreEos, maxTokens } = repeatable;
  assert(!ignoreEos || tokens.length === maxTokens, `it had ${tokens.length} tokens of ${maxTokens}`);
  const logprobs = choices.flatMap(({ logprobs: own }) =>
    "content" in own ? own.content.map(({ logprob }) => logprob) : own.token_logprobs,
  );
  return { tokens, logprobs, cachedTokens: last.usage?.prompt_tokens_details?.cached_tokens };
}

function checkSchema(schema: ZodType, choices: readonly Choice[]): void {
  const text = choices.map(({ text, message, delta }) => text ?? (message ?? delta)?.content ?? "").join("");
  try {
    schema.parse(JSON.parse(text));
  } catch {
    assert.fail(`it broke its schema with ${JSON.stringify(text)}`);
  }
}
