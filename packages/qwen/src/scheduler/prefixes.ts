// Where requests resume from the prefix cache, where they leave snapshots in it, and who waits for whom.
import { type KvLedger, type PrefixCache, PrefixTree } from "@luce/kv";
import type { Task } from "../runtime/runner.ts";
import type { Generation } from "./sequence.ts";

/** Snapshots that one step can take inside its prompt slices. */
export const SNAPSHOTS_PER_STEP = 24;
/** A snapshot that saves fewer tokens than this over an earlier one is not worth its slot. */
const LEAST_GAIN = 16;
/** Prompts that share fewer tokens than this beyond what is cached are not worth a wait, or a snapshot on a guess. */
const LEAST_SHARED = 64;

/** Marks a position, or gives the mark just before it that will do. */
function markNear({ marks }: Generation, position: number): number {
  const near = marks.values().find((mark) => mark <= position && position - mark < LEAST_GAIN);
  if (near === undefined && position >= LEAST_GAIN) marks.add(position);
  return near ?? position;
}

/** The last token is always computed, for its logits. */
function skippable({ prompt }: Generation): Int32Array {
  return prompt.subarray(0, -1);
}

export class Prefixes {
  readonly #cache: PrefixCache;
  readonly #ledger: KvLedger;
  readonly #prompts = new PrefixTree<Generation>();

  constructor(cache: PrefixCache, ledger: KvLedger) {
    this.#cache = cache;
    this.#ledger = ledger;
  }

  arrive(generation: Generation): void {
    markNear(generation, generation.promptLength - 1);
    this.#prompts.add(skippable(generation), generation);
  }

  /** Call it before the ledger releases the sequence. What a cancelled request has computed is kept too. */
  leave(generation: Generation): void {
    this.#prompts.delete(generation);
    const tokens = generation.computedTokens();
    if (!tokens || tokens.length < LEAST_GAIN || markNear(generation, tokens.length) !== tokens.length) return;
    this.#cache.store(generation.id, tokens, generation.marks);
  }

  /** Tells the planner what is shared and cached. It admits at most `admissions`, so only that many are looked up. */
  survey(generations: readonly Generation[], admissions: number): void {
    let left = admissions;
    for (const generation of generations) {
      if (generation.computed > 0) generation.sharedPages = this.#ledger.sharedPages(generation.id);
      else if (left > 0 && generation.known > 0 && this.#lookUp(generation)) left--;
    }
  }

  /** Gives false if the request had better wait for an older one, which is still to compute their common beginning. */
  #lookUp(generation: Generation): boolean {
    const { cached, sharedPages, common } = this.#cache.match(skippable(generation));
    generation.cached = cached;
    generation.sharedPages = sharedPages;
    if (common >= cached + LEAST_SHARED) markNear(generation, common);
    for (const { value: other, common: shared } of this.#prompts.neighbours(generation)) {
      if (shared < cached + LEAST_SHARED) break;
      const position = markNear(generation, shared);
      if (other.id > generation.id || other.ended || other.computed >= position) continue;
      other.marks.add(position);
      generation.leader = { generation: other, position };
      return false;
    }
    return true;
  }

  resume(generations: readonly Generation[]): void {
    this.#cache.resume(generations.map((generation) => ({ id: generation.id, tokens: skippable(generation) })));
  }

  /** Queues a step through `queue`, with the snapshots that its tasks pass, and enters those in the cache. */
  withSnapshots<T>(tasks: readonly Task[], generations: readonly Generation[], queue: (tasks: Task[]) => T): T {
    const kept: { generation: Generation; length: number; slot?: number | undefined }[] = [];
    let room = SNAPSHOTS_PER_STEP;
    const marked = tasks.map((task, index): Task => {
      const generation = generations[index]!;
      const end = task.from + task.tokens.length;
      const marks = [...generation.marks].filter((mark) => mark > task.from && mark <= end).sort((a, b) => a - b);
      const snapshots = marks.flatMap((length) => {
        const slot = length < end && room-- > 0 ? this.#cache.claim() : undefined;
        if (slot !== undefined || length === end || !this.#cache.recurrent) kept.push({ generation, length, slot });
        return slot === undefined ? [] : { offset: length - task.from, slot };
      });
      return { ...task, snapshots };
    });
    const result = queue(marked);
    for (const { generation, length, slot } of kept) {
      this.#cache.store(generation.id, generation.prompt.subarray(0, length), generation.marks, slot);
    }
    return result;
  }
}
