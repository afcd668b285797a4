import { BlockPool } from "./block-pool.ts";
import { FreeList, type Ids } from "./free-list.ts";

export interface KvLedgerOptions {
  readonly pages: number;
  /** Tokens in a page. */
  readonly pageSize: number;
  /** Recurrent states, and so the most sequences that can be held at once. */
  readonly slots: number;
  /**
   * Draws pages, slots and snapshots from one pool, in which a state takes the room of `pagesPerSlot` pages. `pages` is
   * then the whole pool, and a multiple of that. A slot's number is below `pages / pagesPerSlot`. To make a state's room
   * whole, the ledger may give pages other numbers whenever a slot is taken, and calls `copyPage` for each.
   */
  readonly shared?: { readonly pagesPerSlot: number; copyPage(from: number, to: number): void } | undefined;
}

export interface Want {
  readonly id: number;
  /** The total number of tokens to make room for, counting those that the sequence has already. */
  readonly tokens: number;
}

interface Allocation {
  /** Absent only while a sequence is being resumed from the cache. */
  slot: number | undefined;
  readonly pages: number[];
}

/**
 * The block manager: it records which KV pages and which state slot each sequence holds, both numbered from 0. Through
 * a `PrefixCache`, sequences share the pages of a common prefix, which none of them writes to.
 */
export class KvLedger {
  readonly pageSize: number;
  readonly slots: number;
  /** What a slot takes from `freePages`. It is zero unless the pool is shared. */
  readonly pagesPerSlot: number;
  readonly #pages: Ids;
  readonly #slots: Ids;
  readonly #blocks: BlockPool | undefined;
  /** The page lists of the cache's entries. */
  readonly #kept = new Set<number[]>();
  readonly #allocations = new Map<number, Allocation>();
  /** Reference counts by page: of the sequences that hold it, and of the cache entries that keep it. */
  readonly #sequenceRefs: Int32Array;
  readonly #cacheRefs: Int32Array;
  #heldPages = 0;
  #reclaim?: () => boolean;

