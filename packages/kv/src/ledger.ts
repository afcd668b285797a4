import { FreeList } from "./free-list.ts";

export interface KvLedgerOptions {
  readonly pages: number;
  /** Tokens in a page. */
  readonly pageSize: number;
  /** Recurrent states, and so the most sequences that can be held at once. */
  readonly slots: number;
}

export interface Want {
  readonly id: number;
  /** The total that the sequence is to have room for, with what it has already. */
  readonly tokens: number;
}

interface Holding {
  readonly slot: number;
  readonly pages: number[];
}

/**
 * Records which sequence holds which pages and which slot. Both are numbered from 0. Through a `PrefixCache`,
 * sequences share the pages of a common beginning, which none of them writes to.
 */
export class KvLedger {
  readonly pageSize: number;
  readonly slots: number;
  readonly #pages: FreeList;
  readonly #slots: FreeList;
  readonly #holdings = new Map<number, Holding>();
  /** For each page, how many sequences hold it, and how many entries of the cache keep it. */
  readonly #holders: Int32Array;
  readonly #keepers: Int32Array;
  #heldPages = 0;
  #reclaim?: () => void;

  constructor({ pages, pageSize, slots }: KvLedgerOptions) {
    this.pageSize = whole("pageSize", pageSize, 1);
    this.#pages = new FreeList("page", whole("pages", pages, 0));
    this.#slots = new FreeList("slot", whole("slots", slots, 0));
    this.slots = slots;
    this.#holders = new Int32Array(pages);
    this.#keepers = new Int32Array(pages);
  }

  /** Pages that no sequence holds. The cache may keep some of them until they are needed. */
  get freePages(): number {
    return this.#pages.size - this.#heldPages;
  }

  get freeSlots(): number {
    return this.#slots.length;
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
      const holding = this.#holdings.get(id);
      if (!holding) newSlots++;
      newPages += Math.max(0, pages - (holding?.pages.length ?? 0));
    }
    if (newPages > this.freePages || newSlots > this.freeSlots) return false;

    for (const [id, pages] of targets) {
      const holding = this.#holdings.get(id) ?? { slot: this.#slots.take(), pages: [] };
      this.#holdings.set(id, holding);
      while (holding.pages.length < pages) holding.pages.push(this.#takePage());
    }
    return true;
  }

  /** Token `t` is in page `pagesOf(id)[Math.floor(t / pageSize)]`. This is the ledger's own list, not a copy. */
  pagesOf(id: number): readonly number[] {
    return this.#holding(id).pages;
  }

  slotOf(id: number): number {
    return this.#holding(id).slot;
  }

  /** How many of a sequence's pages others hold too, so that releasing it won't free them. */
  sharedPages(id: number): number {
    return this.countHeld(this.pagesOf(id), 2);
  }

  /** Frees what a sequence holds, if anything. */
  release(id: number): void {
    const holding = this.#holdings.get(id);
    if (!holding) return;
    this.#holdings.delete(id);
    this.#letGo(holding.pages);
    this.#slots.give([holding.slot]);
  }

  /** Throws if a page or a slot has leaked or is owned twice. With a cache, call its `audit`, which gives `kept`. */
  audit(kept: readonly number[] = []): void {
    const holdings = [...this.#holdings.values()];
    const held = holdings.flatMap(({ pages }) => pages);
    this.#pages.audit([...new Set([...held, ...kept])]);
    this.#slots.audit(holdings.map(({ slot }) => slot));
    for (const [counts, pages] of [[this.#holders, held] as const, [this.#keepers, kept] as const]) {
      const left = counts.slice();
      for (const page of pages) left[page]!--;
      const wrong = left.findIndex((count) => count !== 0);
      if (wrong >= 0)
        throw new Error(`page ${wrong} is owned twice, or has leaked: its count is off by ${left[wrong]}`);
    }
    if (new Set(held).size !== this.#heldPages) throw new Error("the count of free pages is wrong");
  }

  /** @internal `reclaim` drops an entry of the cache that keeps a free page. */
  reclaimWith(reclaim: () => void): void {
    if (this.#reclaim) throw new RangeError("the ledger has a cache already");
    this.#reclaim = reclaim;
  }

  /** @internal How many pages at the start of the list have at least that many holders. */
  countHeld(pages: readonly number[], holders: number): number {
    const end = pages.findIndex((page) => this.#holders[page]! < holders);
    return end < 0 ? pages.length : end;
  }

  /** @internal The pages of a sequence's first tokens, which stay as they are until they are dropped. */
  keep(id: number, tokens: number): number[] {
    const pages = this.pagesOf(id).slice(0, Math.ceil(tokens / this.pageSize));
    if (pages.length * this.pageSize < tokens) throw new RangeError(`sequence ${id} has no room for ${tokens} tokens`);
    for (const page of pages) this.#keepers[page]!++;
    return pages;
  }

  /** @internal */
  drop(pages: readonly number[]): void {
    this.#pages.give(pages.filter((page) => --this.#keepers[page]! + this.#holders[page]! === 0));
  }

  /** @internal Starts a sequence on kept pages. */
  share(id: number, pages: number[]): void {
    if (this.#holdings.has(id)) throw new RangeError(`sequence ${id} has started already`);
    if (this.freeSlots === 0) throw new RangeError(`no slot is free for sequence ${id}`);
    this.#holdings.set(id, { slot: this.#slots.take(), pages });
    for (const page of pages) this.#hold(page);
  }

  /** @internal Gives the sequence a last page of its own, to write to. That may be the one it had. */
  replaceLastPage(id: number): { from: number; to: number } {
    const { pages } = this.#holding(id);
    const from = pages.pop()!;
    this.#letGo([from]);
    pages.push(this.#takePage());
    return { from, to: pages.at(-1)! };
  }

  #hold(page: number): number {
    if (this.#holders[page]!++ === 0) this.#heldPages++;
    return page;
  }

  #letGo(pages: readonly number[]): void {
    const unheld = pages.filter((page) => --this.#holders[page]! === 0);
    this.#heldPages -= unheld.length;
    this.#pages.give(unheld.filter((page) => this.#keepers[page] === 0));
  }

  #takePage(): number {
    if (this.freePages === 0) throw new RangeError("no page is free");
    while (this.#pages.length === 0) this.#reclaim!();
    return this.#hold(this.#pages.take());
  }

  #holding(id: number): Holding {
    const holding = this.#holdings.get(id);
    if (!holding) throw new RangeError(`sequence ${id} holds nothing; reserve for it first`);
    return holding;
  }
}

/** @internal */
export function whole(name: string, value: number, least: number): number {
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new RangeError(`${name} is ${value}; it must be a whole number from ${least}`);
}
