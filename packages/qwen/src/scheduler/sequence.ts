// A request inside the engine: its tokens, and how many of them are computed.
import type { Choice, LogitEdits } from "@luce/ggml";
import type { Phase } from "../api.ts";
import type { DraftSubject } from "../drafters/drafter.ts";
import { ModelError } from "../errors.ts";
import { type Draw, GREEDY, ON_DEVICE, type UnplacedSegment } from "../runtime/segment.ts";
import { DraftState, type Drafts } from "./draft-state.ts";
import { drawAt, logitEditsFor } from "./draws.ts";
import { GrammarState } from "./grammar-state.ts";
import { OutputQueue } from "./output-queue.ts";
import { PromptRows } from "./prompt.ts";
import type { TokenRequest } from "./request.ts";

/** A token with a log-probability under this is masked or banned. */
const IMPOSSIBLE = -1e20;

export class Sequence implements DraftSubject {
  readonly id: number;
  readonly request: TokenRequest;
  readonly prompt: PromptRows;
  readonly promptLength: number;
  /** The prompt and the answer, as far as the host has seen it. */
  readonly tokens: number[];
  readonly output = new OutputQueue();
  readonly grammar: GrammarState;
  readonly drafts = new DraftState();
  readonly edits: LogitEdits | undefined;
  /** Tokens whose KV and state exist, or will once the steps in flight have run. */
  computed = 0;
  /** Tokens that steps in flight are still to sample. */
  pending = 0;
  /** How many steps have taken it. */
  steps = 0;
  /** What the prefix cache had of the prompt when it first ran. */
  cachedTokens: number | undefined;
  /** Set while its computed rows are being read back from the archive. `whole` comes when that has ended. */
  restoring: { whole?: boolean } | undefined;
  /** The rows of its prompt that have reported on the token after them, if that was asked for. */
  #scoredRows = 0;
  /** Its logits were not finite, so its KV and state must not be cached. */
  #corrupt = false;

  /** `width` is the model's. */
  constructor(id: number, request: TokenRequest, width: number) {
    this.id = id;
    this.request = request;
    this.prompt = new PromptRows(request.prompt, width);
    this.promptLength = this.prompt.tokens.length;
    this.tokens = [...this.prompt.tokens];
    this.grammar = new GrammarState(request.grammar, (error) => this.output.fail(error));
    this.edits = logitEditsFor(request, this.prompt.tokens);
  }

  get group(): string | number {
    return this.request.group ?? this.id;
  }

  get ended(): boolean {
    return this.output.closed;
  }

  get phase(): Phase {
    if (this.tokens.length > this.promptLength) return "decode";
    return this.computed > 0 ? "prefill" : "queue";
  }

  /** The index in the answer of the next token to be sampled. */
  get nextIndex(): number {
    return this.tokens.length + this.pending - this.promptLength;
  }

  /** The tokens to compute so far, pending ones included. The last token of an answer is never fed back. */
  get length(): number {
    return this.promptLength + Math.min(this.nextIndex, this.request.maxTokens - 1);
  }

  /** All but its latest token are computed. */
  get decoding(): boolean {
    return !this.ended && this.computed >= this.promptLength + Math.max(0, this.nextIndex - 1);
  }

  /** The grammar is still computing the mask of the next token, or those of the proposed drafts. */
  get awaitsMask(): boolean {
    return this.nextIndex >= this.grammar.knownUpTo || this.drafts.proposed?.masks?.length === 0;
  }

  /** Rows of its prompt are still to reach the LM head, for `promptLogprobs`. */
  get scoring(): boolean {
    return this.request.promptLogprobs !== undefined && this.#scoredRows < this.promptLength - 1;
  }

  /** The cache keys of the rows that its pages and state hold, unless those can't be known or trusted. */
  get computedKeys(): Int32Array | undefined {
    if (this.#corrupt || this.restoring || this.computed > this.tokens.length) return undefined;
    const keys = Int32Array.from(this.tokens);
    keys.set(this.prompt.cacheKeys);
    return keys.subarray(0, this.computed - (this.drafts.accepted?.count ?? 0));
  }

  get forcedTokens(): readonly number[] {
    const { mask, maskIndex } = this.grammar;
    return mask.forced?.slice(this.nextIndex - maskIndex) ?? [];
  }

  /** The draw of its one pending token, now that the token before has come. Gives nothing if the mask still has not. */
  lateDraw(): Draw | undefined {
    return this.nextIndex <= this.grammar.knownUpTo ? { ...this.draw(-1), countsLast: false } : undefined;
  }

  ropePositions(from: number, count: number): Int32Array | undefined {
    return this.prompt.ropePositions(from, count);
  }

  /** How the token `ahead` places after the next one is sampled. The mask and the penalties are the next token's. */
  draw(ahead = 0): Draw {
    const edits = { edits: this.edits, countsLast: this.pending > 0, allowed: this.grammar.mask.allowed };
    return { ...drawAt(this.request, this.nextIndex + ahead), ...edits };
  }

  /** Each is the draw that plain decoding would make if the drafts so far were its tokens. */
  #drawsAfter({ tokens, masks }: Drafts): Draw[] {
    return tokens.map((_, index) => ({
      ...this.draw(index + 1),
      edits: this.edits?.after(tokens.slice(0, index + 1)),
      allowed: masks?.[index]?.allowed,
    }));
  }

