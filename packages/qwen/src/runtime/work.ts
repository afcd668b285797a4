import type { RowEdits, SampleSettings, Segment } from "@luce/ggml";

/** In place of a token: the one last sampled at its row's place on the board, which has not left the device. */
export const LAST_SAMPLED = -1;

export type Draw = SampleSettings & RowEdits;

export const GREEDY: Draw = { temperature: 0, topK: 0, topP: 1, minP: 0, uniform: 0, alternatives: 0 };

/** A segment with its tokens. */
export interface Work extends Segment {
  readonly writeSlot: number;
  readonly tokens: readonly number[];
  /** Draws a token after the last one that is no draft. */
  readonly sample?: Draw | undefined;
  /** Draws one after each draft. */
  readonly draftSamples?: readonly Draw[] | undefined;
  /** Without `sample`: the token that follows, for the draft head. */
  readonly next?: number | undefined;
  /** For a pass of the draft head: the place that it goes on from, and that of its draft. */
  readonly pass?: { readonly from: number; readonly to: number };
}

export function drawsOf({ sample, draftSamples = [] }: Work): Draw[] {
  return sample ? [sample, ...draftSamples] : [];
}

export function placeOfDraft(slots: number, journalRow: number): number {
  return slots + 1 + journalRow;
}

/** The place of a work's token, or of the draft `offset` rows after it. */
export function placeOf({ writeSlot, draftRow }: Work, offset: number, slots: number): number {
  return offset && draftRow !== undefined ? placeOfDraft(slots, draftRow + offset - 1) : writeSlot;
}
