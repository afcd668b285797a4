// Runs one errand over HTTP, and checks what can be seen from the reply alone.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Errand } from "./requests.ts";

const LONGEST_STALL_MS = 3000;
const PATIENCE_MS = 600_000;

export interface Answer {
  readonly tokens: number[];
  readonly logprobs: number[];
}

interface Choice {
  text: string;
  finish_reason: string | null;
  token_ids: number[];
  logprobs: { token_logprobs: number[] };
}

/** A whole reply, or one event of a stream. */
interface Part {
  type?: string;
  error?: unknown;
  choices?: Choice[];
  status?: string;
  stop_reason?: string;
}

export class Client {
  /** Replies of 429, each of which was tried again. */
  turnedAway = 0;
  readonly #url: string;
  readonly #signal: AbortSignal;
  /** From a stream's headers to its first token, lately. */
  #usualWaitMs = 0;

  constructor(url: string, signal: AbortSignal) {
    this.#url = url;
    this.#signal = signal;
  }

  /** Throws if the reply is wrong. An errand that can be repeated gives its tokens, unless it cancels. */
  async run(errand: Errand): Promise<Answer | "answered" | "cancelled" | "refused"> {
    const leaving = new AbortController();
    const timer = setTimeout(() => leaving.abort(new Error(`no end after ${PATIENCE_MS / 1000} s`)), PATIENCE_MS);
    const stop = (): void => leaving.abort(this.#signal.reason);
    this.#signal.addEventListener("abort", stop);
    try {
      const response = await this.#post(errand, leaving.signal);
      if (errand.refusal || !response.ok) {
        const said = `${response.status} ${await response.text()}`;
        assert(response.status === 400 && errand.refusal?.test(said), said);
        return "refused";
      }
      const text = await this.#read(response, errand);
      return text === undefined ? "cancelled" : checked(errand, partsOf(text, response));
    } finally {
      clearTimeout(timer);
      this.#signal.removeEventListener("abort", stop);
      leaving.abort();
    }
  }

  async #post({ route, body }: Errand, signal: AbortSignal): Promise<Response> {
    for (const text = typeof body === "string" ? body : JSON.stringify(body); ; this.turnedAway++) {
      const response = await fetch(this.#url + route, { method: "POST", body: text, signal });
      if (response.status !== 429) return response;
      const seconds = Number(response.headers.get("retry-after"));
      assert(seconds > 0, `a 429 without Retry-After: ${await response.text()}`);
      await sleep(1000 * seconds, undefined, { signal });
    }
  }

  /** Gives nothing if the errand cancels. */
  async #read(response: Response, { conduct, timing, kind, body }: Errand): Promise<string | undefined> {
    if (conduct === "cancel at once") return undefined;
    if (conduct === "cancel near start") return sleep(this.#usualWaitMs * (0.8 + 0.3 * timing), undefined);
    const start = performance.now();
    const chunks: Uint8Array[] = [];
    for await (const chunk of response.body!) {
      const first = chunks.push(chunk) === 1;
      if (first && kind === "completion" && Object(body).stream) {
        this.#usualWaitMs += (performance.now() - start - this.#usualWaitMs) / 8;
      }
      if (conduct === "cancel later" && chunks.length > 4 * timing) return undefined;
      if (conduct === "stall" && first) await sleep(LONGEST_STALL_MS * timing);
    }
    return Buffer.concat(chunks).toString();
  }
}

function partsOf(text: string, { headers }: Response): Part[] {
  if (!headers.get("content-type")?.startsWith("text/event-stream")) return [JSON.parse(text)];
  return text.split("\n").flatMap((line) => (line.startsWith("data: {") ? JSON.parse(line.slice(6)) : []));
}

function checked({ kind, body, repeatable, answer }: Errand, parts: readonly Part[]): Answer | "answered" {
  const last = parts.at(-1)!;
  const ending = `it ended with ${JSON.stringify(last)?.slice(0, 300)}`;
  assert(last && !last.error, ending);
  const choices = parts.flatMap((part) => part.choices ?? []);
  if (kind === "responses") assert.match(last.type ?? last.status!, /\b(completed|incomplete)$/, ending);
  else if (kind === "messages") assert(last.type === "message_stop" || last.stop_reason, ending);
  else assert.equal(choices.filter(({ finish_reason }) => finish_reason).length, Object(body).n ?? 1, ending);
  if (answer) assert(answer.test(choices[0]!.text), `it broke its schema with ${choices[0]!.text}`);
  if (!repeatable) return "answered";
  const tokens = choices.flatMap(({ token_ids }) => token_ids);
  assert(tokens.length === repeatable.max_tokens, `it had ${tokens.length} tokens of ${repeatable.max_tokens}`);
  return { tokens, logprobs: choices.flatMap(({ logprobs }) => logprobs.token_logprobs) };
}
