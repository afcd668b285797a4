// How sequences use the prefix cache: where they resume, and at which marks they leave snapshots.
import { type PrefixCache, PrefixTree } from "@luce/kv";
import { SNAPSHOTS_PER_STEP } from "../runtime/limits.ts";
import type { UnplacedSegment } from "../runtime/segment.ts";
import type { Archive } from "./archive/archive.ts";
import type { Sequence } from "./sequence.ts";

/** A snapshot that saves fewer tokens than this over an earlier one is not worth its slot. */
const MIN_SNAPSHOT_GAIN = 16;
/** Prompts that share fewer tokens than this beyond what is cached are not worth a wait, or a snapshot on a guess. */
const MIN_SHARED_TOKENS = 64;

/** An older sequence that has the same first `position` tokens, and will leave a snapshot after them. */
export interface Leader {
  readonly sequence: Sequence;
  readonly position: number;
}

export interface PrefixMatch {
  readonly cached: number;
  readonly sharedPages: number;
  readonly leader?: Leader;
}

/** The last token is always computed, for its logits. */
function skippable({ prompt }: Sequence): Int32Array {
  return prompt.cacheKeys.subarray(0, -1);
}

export class Prefixes {
  readonly #cache: PrefixCache;
  readonly #archive: Archive | undefined;
  readonly #prompts = new PrefixTree<Sequence>();
  /** For each sequence, the lengths at which it leaves a snapshot. */
  readonly #marks = new Map<Sequence, Set<number>>();

  constructor(cache: PrefixCache, archive?: Archive) {
    this.#archive = archive;
    this.#cache = cache;
  }

  /** Marks a position, or gives a mark just before it that will do. */
  #markNear(sequence: Sequence, position: number): number {
    const marks = this.#marks.get(sequence)!;
    const near = marks.values().find((mark) => mark <= position && position - mark < MIN_SNAPSHOT_GAIN);
    if (near === undefined && position >= MIN_SNAPSHOT_GAIN) marks.add(position);
    return near ?? position;
  }

  add(sequence: Sequence): void {
    this.#marks.set(sequence, new Set(sequence.request.marks));
    this.#markNear(sequence, sequence.promptLength - 1);
    this.#prompts.add(skippable(sequence), sequence);
  }

  /** Caches a prefix, whose state is in `slot` or else in the sequence's own, and offers it to the archive. */
  store(sequence: Sequence, keys: Int32Array, slot?: number): void {
    this.#cache.store(sequence.id, keys, this.#marks.get(sequence)!, slot);
    this.#archive?.offer(keys, () => this.#cache.locate(keys));
  }

  /** Caches what the sequence has computed, even if it was cancelled. Call it before the ledger releases its pages. */
  remove(sequence: Sequence): void {
    const keys = sequence.computedKeys;
    if (keys && keys.length >= MIN_SNAPSHOT_GAIN && this.#markNear(sequence, keys.length) === keys.length) {
      this.store(sequence, keys);
    }
    this.#prompts.delete(sequence);
    this.#marks.delete(sequence);
  }

  /** Finds what is cached of a waiting sequence's prompt, and marks where it differs from cached and live prompts. */
  lookUp(sequence: Sequence, mayLead: (other: Sequence) => boolean): PrefixMatch {
    const { cached, sharedPages, common } = this.#cache.match(skippable(sequence));
    if (common >= cached + MIN_SHARED_TOKENS) this.#markNear(sequence, common);
    for (const { value: other, common: shared } of this.#prompts.neighbours(sequence)) {
      if (shared < cached + MIN_SHARED_TOKENS) break;
      const position = this.#markNear(sequence, shared);
      if (other.id > sequence.id || other.ended || other.output.paused || other.computed >= position) continue;
      if (!mayLead(other)) continue;
      this.#marks.get(other)!.add(position);
      return { cached, sharedPages, leader: { sequence: other, position } };
    }
    return { cached, sharedPages };
  }

  resume(sequences: readonly Sequence[]): void {
    this.#cache.resume(sequences.map((sequence) => ({ id: sequence.id, tokens: skippable(sequence) })));
  }

  /** Adds a snapshot at each mark that the segments pass. Call `onQueued` once their step is queued, to cache those. */
  withSnapshots(
    segments: readonly UnplacedSegment[],
    sequences: readonly Sequence[],
  ): { marked: UnplacedSegment[]; onQueued(): void } {
    const entries: { sequence: Sequence; length: number; slot: number | undefined }[] = [];
    let room = SNAPSHOTS_PER_STEP;
    const marked = segments.map((segment, index): UnplacedSegment => {
      const sequence = sequences[index]!;
      const { position } = segment;
      const end = position + (segment.draftRow === undefined ? segment.tokens.length : 1);
      const passed = [...this.#marks.get(sequence)!].filter((mark) => mark > position && mark <= end);
      const snapshots = passed
        .sort((a, b) => a - b)
        .flatMap((length) => {
          // The state at a segment's end is copied from the sequence's own slot instead.
          const slot = length < end && room-- > 0 ? this.#cache.claim() : undefined;
          if (slot !== undefined || length === end || !this.#cache.recurrent) entries.push({ sequence, length, slot });
          // A mark with no snapshot must not stand in for a later one near it.
          else this.#marks.get(sequence)!.delete(length);
          return slot === undefined ? [] : { offset: length - position, slot };
        });
      return { ...segment, snapshots };
    });
    const onQueued = (): void => {
      for (const { sequence, length, slot } of entries) {
        this.store(sequence, sequence.prompt.cacheKeys.subarray(0, length), slot);
      }
    };
    return { marked, onQueued };
  }
}