  constructor({ pages, pageSize, slots, shared }: KvLedgerOptions) {
    this.pageSize = whole("pageSize", pageSize, 1);
    this.slots = whole("slots", slots, 0);
    this.pagesPerSlot = shared ? whole("pagesPerSlot", shared.pagesPerSlot, 1) : 0;
    whole("pages", pages, 0);
    if (shared) {
      const blocks = whole("pages / pagesPerSlot", pages / shared.pagesPerSlot, 0);
      this.#blocks = new BlockPool(blocks, shared.pagesPerSlot, (moves) => {
        for (const [from, to] of moves) shared.copyPage(from, to);
        this.#renumber(moves);
      });
    }
    this.#pages = this.#blocks ?? new FreeList("page", pages);
    this.#slots = this.#blocks?.slots("slot", slots) ?? new FreeList("slot", slots);
    this.#sequenceRefs = new Int32Array(pages);
    this.#cacheRefs = new Int32Array(pages);
  }

  /** Pages that no sequence holds. The cache may keep some of them until they are needed. */
  get freePages(): number {
    return this.#pages.size - this.#heldPages - this.pagesPerSlot * this.#allocations.size;
  }

  /** Pages that sequences hold. */
  get heldPages(): number {
    return this.#heldPages;
  }

  get freeSlots(): number {
    return this.slots - this.#allocations.size;
  }

  /** Gives each sequence a slot and grows it to hold its tokens. If they don't all fit, nothing changes. */
  reserve(wants: readonly Want[]): boolean {
    const targets = new Map<number, number>();
    for (const { id, tokens } of wants) {
      const pages = Math.ceil(whole("tokens", tokens, 0) / this.pageSize);
      targets.set(id, Math.max(pages, targets.get(id) ?? 0));
    }

    let newPages = 0;
    let newSlots = 0;
    for (const [id, pages] of targets) {
      const allocation = this.#allocations.get(id);
      if (!allocation) newSlots++;
      newPages += Math.max(0, pages - (allocation?.pages.length ?? 0));
    }
    if (newPages + newSlots * this.pagesPerSlot > this.freePages || newSlots > this.freeSlots) return false;

    for (const [id, pages] of targets) {
      const allocation = this.#allocations.get(id) ?? { slot: this.#takeSlot()!, pages: [] };
      this.#allocations.set(id, allocation);
      while (allocation.pages.length < pages) allocation.pages.push(this.#takePage());
    }
    return true;
  }

  /** Token `t` is in page `pagesOf(id)[Math.floor(t / pageSize)]`. This is the ledger's own list, not a copy. */
  pagesOf(id: number): readonly number[] {
    return this.#allocation(id).pages;
  }

  slotOf(id: number): number {
    return this.#allocation(id).slot!;
  }

  /** How many of a sequence's pages others hold too, so that releasing it won't free them. */
  sharedPages(id: number): number {
    return this.countHeld(this.pagesOf(id), 2);
  }

  /** Frees the pages that a sequence holds beyond its first `tokens`, such as those reserved for rejected drafts. */
  trim(id: number, tokens: number): void {
    const { pages } = this.#allocation(id);
    const kept = Math.ceil(whole("tokens", tokens, 0) / this.pageSize);
    if (pages.length > kept) this.#unref(pages.splice(kept));
  }

  /** Frees what a sequence holds, if anything. */
  release(id: number): void {
    const allocation = this.#allocations.get(id);
    if (!allocation) return;
    this.#allocations.delete(id);
    this.#unref(allocation.pages);
    this.#slots.give([allocation.slot!]);
  }

  /** Throws if a page or a slot has leaked or is owned twice. With a cache, call its `audit`, which gives `kept`. */
  audit(kept: readonly number[] = []): void {
    const allocations = [...this.#allocations.values()];
    const held = allocations.flatMap(({ pages }) => pages);
    this.#pages.audit([...new Set([...held, ...kept])]);
    this.#slots.audit(allocations.map(({ slot }) => slot!));
    for (const [counts, pages] of [[this.#sequenceRefs, held] as const, [this.#cacheRefs, kept] as const]) {
      const left = counts.slice();
      for (const page of pages) left[page]!--;
      const wrong = left.findIndex((count) => count !== 0);
      if (wrong >= 0)
        throw new Error(`page ${wrong} is owned twice, or has leaked: its count is off by ${left[wrong]}`);
    }
    if (new Set(held).size !== this.#heldPages) throw new Error("the count of free pages is wrong");
  }

  /** @internal Registers the cache's eviction, which frees some of what only the cache keeps, or else gives false. */
  reclaimWith(reclaim: () => boolean): void {
    if (this.#reclaim) throw new RangeError("the ledger has a cache already");
    this.#reclaim = reclaim;
  }

  /** @internal How many pages at the start of the list have at least that many holders. */
  countHeld(pages: readonly number[], holders: number): number {
    const end = pages.findIndex((page) => this.#sequenceRefs[page]! < holders);
    return end < 0 ? pages.length : end;
  }

  /** @internal Takes a cache reference to the pages of a sequence's first `tokens`, until `drop` returns it. */
  keep(id: number, tokens: number): number[] {
    const pages = this.pagesOf(id).slice(0, Math.ceil(tokens / this.pageSize));
    if (pages.length * this.pageSize < tokens) throw new RangeError(`sequence ${id} has no room for ${tokens} tokens`);
    for (const page of pages) this.#cacheRefs[page]!++;
    this.#kept.add(pages);
    return pages;
  }

  /** @internal */
  drop(pages: number[]): void {
    this.#kept.delete(pages);
    this.#pages.give(pages.filter((page) => --this.#cacheRefs[page]! + this.#sequenceRefs[page]! === 0));
  }

  /** @internal Starts a sequence on pages that the cache keeps. `giveSlot` must follow. */
  share(id: number, pages: number[]): void {
    if (this.#allocations.has(id)) throw new RangeError(`sequence ${id} has started already`);
    if (this.freeSlots === 0) throw new RangeError(`no slot is free for sequence ${id}`);
    this.#allocations.set(id, { slot: undefined, pages });
    for (const page of pages) this.#ref(page);
  }

  /** @internal Gives nothing if the cache can free no room for it. */
  giveSlot(id: number, preferred?: number): number | undefined {
    const allocation = this.#allocation(id);
    allocation.slot = this.#takeSlot(preferred);
    return allocation.slot;
  }

  /** @internal Up to `count` slots for snapshots on the device, and the first number that none of them can have. */
  snapshotSlots(count: number): { ids: Ids; end: number } {
    if (this.#blocks) return { ids: this.#blocks.slots("snapshot slot", count), end: this.#blocks.blocks };
    return { ids: new FreeList("snapshot slot", count, this.slots), end: this.slots + count };
  }

  /** @internal Copy-on-write: gives the sequence a private last page, which may be the same one after an eviction. */
  replaceLastPage(id: number): { from: number; to: number } {
    const { pages } = this.#allocation(id);
    const from = pages.pop()!;
    this.#unref([from]);
    pages.push(this.#takePage());
    return { from, to: pages.at(-1)! };
  }

  #ref(page: number): number {
    if (this.#sequenceRefs[page]!++ === 0) this.#heldPages++;
    return page;
  }

  #unref(pages: readonly number[]): void {
    const unheld = pages.filter((page) => --this.#sequenceRefs[page]! === 0);
    this.#heldPages -= unheld.length;
    this.#pages.give(unheld.filter((page) => this.#cacheRefs[page] === 0));
  }

  #takePage(): number {
    if (this.freePages === 0) throw new RangeError("no page is free");
    while (this.#pages.length === 0) if (!this.#reclaim!()) throw new Error("the cache did not give back a free page");
    return this.#ref(this.#pages.take());
  }

  #takeSlot(preferred?: number): number | undefined {
    while (this.#slots.length === 0) if (!this.#reclaim!()) return undefined;
    return this.#slots.take(preferred);
  }

  #renumber(moves: ReadonlyMap<number, number>): void {
    for (const refs of [this.#sequenceRefs, this.#cacheRefs]) {
      for (const [from, to] of moves) [refs[to], refs[from]] = [refs[from]!, 0];
    }
    // All pages of a move come from one block, so a comparison spares most of the look-ups.
    const [first, last] = [Math.min(...moves.keys()), Math.max(...moves.keys())];
    for (const pages of [...this.#kept, ...this.#allocations.values().map(({ pages }) => pages)]) {
      for (const [index, page] of pages.entries()) if (page >= first && page <= last) pages[index] = moves.get(page)!;
    }
  }

  #allocation(id: number): Allocation {
    const allocation = this.#allocations.get(id);
    if (!allocation) throw new RangeError(`sequence ${id} holds nothing; reserve for it first`);
    return allocation;
  }
}

/** @internal */
export function whole(name: string, value: number, least: number): number {
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new RangeError(`${name} is ${value}; it must be a whole number from ${least}`);
}
