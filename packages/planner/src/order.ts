import type { Sequence } from "./types.ts";

/** A sequence, and how many of its group come before it. */
export interface Ranked<Member = Sequence> {
  readonly sequence: Member;
  readonly rank: number;
}

/** The first sequence of each group, then the second of each, and so on. Within a rank the given order stays. */
export function ranked<Member extends Pick<Sequence, "group">>(sequences: readonly Member[]): Ranked<Member>[] {
  const sizes = new Map<Sequence["group"], number>();
  const ranks: Ranked<Member>[][] = [];
  for (const sequence of sequences) {
    const rank = sizes.get(sequence.group) ?? 0;
    if (sequence.group !== undefined) sizes.set(sequence.group, rank + 1);
    ranks[rank] ??= [];
    ranks[rank].push({ sequence, rank });
  }
  return ranks.flat();
}

/** Sequences in the order in which `plan` gives them pages and slots. Without groups, that is the given order. */
export function inTurn<Member extends Pick<Sequence, "group">>(sequences: readonly Member[]): Member[] {
  return ranked(sequences).map(({ sequence }) => sequence);
}
