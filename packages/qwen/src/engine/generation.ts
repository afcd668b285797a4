import type { Choice, SampleSettings } from "@luce/ggml";
import type { Run, Sequence } from "@luce/planner";
import { ModelError } from "../errors.ts";
import { LAST_SAMPLED } from "../graph/step.ts";
import type { Task } from "./runner.ts";
import type { SampledToken, TokenRequest } from "./types.ts";

function scramble(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

/** In [0, 1), from the seed and the token's place in the answer alone, so packing and preemption can't change it. */
function uniformAt(seed: number, index: number): number {
  const key = scramble(scramble(Math.floor(seed / 2 ** 32) ^ 0x6c756365) ^ seed);
  return (scramble(key + Math.imul(index + 1, 0x9e3779b9)) >>> 8) / 2 ** 24;
}

/** One request inside the engine: what has been computed of it, and the tokens that its reader has yet to take. */
export class Generation implements Sequence {
  readonly id: number;
  readonly promptLength: number;
  computed = 0;
  ended = false;
  readonly #request: TokenRequest;
  readonly #tokens: number[];
  /** Tokens that queued steps are still to sample. */
  #pending = 0;
  #unread: SampledToken[] = [];
  #failure?: { reason: unknown };
  #wake?: () => void;

  constructor(id: number, request: TokenRequest) {
    this.id = id;
    this.promptLength = request.prompt.length;
    this.#request = request;
    this.#tokens = [...request.prompt];
  }

  get known(): number {
    // After a preemption the pending token is needed on the host, since the slot that held it is gone.
    if (this.computed === 0 && this.#pending > 0) return 0;
    // The last token of an answer is never fed back.
    return Math.min(this.#tokens.length + this.#pending, this.promptLength + this.#request.maxTokens - 1);
  }

  /** Counts a run as done, since the device does steps in order. */
  take({ from, count }: Run): Task {
    const end = from + count;
    const tokens = from < this.#tokens.length ? this.#tokens.slice(from, end) : [LAST_SAMPLED];
    const sample = end === this.known ? this.#settings(end - this.promptLength) : undefined;
    this.computed = end;
    if (sample) this.#pending++;
    return { id: this.id, from, tokens, sample };
  }

  #settings(index: number): SampleSettings {
    const { sampling, topLogprobs } = this.#request;
    return { ...sampling, uniform: uniformAt(sampling.seed, index), alternatives: topLogprobs };
  }

  accept([choice, ...top]: [Choice, ...Choice[]]): void {
    if (this.ended) return;
    if (Number.isNaN(choice.logprob)) {
      this.fail(new ModelError("the model's logits were not finite; its weights may be damaged"));
      return;
    }
    const { stopTokens, maxTokens } = this.#request;
    this.#pending--;
    const full = this.#tokens.push(choice.token) === this.promptLength + maxTokens;
    const finish = stopTokens.has(choice.token) ? "stop" : full ? "length" : undefined;
    this.#unread.push({ ...choice, top, ...(finish && { finish }) });
    this.ended = finish !== undefined;
    this.#wake?.();
  }

  fail(reason: unknown): void {
    if (this.ended) return;
    this.ended = true;
    this.#failure = { reason };
    this.#wake?.();
  }

  async *read(): AsyncGenerator<SampledToken, void> {
    while (!this.ended || this.#unread.length > 0) {
      if (this.#unread.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
      for (const token of this.#unread.splice(0)) {
        this.#request.signal?.throwIfAborted();
        yield token;
      }
    }
    if (this.#failure) throw this.#failure.reason;
  }
}
