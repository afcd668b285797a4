import type { Sequence, State } from "./types.ts";

/** A newcomer must leave those ahead of it room for this many more tokens each, or it would soon be preempted. */
const HEADROOM_TOKENS = 16;

/** A sequence that may run, and how many more of its tokens have pages. */
export interface Grant {
  readonly sequence: Sequence;
  readonly tokens: number;
}

export interface Memory {
  /** Oldest first. A sequence that waits for its token is here with no tokens; one that waits for a page is not. */
  readonly grants: readonly Grant[];
  /** Youngest first. */
  readonly preempt: readonly number[];
}

/** Shares the pool out by age, and admits at most `maxAdmissions` waiting sequences to what is left. */
export function shareMemory(state: State, maxAdmissions: number): Memory {
  const pagesFor = (tokens: number): number => Math.ceil(tokens / state.pageSize);
  const headroomOf = ({ known }: Sequence): number => pagesFor(known + HEADROOM_TOKENS) - pagesFor(known);
  const holders = state.sequences.filter((sequence) => sequence.computed > 0);
  const grants: Grant[] = [];
  const preempt: number[] = [];
  let freePages = state.freePages;
  let headroom = 0;

  // Victims leave from the end of `holders`, which the loop has not reached, so none has been granted anything.
  for (const sequence of holders) {
    const held = pagesFor(sequence.computed);
    const missing = pagesFor(sequence.known) - held;
    const needsPageNow = missing > 0 && sequence.computed % state.pageSize === 0;
    while (needsPageNow && freePages === 0 && sequence !== holders.at(-1)) {
      const victim = holders.pop()!;
      preempt.push(victim.id);
      freePages += pagesFor(victim.computed) - (victim.sharedPages ?? 0);
    }
    if (needsPageNow && freePages === 0) break;
    // The whole prompt's pages are set aside, though this step may use few of them: nobody younger can take them.
    const granted = Math.min(missing, freePages);
    freePages -= granted;
    headroom += headroomOf(sequence);
    grants.push({ sequence, tokens: Math.min(sequence.known, (held + granted) * state.pageSize) - sequence.computed });
  }
  // A victim is first in line to come back.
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
