import type { RowEdits, SampleSettings, Segment } from "@luce/ggml";

/** In place of a token: the one last sampled for the segment's slot, which has not left the device. */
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
  /** For a pass of the draft head: the row of `Stage.hidden` that it starts from. */
  readonly hiddenRow?: number;
}

export function drawsOf({ sample, draftSamples = [] }: Work): Draw[] {
  return sample ? [sample, ...draftSamples] : [];
}

/** Where `Stage.hidden` keeps the state after the draft in this row of the journals. */
export function hiddenRowOf(slots: number, journalRow: number): number {
  return slots + 1 + journalRow;
}
