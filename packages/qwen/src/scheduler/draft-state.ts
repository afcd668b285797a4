import type { JournalRows } from "@luce/ggml";
import type { Drafter } from "../drafters/drafter.ts";
import type { TokenMask } from "./request.ts";

/** Guesses at the tokens after a decode row. */
export interface Drafts {
  readonly drafter: Drafter;
  /** The first of their rows in the journals. */
  readonly journalRow: number;
  /** They are `ON_DEVICE` until `arrival` has settled. */
  tokens: readonly number[];
  arrival?: Promise<void>;
  /** The mask after each draft. It is absent if they need none, and empty until the grammar has given them. */
  masks?: readonly TokenMask[];
}

/** A sequence's drafts, from proposed to checked to taken into its recurrent state. */
export class DraftState {
  /** For its next step to check. */
  proposed: Drafts | undefined;
  /** Those that a step in flight is checking. */
  checking: Drafts | undefined;
  /** Accepted drafts that count as computed, though the recurrent state takes them in only at the next step. */
  accepted: JournalRows | undefined;
  /** Its next step must wait until drafts have been proposed, or have reached the host. */
  awaited = false;

  get journalRows(): JournalRows[] {
    const drafts = this.proposed ?? this.checking;
    return [
      ...(drafts ? [{ first: drafts.journalRow, count: drafts.tokens.length }] : []),
      ...(this.accepted ? [this.accepted] : []),
    ];
  }

  /** The rows past the computed ones that need KV pages. Proposed drafts follow a decode row that is yet to run. */
  get rowsAhead(): number {
    return this.proposed ? 1 + this.proposed.tokens.length : (this.checking?.tokens.length ?? 0);
  }

  /** A step has taken the proposed drafts and the accepted ones. */
  startCheck(): void {
    this.checking = this.proposed;
    this.proposed = this.accepted = undefined;
  }

  clear(): void {
    this.proposed = this.checking = this.accepted = undefined;
  }
}
