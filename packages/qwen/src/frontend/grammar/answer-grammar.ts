import { RequestError } from "../../errors.ts";
import type { Grammar, TokenMask } from "../../scheduler/request.ts";
import { reasonOf } from "./compiler.ts";
import type { Phase, Position } from "./phases.ts";

const FREE: Position = { free: Number.POSITIVE_INFINITY };

/** One answer's phases, as the engine's grammar. Calls take effect in the order in which they are made. */
export class AnswerGrammar implements Grammar, Disposable {
  readonly first: TokenMask;
  readonly #phases: Phase;
  readonly #field: string;
  #position: Position;
  #lastCall: Promise<unknown> = Promise.resolve();

  private constructor(phases: Phase, first: Position, field: string) {
    this.first = first;
    this.#phases = phases;
    this.#position = first;
    this.#field = field;
  }

  /** `field` is the request's field that an error names. */
  static async start(phases: Phase, field: string): Promise<AnswerGrammar> {
    return new AnswerGrammar(phases, (await phases.next()).value ?? FREE, field);
  }

  next(token: number): Promise<TokenMask> {
    return this.#enqueue(async () => {
      this.#position = (await this.#phases.next(token)).value ?? FREE;
      return this.#position;
    });
  }

  lookAhead(drafts: readonly number[]): Promise<readonly TokenMask[]> {
    return this.#enqueue(async () => this.#position.lookAhead?.(drafts) ?? []);
  }

  #enqueue<Result>(call: () => Promise<Result>): Promise<Result> {
    const result = this.#lastCall.then(() =>
      call().catch((error: Error) => {
        const reason = /NoExtension/.test(error.message) ? "no text can complete it" : reasonOf(error);
        throw new RequestError(this.#field, `the answer's grammar can't go on: ${reason}`);
      }),
    );
    this.#lastCall = result;
    return result;
  }

  [Symbol.dispose](): void {
    const end = (): unknown => this.#phases.return();
    void this.#lastCall.then(end, end);
  }
}
