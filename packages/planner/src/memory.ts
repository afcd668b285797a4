import type { Sequence, State } from "./types.ts";

/** Admission leaves each older sequence room for this many more tokens, or the new one would soon be preempted. */
const HEADROOM_TOKENS = 16;

/** A sequence that may run, and how many of its uncomputed tokens have pages set aside. */
export interface Grant {
  readonly sequence: Sequence;
  readonly tokens: number;
}

export interface Allocation {
  /** Oldest first. A sequence whose next token is being sampled has a grant of 0; one that lacks a page has none. */
  readonly grants: readonly Grant[];
  /** Youngest first. */
  readonly preempt: readonly number[];
}

/** Allocates pages to running sequences, oldest first, then admits at most `maxAdmissions` waiting ones. */
export function allocatePages(state: State, maxAdmissions: number): Allocation {
  const pagesFor = (tokens: number): number => Math.ceil(tokens / state.pageSize);
  const headroomOf = ({ known }: Sequence): number => pagesFor(known + HEADROOM_TOKENS) - pagesFor(known);
  const running = state.sequences.filter((sequence) => sequence.computed > 0);
  const grants: Grant[] = [];
  const preempt: number[] = [];
  let freePages = state.freePages;
  let headroom = 0;

  // Victims leave from the end of `running`, which the loop has not reached, so none has been granted anything.
  for (const sequence of running) {
    const held = pagesFor(sequence.computed);
    const missing = pagesFor(sequence.known) - held;
    const needsPageNow = missing > 0 && sequence.computed % state.pageSize === 0;
    while (needsPageNow && freePages === 0 && sequence !== running.at(-1)) {
      const victim = running.pop()!;
      preempt.push(victim.id);
      freePages += pagesFor(victim.computed) - (victim.sharedPages ?? 0);
    }
    if (needsPageNow && freePages === 0) break;
    // Pages for the whole prompt are set aside, though this step may use few, so no younger sequence takes them.
    const granted = Math.min(missing, freePages);
    freePages -= granted;
    headroom += headroomOf(sequence);
    grants.push({ sequence, tokens: Math.min(sequence.known, (held + granted) * state.pageSize) - sequence.computed });
  }
  // A preempted sequence is first in the queue, so nothing is admitted in its place.
  if (preempt.length > 0) return { grants, preempt };

  let admissions = Math.min(maxAdmissions, state.freeSlots);
  for (const sequence of state.sequences) {
    if (sequence.computed > 0 || sequence.known === 0) continue;
    const { known } = sequence;
    // The last token must run for its logits, and recurrent state can't be rewound to it: a hit on all is a miss.
    const { cached = 0, sharedPages = 0 }: Partial<Sequence> = (sequence.cached ?? 0) < known ? sequence : {};
    const pages = pagesFor(known) - sharedPages;
    if (admissions === 0 || pages + headroom > freePages) break;
    admissions--;
    freePages -= pages;
    headroom += headroomOf(sequence);
    const started = { id: sequence.id, promptLength: sequence.promptLength, known, computed: cached };
    grants.push({ sequence: started, tokens: known - cached });
  }
  return { grants, preempt };
}
