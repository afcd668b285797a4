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

/** Records which sequence owns which pages and which slot. Both are numbered from 0. */
export class KvLedger {
  readonly pageSize: number;
  readonly #pages: FreeList;
  readonly #slots: FreeList;
  readonly #holdings = new Map<number, Holding>();

  constructor({ pages, pageSize, slots }: KvLedgerOptions) {
    this.pageSize = whole("pageSize", pageSize, 1);
    this.#pages = new FreeList("page", whole("pages", pages, 0));
    this.#slots = new FreeList("slot", whole("slots", slots, 0));
  }

  get freePages(): number {
    return this.#pages.length;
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
      while (holding.pages.length < pages) holding.pages.push(this.#pages.take());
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

  /** Frees what a sequence holds, if anything. */
  release(id: number): void {
    const holding = this.#holdings.get(id);
    if (!holding) return;
    this.#holdings.delete(id);
    this.#pages.give(holding.pages);
    this.#slots.give([holding.slot]);
  }

  /** Throws if a page or a slot has leaked or is owned twice. */
  audit(): void {
    const holdings = [...this.#holdings.values()];
    this.#pages.audit(holdings.flatMap(({ pages }) => pages));
    this.#slots.audit(holdings.map(({ slot }) => slot));
  }

  #holding(id: number): Holding {
    const holding = this.#holdings.get(id);
    if (!holding) throw new RangeError(`sequence ${id} holds nothing; reserve for it first`);
    return holding;
  }
}

function whole(name: string, value: number, least: number): number {
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new RangeError(`${name} is ${value}; it must be a whole number from ${least}`);
}
