import type { Grammar, TokenMask } from "./request.ts";

/** What a sequence's grammar has said so far. An index counts the tokens of the answer from 0. */
export class GrammarState {
  /** The latest mask that has come. */
  mask: TokenMask = {};
  /** Tokens before this index can be sampled without another word from the grammar. */
  knownUpTo = Number.POSITIVE_INFINITY;
  /** The index of the token that `mask` is for. */
  maskIndex = 0;
  /** A mask of it has held up a step, so no step is queued before its masks again. */
  slow = false;
  /** Set while the grammar is still computing. It settles when the latest call has. */
  pending: Promise<void> | undefined;
  readonly #grammar: Grammar | undefined;
  readonly #fail: (error: unknown) => void;

  /** `fail` ends the request if the grammar throws. */
  constructor(grammar: Grammar | undefined, fail: (error: unknown) => void) {
    this.#grammar = grammar;
    this.#fail = fail;
    if (grammar) this.#setMask(grammar.first, 0);
  }

  get looksAhead(): boolean {
    return this.#grammar?.lookAhead !== undefined;
  }

  #setMask(mask: TokenMask, index: number): void {
    this.mask = mask;
    this.maskIndex = index;
    this.knownUpTo = index + (mask.free ?? 1);
  }

  #call<Result>(call: () => Result | Promise<Result>, use: (result: Result) => void): void {
    try {
      const result = call();
      if (!(result instanceof Promise)) {
        use(result);
        return;
      }
      const pending = result.then(use, this.#fail).then(() => {
        if (this.pending === pending) this.pending = undefined;
      });
      this.pending = pending;
    } catch (error) {
      this.#fail(error);
    }
  }

  /** Gives the grammar the token before `index`. */
  advance(token: number, index: number): void {
    if (this.knownUpTo === Number.POSITIVE_INFINITY) return;
    this.#call(
      () => this.#grammar!.next(token),
      (mask) => this.#setMask(mask, index),
    );
  }

  lookAhead(drafts: readonly number[], use: (masks: readonly TokenMask[]) => void): void {
    this.#call(() => this.#grammar!.lookAhead!(drafts), use);
  }
}
