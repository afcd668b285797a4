import { PageCosts } from "./costs.ts";
import { type Ranked, ranked } from "./order.ts";
import type { Sequence, State } from "./types.ts";

/** A sequence that may run, and how many of its uncomputed tokens have pages set aside. */
export interface Grant extends Ranked {
  readonly tokens: number;
}

export interface Allocation {
  /** In turn. A sequence whose next token is being sampled has a grant of 0; one that lacks a page has none. */
  readonly grants: readonly Grant[];
  /** Last in turn first. */
  readonly preempt: readonly number[];
}

interface Upkeep extends Allocation {
  /** The pages that are left for admissions. It is negative if even the headroom is short. */
  readonly room: number;
  /** For each running sequence, in turn: how much larger `room` would be without it. */
  readonly claims: ReadonlyMap<Ranked, number>;
}

/** Allocates pages to running sequences, then admits at most `maxAdmissions` waiting ones. */
export function allocatePages(state: State, maxAdmissions: number): Allocation {
  const costs = new PageCosts(state);
  const queue = ranked(state.sequences);
  const upkeep = keepRunning(queue, state, costs);
  // A preempted sequence is first in the queue, so nothing is admitted in its place.
  if (upkeep.preempt.length > 0) return upkeep;
  const { grants, preempt } = admit(queue, upkeep, costs, state.freeSlots, maxAdmissions);
  const displaced = new Set(preempt);
  const kept = upkeep.grants.filter(({ sequence }) => !displaced.has(sequence.id));
  return { grants: [...kept, ...grants].sort((a, b) => a.rank - b.rank), preempt };
}

/** Gives running sequences their pages in turn, and preempts the last ones for a sequence that can't go on without. */
function keepRunning(queue: readonly Ranked[], state: State, costs: PageCosts): Upkeep {
  const running = queue.filter(({ sequence }) => sequence.computed > 0);
  const claims = new Map(running.map((entry) => [entry, costs.freedBy(entry.sequence)]));
  const grants: Grant[] = [];
  const preempt: number[] = [];
  let freePages = state.freePages;
  let headroom = 0;

  // Victims leave from the end of `running`, which the loop has not reached, so none has been granted anything.
  for (const entry of running) {
    const { id, known, computed } = entry.sequence;
    const held = costs.pagesFor(computed);
    const missing = costs.pagesFor(known) - held;
    const needsPageNow = missing > 0 && computed % state.pageSize === 0;
    while (needsPageNow && freePages === 0 && id !== running.at(-1)!.sequence.id) {
      const victim = running.pop()!.sequence;
      preempt.push(victim.id);
      freePages += costs.freedBy(victim);
    }
    if (needsPageNow && freePages === 0) break;
    // Pages for the whole prompt are set aside, though this step may use few, so no later sequence takes them.
    const granted = Math.min(missing, freePages);
    freePages -= granted;
    headroom += costs.headroom(entry.sequence);
    claims.set(entry, claims.get(entry)! + granted + costs.headroom(entry.sequence));
    grants.push({ ...entry, tokens: Math.min(known, (held + granted) * state.pageSize) - computed });
  }
  return { grants, preempt, room: freePages - headroom, claims };
}

/**
 * Admits waiting sequences in turn. One of a group that doesn't fit is passed by other groups. That doesn't delay the
 * first of a group, since it displaces the sequences behind it as soon as those ahead of it leave enough room.
 */
function admit(queue: readonly Ranked[], upkeep: Upkeep, costs: PageCosts, slots: number, most: number): Allocation {
  const { claims } = upkeep;
  const grants: Grant[] = [];
  const passedGroups = new Set<Sequence["group"]>();
  // A slot is taken only from a group that has another.
  const maySpareSlot = [...claims.keys()].some(({ rank }) => rank > 0);
  let { room } = upkeep;
  let claimedBehind = [...claims.values()].reduce((sum, claim) => sum + claim, 0);
  let anyAhead = false;

  for (const entry of queue) {
    if (claims.has(entry)) {
      claimedBehind -= claims.get(entry)!;
      anyAhead = true;
      continue;
    }
    const { sequence, rank } = entry;
    const { id, promptLength, known, group } = sequence;
    if (known === 0 || passedGroups.has(group)) continue;
    if (grants.length === most) break;
    // The last token must run for its logits, and recurrent state can't be rewound to it: a hit on all is a miss.
    const { cached = 0, sharedPages = 0 }: Partial<Sequence> = (sequence.cached ?? 0) < known ? sequence : {};
    const pages = costs.toAdmit(sequence) - sharedPages;
    const hasSlot = grants.length < slots;
    if (hasSlot && pages <= room) {
      room -= pages + costs.headroom(sequence);
      anyAhead = true;
      grants.push({ sequence: { id, promptLength, known, computed: cached }, rank, tokens: known - cached });
      continue;
    }
    if (group === undefined) break;
    // Its shared pages may be the victims' own, so they can't count beside what the victims free.
    const wouldFit = pages <= room || costs.toAdmit(sequence) <= room + claimedBehind || !anyAhead;
    if (rank === 0 && wouldFit && (hasSlot || maySpareSlot)) return { grants, preempt: victims(claims, pages - room) };
    passedGroups.add(group);
  }
  return { grants, preempt: [] };
}

/** The last running sequences, one at least, that free the missing pages. The next plan admits in their place. */
function victims(claims: ReadonlyMap<Ranked, number>, missingPages: number): number[] {
  const ids: number[] = [];
  let freed = 0;
  for (const [{ sequence }, claim] of [...claims].reverse()) {
    ids.push(sequence.id);
    freed += claim;
    if (freed >= missingPages) break;
  }
  return ids;
}
