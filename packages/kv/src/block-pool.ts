import { FreeList, type Ids } from "./free-list.ts";

/**
 * One pool of equal blocks, of which each holds either one recurrent state or a run of pages. A slot's number is its
 * block's, and page `p` lies in block ⌊p / pagesPerBlock⌋. As `Ids`, it hands out the pages.
 */
export class BlockPool implements Ids {
  readonly size: number;
  readonly blocks: number;
  readonly pagesPerBlock: number;
  readonly #empty: FreeList;
  /** The unused pages of each block that has both used and unused ones. */
  readonly #partial = new Map<number, number[]>();
  readonly #states = new Set<number>();
  readonly #onMove: (moves: ReadonlyMap<number, number>) => void;
  #usedPages = 0;

  /** `onMove` is given the new number of each page that has to leave its block, so that a state can have it. */
  constructor(blocks: number, pagesPerBlock: number, onMove: (moves: ReadonlyMap<number, number>) => void) {
    this.size = blocks * pagesPerBlock;
    this.blocks = blocks;
    this.pagesPerBlock = pagesPerBlock;
    this.#empty = new FreeList("block", blocks);
    this.#onMove = onMove;
  }

  /** Room in pages, wherever it lies. */
  get length(): number {
    return this.size - this.#states.size * this.pagesPerBlock - this.#usedPages;
  }

  contains(page: number): boolean {
    return page >= 0 && page < this.size;
  }

  #pagesOf(block: number): number[] {
    return Array.from({ length: this.pagesPerBlock }, (_, index) => block * this.pagesPerBlock + index);
  }

  /** Fills the blocks that are in use first, which keeps the others whole for states. */
  take(): number {
    const block = this.#partial.keys().next().value ?? this.#empty.take();
    const unused = this.#partial.get(block) ?? this.#pagesOf(block).reverse();
    const page = unused.pop()!;
    if (unused.length > 0) this.#partial.set(block, unused);
    else this.#partial.delete(block);
    this.#usedPages++;
    return page;
  }

  give(pages: readonly number[]): void {
    for (const page of pages.toReversed()) {
      const block = Math.floor(page / this.pagesPerBlock);
      const unused = this.#partial.get(block) ?? [];
      this.#partial.set(block, unused);
      if (unused.push(page) < this.pagesPerBlock) continue;
      this.#partial.delete(block);
      this.#empty.give([block]);
    }
    this.#usedPages -= pages.length;
  }

  /** Moves the pages of the emptiest block into the gaps of others, which are enough if there is room for a state. */
  #vacate(): number {
    const [block, unused] = [...this.#partial].reduce((a, b) => (b[1].length > a[1].length ? b : a));
    const used = this.#pagesOf(block).filter((page) => !unused.includes(page));
    this.#partial.delete(block);
    this.#usedPages -= used.length;
    this.#onMove(new Map(used.map((page) => [page, this.take()])));
    return block;
  }

  /** Up to `size` slots, each of which takes a block while it is in use. */
  slots(label: string, size: number): Ids {
    const taken = new Set<number>();
    const room = (): number => Math.floor(this.length / this.pagesPerBlock);
    return {
      size,
      get length(): number {
        return Math.min(size - taken.size, room());
      },
      contains: (slot) => slot >= 0 && slot < this.blocks,
      take: (preferred) => {
        const block = this.#empty.length > 0 ? this.#empty.take(preferred) : this.#vacate();
        this.#states.add(block);
        taken.add(block);
        return block;
      },
      give: (slots) => {
        for (const slot of slots) for (const set of [taken, this.#states]) set.delete(slot);
        this.#empty.give(slots);
      },
      audit: (held) => {
        if (held.length === taken.size && new Set(held).isSupersetOf(taken)) return;
        throw new Error(`a ${label} has leaked or is owned twice: [${[...taken]}] are taken, and [${held}] are held`);
      },
    };
  }

  audit(held: readonly number[]): void {
    const byBlock = Map.groupBy([...held, ...[...this.#partial.values()].flat()], (page) =>
      Math.floor(page / this.pagesPerBlock),
    );
    for (const [block, pages] of byBlock) {
      if (pages.length === this.pagesPerBlock && new Set(pages).size === pages.length) continue;
      throw new Error(`a page of block ${block} has leaked or is owned twice`);
    }
    this.#empty.audit([...byBlock.keys(), ...this.#states]);
    if (held.length !== this.#usedPages) throw new Error("the count of used pages is wrong");
  }
}
