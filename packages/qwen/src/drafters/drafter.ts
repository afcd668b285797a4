// The Drafter seam: a source of guesses at a sequence's next tokens, which the next step checks.
import type { JournalRows } from "@luce/ggml";
import type { Draw } from "../runtime/segment.ts";

/** What a drafter may know of a sequence. A drafter that keeps something for it does so in a `WeakMap`. */
export interface DraftSubject {
  readonly id: number;
  /** The choices of one request have the same list of tokens here. */
  readonly prompt: { readonly tokens: readonly number[] };
  readonly promptLength: number;
  /** The prompt and the answer so far. */
  readonly tokens: readonly number[];
  /** The next tokens, as far as its grammar leaves no choice of text. */
  readonly forcedTokens: readonly number[];
  /** As `Segment.ropePositions`, for `count` rows from the KV index `from`. */
  ropePositions(from: number, count: number): Int32Array | undefined;
}

/** Asks for drafts for a sequence that has no step in flight, and of which all but the last token is computed. */
export interface DraftRequest {
  readonly sequence: DraftSubject;
  /** One for each draft: how the model itself will sample there. A drafter that samples likewise agrees more often. */
  readonly draws: readonly Draw[];
  /** They have room for the drafts. */
  readonly pages: readonly number[];
  readonly slot: number;
  /** The first of the drafts' journal rows, which give their places in the token buffer. */
  readonly journalRow: number;
  /** The journal rows of the drafts that the sequence's last step accepted. */
  readonly accepted: JournalRows | undefined;
}

export type Proposals = readonly (readonly number[])[];

/** A drafter with weights also has a `DraftModel`, which says what it reads from each step and keeps on the device. */
export interface Drafter {
  /** The time to draft one token for all sequences at once, in units of a step of one decode row. */
  readonly passCost: number;
  /** In the same units, the time that it takes for this many sequences however few drafts they get. */
  blockCost?(sequences: number): number;
  /** The positions after a sequence's last token that it needs pages for however few drafts it gives. */
  readonly reach?: number;
  /** For each of up to `max` drafts that it could make: the chance that it is right if those before it are. */
  chances(sequence: DraftSubject, max: number): readonly number[];
  /**
   * Gives each request as many tokens as it has draws. A drafter that gives a promise has queued its work on the
   * device, and leaves the tokens in the token buffer, so a step that checks them can be queued at once.
   */
  propose(requests: readonly DraftRequest[]): Proposals | Promise<Proposals>;
  /** Is told how many of a proposal's tokens the model accepted. */
  onChecked?(drafted: number, accepted: number): void;
  /** Is called after every step, whether it had drafts or not. */
  onStep?(): void;
}
