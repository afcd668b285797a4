import { type Choice, LogitEdits } from "@luce/ggml";
import type { Run, Sequence } from "@luce/planner";
import { ModelError } from "../errors.ts";
import { type Draw, LAST_SAMPLED } from "../graph/step.ts";
import type { Task } from "./runner.ts";
import type { Rule, SampledToken, TokenRequest } from "./types.ts";

const NO_PENALTIES = { repetition: 1, presence: 0, frequency: 0 };
/** A token with a log-probability under this is masked or banned. */
const IMPOSSIBLE = -1e20;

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
  readonly prompt: Int32Array;
  /** Lengths at which it leaves a snapshot. */
  readonly marks: Set<number>;
  computed = 0;
  cached = 0;
  sharedPages = 0;
  /** Where its first run started. */
  cachedTokens: number | undefined;
  /** It does not start until this request has computed their common beginning, or has ended. */
  leader: { readonly generation: Generation; readonly position: number } | undefined;
  ended = false;
  readonly #request: TokenRequest;
  readonly #tokens: number[];
  /** Tokens that queued steps are still to sample. */
  #pending = 0;
  readonly #edits: LogitEdits | undefined;
  /** This many tokens of the answer may be sampled before the guide is heard again. */
  #ruled = Number.POSITIVE_INFINITY;
  /** The mask of the last of those. */
  #allowed: Int32Array | undefined;
  /** Its pages and state may hold anything. */
  #spoiled = false;
  #unread: SampledToken[] = [];
  #failure?: { reason: unknown };
  #wake?: () => void;

  constructor(id: number, request: TokenRequest) {
    this.id = id;
    this.promptLength = request.prompt.length;
    this.#request = request;
    this.#tokens = [...request.prompt];
    this.prompt = Int32Array.from(request.prompt);
    this.marks = new Set(request.marks);
    const { penalties = NO_PENALTIES, bias = new Map(), guide } = request;
    if (bias.size > 0 || penalties.repetition !== 1 || penalties.presence || penalties.frequency) {
      this.#edits = new LogitEdits(penalties, bias, request.prompt);
    }
    if (guide) this.#obey(guide.first, 0);
  }

  /** Its next token has no rule yet. */
  get #unruled(): boolean {
    return this.#tokens.length + this.#pending - this.promptLength >= this.#ruled;
  }

  /** Its next row can't be planned until a queued step has ended. */
  get needsHost(): boolean {
    return this.#unruled && this.#pending > 0 && !this.ended;
  }

  get known(): number {
    const { leader } = this;
    if (leader && !leader.generation.ended && leader.generation.computed < leader.position) return 0;
    this.leader = undefined;
    if (this.#unruled) return this.computed;
    // After a preemption the pending token is needed on the host, since the slot that held it is gone.
    if (this.computed === 0 && this.#pending > 0) return 0;
    // The last token of an answer is never fed back.
    return Math.min(this.#tokens.length + this.#pending, this.promptLength + this.#request.maxTokens - 1);
  }

  /** Counts a run as done, since the device does steps in order. */
  take({ from, count }: Run): Task {
    const end = from + count;
    const tokens = from < this.#tokens.length ? this.#tokens.slice(from, end) : [LAST_SAMPLED];
    const sample = end === this.known ? this.#draw(end - this.promptLength) : undefined;
    this.computed = end;
    if (sample) this.#pending++;
    return { id: this.id, from, tokens, sample, inPrompt: count > 1 || from < this.promptLength };
  }

  /** The tokens that its pages and state are for, unless the host has not seen the last of them. */
  computedTokens(): Int32Array | undefined {
    if (this.#spoiled || this.computed > this.#tokens.length) return undefined;
    return Int32Array.from(this.#tokens.slice(0, this.computed));
  }

  #draw(index: number): Draw {
    const { sampling, topLogprobs } = this.#request;
    const edits = { edits: this.#edits, countsLast: this.#pending > 0, allowed: this.#allowed };
    return { ...sampling, ...edits, uniform: uniformAt(sampling.seed, index), alternatives: topLogprobs };
  }

  #obey({ allowed, free = 1 }: Rule, index: number): void {
    this.#ruled = index + free;
    this.#allowed = allowed;
  }

  /** If a guide has to see the token, this gives a promise that it has. */
  accept([choice, ...top]: [Choice, ...Choice[]]): Promise<void> | undefined {
    if (this.ended) return;
    const { stopTokens, maxTokens, guide } = this.#request;
    if (Number.isNaN(choice.logprob)) {
      const cause = guide && this.#edits ? "its bias may ban all that its format allows" : "its weights may be damaged";
      this.spoil(new ModelError(`the model's logits were not finite; ${cause}`));
      return;
    }
    this.#edits?.count(choice.token);
    this.#pending--;
    const full = this.#tokens.push(choice.token) === this.promptLength + maxTokens;
    const finish = stopTokens.has(choice.token) ? "stop" : full ? "length" : undefined;
    const possible = top.filter(({ logprob }) => logprob > IMPOSSIBLE);
    this.#unread.push({ ...choice, top: possible, cachedTokens: this.cachedTokens ?? 0, ...(finish && { finish }) });
    this.ended = finish !== undefined;
    this.#wake?.();
    if (this.ended || this.#ruled === Number.POSITIVE_INFINITY) return;
    const index = this.#tokens.length - this.promptLength;
    return guide!.next(choice.token).then(
      (rule) => this.#obey(rule, index),
      (error) => this.fail(error),
    );
  }

  spoil(reason: unknown): void {
    this.#spoiled = true;
    this.fail(reason);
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
