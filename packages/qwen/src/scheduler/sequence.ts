import { type Choice, type JournalRows, LogitEdits } from "@luce/ggml";
import type { Run, Sequence } from "@luce/planner";
import type { Phase } from "../api.ts";
import { ModelError } from "../errors.ts";
import type { Drafts, DraftTask, Task } from "../runtime/runner.ts";
import { type Draw, LAST_SAMPLED } from "../runtime/work.ts";
import type { SampledToken, TokenMask, TokenRequest } from "./request.ts";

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
  /** How many steps have taken it. */
  steps = 0;
  /** For its next step to check. */
  drafts: Drafts | undefined;
  /** Its next step waits for drafts. */
  held = false;
  /** Those that a queued step is checking. */
  #checking: Drafts | undefined;
  /** Accepted drafts that count as computed, though its state has yet to take them in. */
  #replay: JournalRows | undefined;
  /** Whether a step can take its token from the one before, on the device. */
  readonly #relayed: boolean;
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

  constructor(id: number, request: TokenRequest, relayed = true) {
    this.#relayed = relayed;
    this.id = id;
    this.promptLength = request.prompt.length;
    this.#request = request;
    this.#tokens = [...request.prompt];
    this.prompt = Int32Array.from(request.prompt);
    this.marks = new Set(request.marks);
    const { penalties = NO_PENALTIES, bias = new Map(), grammar: guide } = request;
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
    return (this.held || ((this.#unruled || this.#checking !== undefined) && this.#pending > 0)) && !this.ended;
  }

  get awaitsToken(): boolean {
    return this.#pending > 0;
  }

  /** All but its latest token are computed. */
  get decoding(): boolean {
    return !this.ended && this.computed >= Math.max(this.promptLength, this.#tokens.length + this.#pending - 1);
  }

  /** The prompt and the answer, as far as the host has seen it. */
  get tokens(): readonly number[] {
    return this.#tokens;
  }

  /** How many drafts its length and its guide allow. */
  get draftRoom(): number {
    const index = this.#tokens.length + this.#pending - this.promptLength;
    return Math.max(0, Math.min(this.#request.maxTokens, this.#ruled) - index - 1);
  }

  /** The rows of the journals that it holds. */
  get journalRows(): JournalRows[] {
    const drafts = this.drafts ?? this.#checking;
    return [
      ...(drafts ? [{ first: drafts.row, count: drafts.tokens.length }] : []),
      ...(this.#replay ? [this.#replay] : []),
    ];
  }

  /** Its pages and slot are gone. */
  preempt(): void {
    this.computed = 0;
    this.drafts = this.#checking = this.#replay = undefined;
  }

  /** As `preempt`, and the tokens of the steps in flight will not come. */
  rewind(): void {
    this.preempt();
    this.#pending = 0;
    this.held = false;
    this.leader = undefined;
  }

  get phase(): Phase {
    if (this.#tokens.length > this.promptLength) return "decode";
    return this.computed > 0 ? "prefill" : "queue";
  }

  get known(): number {
    const { leader } = this;
    if (leader && !leader.generation.ended && leader.generation.computed < leader.position) return 0;
    this.leader = undefined;
    if (this.#unruled || this.needsHost || (this.#pending > 0 && !this.#relayed)) return this.computed;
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
    this.steps++;
    const drafts = this.drafts && { ...this.drafts, samples: this.#drawsAfter(this.drafts.tokens) };
    const inPrompt = count > 1 || from < this.promptLength;
    const task = { id: this.id, from, tokens, sample, next: this.#tokens[end], inPrompt, drafts, replay: this.#replay };
    if (sample) this.#pending++;
    this.#checking = this.drafts;
    this.drafts = this.#replay = undefined;
    return task;
  }

  /** The head draws as the model will, so that they agree wherever their distributions do. */
  draftTask(): DraftTask {
    const index = this.#tokens.length - this.promptLength;
    const { tokens, row } = this.drafts!;
    const samples = tokens.map((_, at) => ({ ...this.#draw(index + at), alternatives: 0 }));
    return { id: this.id, from: this.computed, token: this.#tokens.at(-1)!, row, samples, replay: this.#replay };
  }

  /** Whether its drafts can be checked before the host has seen them. */
  get relaysDrafts(): boolean {
    return this.#relayed && !this.#edits;
  }

  /** Each is the draw that plain decoding would make if the drafts so far were its tokens. */
  #drawsAfter(drafts: readonly number[]): Draw[] {
    const index = this.#tokens.length - this.promptLength;
    return drafts.map((_, at) => ({
      ...this.#draw(index + at + 1),
      edits: this.#edits?.after(drafts.slice(0, at + 1)),
    }));
  }

  /** The tokens that its pages and state are for, unless the host has not seen the last of them. */
  computedTokens(): Int32Array | undefined {
    if (this.#spoiled || this.computed > this.#tokens.length) return undefined;
    return Int32Array.from(this.#tokens.slice(0, this.computed - (this.#replay?.count ?? 0)));
  }

  #draw(index: number): Draw {
    const { sampling, topLogprobs } = this.#request;
    const edits = { edits: this.#edits, countsLast: this.#pending > 0, allowed: this.#allowed };
    return { ...sampling, ...edits, uniform: uniformAt(sampling.seed, index), alternatives: topLogprobs };
  }

  #obey({ allowed, free = 1 }: TokenMask, index: number): void {
    this.#ruled = index + free;
    this.#allowed = allowed;
  }

  /**
   * Takes the task's token, and the one after each draft for as long as the tokens are the drafts. If a guide has to
   * see them, `guided` is a promise that it has.
   */
  accept(
    { drafts }: Task,
    choicesAt: (offset: number) => [Choice, ...Choice[]],
  ): { accepted: number; guided: Promise<void> | undefined } {
    let accepted = 0;
    let guided = this.#append(choicesAt(0));
    while (drafts && !this.ended && this.#tokens.at(-1) === drafts.tokens[accepted])
      guided = this.#append(choicesAt(++accepted));
    this.#pending--;
    if (drafts && this.#checking && accepted > 0) {
      this.computed += accepted;
      this.#replay = { first: drafts.row, count: accepted };
    }
    if (drafts) this.#checking = undefined;
    return { accepted, guided };
  }

  #append([choice, ...top]: [Choice, ...Choice[]]): Promise<void> | undefined {
    if (this.ended) return;
    const { stopTokens, maxTokens, grammar: guide } = this.#request;
    if (Number.isNaN(choice.logprob)) {
      const cause = guide && this.#edits ? "its bias may ban all that its format allows" : "its weights may be damaged";
      this.#spoiled = true;
      this.fail(new ModelError(`the model's logits were not finite; ${cause}`));
      return;
    }
    this.#edits?.count(choice.token);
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
