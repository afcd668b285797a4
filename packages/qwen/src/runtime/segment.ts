// A step is a list of segments: each is the rows of one sequence.
import type { Segment as BatchSegment, RowEdits, SampleSettings } from "@luce/ggml";

/** Stands for a token that the host has not seen. The step reads it from the row's place in the token buffer. */
export const ON_DEVICE = -1;

/** How one token is sampled. */
export type Draw = SampleSettings & RowEdits;

export const GREEDY: Draw = { temperature: 0, topK: 0, topP: 1, minP: 0, uniform: 0, alternatives: 0 };

/** Rows that enter the model in place of their tokens' embeddings. */
export interface Embeddings {
  /** The index of the first such token, in its prompt or segment. */
  readonly start: number;
  /** [width, count] */
  readonly rows: Float32Array;
}

export interface Segment extends BatchSegment {
  /** Of its sequence. */
  readonly id: number;
  readonly writeSlot: number;
  /** One for each row. With `draftRow`, all but the first are drafts. */
  readonly tokens: readonly number[];
  readonly embeddings?: readonly Embeddings[] | undefined;
  /** One for each of the last rows: none inside a prompt, one at its end or for a decode row, and one for each draft. */
  readonly draws: readonly Draw[];
  /** One for each of the rows just before those: draws that only report on the prompt's next token. */
  readonly scores?: readonly Draw[] | undefined;
  /** Without draws: the prompt's next token, which a draft model may need. */
  readonly next?: number | undefined;
  /** It counts as prefill, even if it has a single row. */
  readonly inPrompt?: boolean;
  /** For a pass of a draft model: the place in the token buffer that it reads, and the one that each draw writes, if any. */
  readonly pass?: { readonly from?: number; readonly to: readonly (number | undefined)[] };
}

/** A segment before the KV manager has given it pages and a state slot. */
export type UnplacedSegment = Omit<Segment, "length" | "pages" | "readSlot" | "writeSlot">;

/** Whether it takes the prompt kernels. Any other segment is a decode row, perhaps with drafts. */
export function isSlice({ length, draftRow }: Segment): boolean {
  return length > 1 && draftRow === undefined;
}

/** The draws of all of its rows that reach the LM head. */
export function allDraws({ scores, draws }: Pick<Segment, "scores" | "draws">): readonly Draw[] {
  return scores ? [...scores, ...draws] : draws;
}

export function rowsOf(segments: readonly Segment[]): number {
  return segments.reduce((rows, { length }) => rows + length, 0);
}

export function promptRowsOf(segments: readonly Segment[]): number {
  return rowsOf(segments.filter(isSlice));
}

/** The token buffer has a place for each state slot, then one for padding rows, then one for each journal row. */
export function placeOfDraft(slots: number, journalRow: number): number {
  return slots + 1 + journalRow;
}

/** The place in the token buffer of a segment's own token, or of the draft `offset` rows after it. */
export function placeOf({ writeSlot, draftRow }: Segment, offset: number, slots: number): number {
  return offset && draftRow !== undefined ? placeOfDraft(slots, draftRow + offset - 1) : writeSlot;
}