  #scoresFor(from: number, end: number): Draw[] | undefined {
    if (!this.scoring) return undefined;
    const alternatives = this.request.promptLogprobs!;
    return this.prompt.tokens.slice(from + 1, end + 1).map((token) => ({ ...GREEDY, token, alternatives }));
  }

  /** Makes a segment of `count` tokens and any proposed drafts. They count as computed, since steps run in order. */
  schedule(from: number, count: number): UnplacedSegment {
    const end = from + count;
    const { proposed, accepted } = this.drafts;
    const own = from < this.tokens.length ? this.tokens.slice(from, end) : [ON_DEVICE];
    const tokens = proposed ? [...own, ...proposed.tokens] : own;
    const draws = end === this.length ? [this.draw(), ...(proposed ? this.#drawsAfter(proposed) : [])] : [];
    this.computed = end;
    this.steps++;
    if (draws.length > 0) this.pending++;
    this.drafts.startCheck();
    return {
      id: this.id,
      position: from,
      tokens,
      embeddings: this.prompt.takeEmbeddings(from, count),
      ropePositions: this.ropePositions(from, tokens.length),
      scores: this.#scoresFor(from, end),
      draws,
      next: this.tokens[end],
      inPrompt: count > 1 || from < this.promptLength,
      draftRow: proposed?.journalRow,
      replay: accepted,
    };
  }

  /** Reports the prompt's token after row `position`. After a preemption a row may come again, and is passed over. */
  commitScore(position: number, [choice, ...top]: [Choice, ...Choice[]]): void {
    if (this.ended || position !== this.#scoredRows || !this.#isFinite(choice)) return;
    this.#scoredRows++;
    this.output.push({ ...choice, top, cachedTokens: 0, inPrompt: true });
  }

  /** Fails the request if the logits were not. */
  #isFinite({ logprob }: Choice): boolean {
    if (!Number.isNaN(logprob)) return true;
    const masked = this.request.grammar && this.edits;
    const cause = masked ? "its bias may ban all that its format allows" : "its weights may be damaged";
    this.#corrupt = true;
    this.output.fail(new ModelError(`the model's logits were not finite; ${cause}`));
    return false;
  }

  /**
   * Takes a step's token, and the token after each draft for as long as the drafts were right. `choicesAt` gives the
   * sampled token of a row, then the likeliest ones. Gives the number of accepted drafts.
   */
  commit(drafts: Drafts | undefined, choicesAt: (row: number) => [Choice, ...Choice[]]): number {
    let accepted = 0;
    this.#append(choicesAt(0));
    while (drafts && !this.ended && this.tokens.at(-1) === drafts.tokens[accepted]) this.#append(choicesAt(++accepted));
    this.pending--;
    // After a preemption the tokens are still good, but their KV and journal rows are gone.
    if (drafts && drafts === this.drafts.checking) {
      this.computed += accepted;
      this.drafts.checking = undefined;
      if (accepted > 0) this.drafts.accepted = { first: drafts.journalRow, count: accepted };
    }
    return accepted;
  }

  #append([choice, ...top]: [Choice, ...Choice[]]): void {
    if (this.ended || !this.#isFinite(choice)) return;
    const { stopTokens, maxTokens } = this.request;
    const { token } = choice;
    this.edits?.count(token);
    const answered = this.tokens.push(token) - this.promptLength;
    const finish = stopTokens.has(token) ? "stop" : answered === maxTokens ? "length" : undefined;
    const possible = top.filter(({ logprob }) => logprob > IMPOSSIBLE);
    this.output.push({ ...choice, top: possible, cachedTokens: this.cachedTokens ?? 0, ...(finish && { finish }) });
    if (!finish) this.grammar.advance(token, answered);
  }

  /** Its pages and slot are gone, so it will be computed again from its tokens. */
  preempt(): void {
    this.computed = 0;
    this.restoring = undefined;
    this.drafts.clear();
  }

  /** As `preempt`, and the steps in flight will give it no tokens. */
  restart(): void {
    this.preempt();
    this.pending = 0;
    this.drafts.awaited = false;
  }
}
