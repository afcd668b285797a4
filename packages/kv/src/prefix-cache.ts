import { FreeList, type Ids } from "./free-list.ts";
import { type KvLedger, whole } from "./ledger.ts";
import { PrefixTree, valuesUnder } from "./prefix-tree.ts";

/** Queues copies on the device, in order with its steps. */
export interface Copier {
  copyPage(from: number, to: number): void;
  copyState(from: number, to: number): void;
}

/**
 * Slots for snapshots of recurrent state. They are numbered after the ledger's: the device's, then the host's.
 * In a shared pool, `device` is the most that may lie there at once, and the host's are numbered after its blocks.
 */
export interface SnapshotSlots {
  readonly device: number;
  readonly host: number;
  /** A snapshot of fewer tokens is cheap to compute again, and is dropped in place of going to the host. */
  readonly spillTokens: number;
}

export interface Match {
  /** Tokens that need not be computed. */
  readonly cached: number;
  /** How many of the cached tokens' pages running sequences already hold, so that they need no free page. */
  readonly sharedPages: number;
  /** The longest prefix shared with any entry. It exceeds `cached` if no snapshot was taken at its end. */
  readonly common: number;
}

interface Entry {
  readonly length: number;
  readonly pages: number[];
  /** Absent if the model has no recurrent state. */
  slot: number | undefined;
}

/**
 * Prefixes that sequences can resume from: their KV pages, by reference, and a snapshot of the recurrent state after
 * them. Pages that only the cache keeps count as free in the ledger, which evicts entries when it needs them.
 */
export class PrefixCache {
  readonly #ledger: KvLedger;
  readonly #copier: Copier;
  readonly #snapshots: SnapshotSlots | undefined;
  readonly #onDevice: Ids;
  readonly #onHost: FreeList;
  readonly #tree = new PrefixTree<Entry>();
  /** Least recently used first. */
  readonly #entries = new Set<Entry>();
  /** Entries that a longer one extends, with no branch and no mark at their end. They are evicted first. */
  readonly #superseded = new Set<Entry>();
  /** Entries that sequences are resuming from, which must not be evicted meanwhile. */
  readonly #pinned = new Set<Entry>();
  /** Slots that `claim` gave, and that `store` has yet to take. */
  #claims = 0;

  /** Without `snapshots` the model has no recurrent state, so a sequence can resume at any token of an entry. */
  constructor(ledger: KvLedger, copier: Copier, snapshots?: SnapshotSlots) {
    const { ids, end } = ledger.snapshotSlots(whole("device", snapshots?.device ?? 0, 0));
    this.#ledger = ledger;
    this.#copier = copier;
    this.#snapshots = snapshots;
    this.#onDevice = ids;
    this.#onHost = new FreeList("snapshot slot", whole("host", snapshots?.host ?? 0, 0), end);
    ledger.reclaimWith(() => this.#reclaim());
  }

  /** Whether an entry needs a snapshot. */
  get recurrent(): boolean {
    return this.#snapshots !== undefined;
  }

  /** The entries, and how many of them have their snapshot on the host. */
  get size(): { entries: number; onHost: number } {
    return { entries: this.#entries.size, onHost: this.#onHost.size - this.#onHost.length };
  }

  /** The longest cached prefix of `tokens`; it changes nothing. Leave out a prompt's last token, which must run. */
  match(tokens: Int32Array): Match {
    const { entry, cached, common } = this.#find(tokens);
    const wholePages = entry?.pages.slice(0, Math.floor(cached / this.#ledger.pageSize)) ?? [];
    return { cached, common, sharedPages: this.#ledger.countHeld(wholePages, 1) };
  }

  /** Where exactly this prefix lies, if it is cached. That holds only until the next call that changes the cache. */
  locate(tokens: Int32Array): { readonly pages: readonly number[]; readonly slot: number | undefined } | undefined {
    const { entry, cached } = this.#find(tokens);
    return entry && cached === tokens.length ? { pages: entry.pages, slot: entry.slot } : undefined;
  }

  /**
   * Starts each sequence after the prefix that `match` gives for its tokens, and throws if there is none. Each takes a
   * slot, references to the cached pages, and a copy of a last page that is partly full.
   */
  resume(sequences: readonly { readonly id: number; readonly tokens: Int32Array }[]): void {
    const ledger = this.#ledger;
    const hits = sequences.map(({ id, tokens }) => {
      const { entry, cached } = this.#find(tokens);
      if (!entry) throw new RangeError(`nothing of sequence ${id} is cached`);
      return { id, entry, cached };
    });
    for (const { id, entry, cached } of hits) {
      ledger.share(id, entry.pages.slice(0, Math.ceil(cached / ledger.pageSize)));
      this.#touch(entry);
      this.#pinned.add(entry);
    }
    // Snapshots on the device go first: once they are copied, their room can be freed for the other sequences.
    const byEntry = Map.groupBy(hits, ({ entry }) => entry);
    const onDevice = [...byEntry].filter(([entry]) => this.#isOnDevice(entry));
    for (const [entry, [first]] of onDevice) this.#resumeFromDevice(first!.id, entry);
    const copied = new Map(onDevice.map(([entry, [first]]) => [entry, first!.id]));
    for (const { id, entry } of hits.filter(({ id, entry }) => copied.get(entry) !== id)) {
      const slot = ledger.giveSlot(id);
      if (slot === undefined) throw new RangeError(`the pool has no room for the state of sequence ${id}`);
      const source = copied.has(entry) ? ledger.slotOf(copied.get(entry)!) : entry.slot;
      if (source !== undefined) this.#copier.copyState(source, slot);
    }
    this.#pinned.clear();
    // Pages are copied last, since taking one can evict the entry that a later sequence resumes from.
    for (const { id } of hits.filter(({ cached }) => cached % ledger.pageSize !== 0)) {
      const { from, to } = ledger.replaceLastPage(id);
      if (from !== to) this.#copier.copyPage(from, to);
    }
  }

  /** If a shared pool has no other room, the sequence takes over the snapshot's slot, with the state in it. */
  #resumeFromDevice(id: number, entry: Entry): void {
    const source = entry.slot!;
    const slot = this.#ledger.giveSlot(id);
    if (slot !== undefined) this.#copier.copyState(source, slot);
    else {
      this.#spill(entry);
      this.#ledger.giveSlot(id, source);
    }
    this.#pinned.delete(entry);
  }

  /** A slot for a step to write a snapshot to, if one can be had. Hand it to `store` once that step is queued. */
  claim(): number | undefined {
    const { freePages, pagesPerSlot } = this.#ledger;
    if (freePages < pagesPerSlot * (this.#claims + 1)) return undefined;
    while (this.#onDevice.length === 0) {
      const onDevice = [...this.#entries].filter((entry) => this.#isOnDevice(entry)).length;
      if (onDevice + this.#claims < this.#onDevice.size) this.#reclaim();
      else if (onDevice > 0) this.#spill(this.#evictionCandidate((entry) => this.#isOnDevice(entry))!);
      else return undefined;
    }
    this.#claims++;
    return this.#onDevice.take();
  }

  /** A slot for a copy of a sequence's state. Where sequences leave no room for it, that is on the host. */
  #slotForCopy(): number | undefined {
    const slot = this.claim();
    if (slot === undefined) return this.#ledger.pagesPerSlot > 0 ? this.#takeHostSlot() : undefined;
    this.#claims--;
    return slot;
  }

  /**
   * Caches `tokens`, a prefix of sequence `id`. The state after them is in `claimed`, or else in the sequence's slot.
   * `marks` are the lengths at which a later request may branch off: shorter entries there count as recently used, and
   * the other shorter ones that nothing branches from are evicted first.
   */
  store(id: number, tokens: Int32Array, marks: ReadonlySet<number>, claimed?: number): void {
    if (claimed !== undefined) this.#claims--;
    let { entry, cached } = this.#find(tokens);
    if (entry && cached === tokens.length) {
      if (claimed !== undefined) this.#onDevice.give([claimed]);
    } else {
      const slot = claimed ?? (this.#snapshots && this.#slotForCopy());
      if (this.#snapshots && slot === undefined) return;
      if (slot !== claimed) this.#copier.copyState(this.#ledger.slotOf(id), slot!);
      entry = { length: tokens.length, pages: this.#ledger.keep(id, tokens.length), slot };
      this.#tree.add(tokens, entry);
    }
    this.#touch(entry);
    for (let node = this.#tree.nodeOf(entry).parent; node; node = node.parent) {
      const [earlier] = node.values;
      if (!earlier) continue;
      if (!this.#snapshots) this.#remove(earlier);
      else if (marks.has(earlier.length)) this.#touch(earlier);
      else if (node.children.size === 1) this.#superseded.add(earlier);
    }
  }

  clear(): void {
    for (const entry of this.#entries) this.#remove(entry);
  }

  /** Throws if a page or a slot has leaked or is owned twice. No claim may be open. */
  audit(): void {
    const entries = [...this.#entries];
    this.#ledger.audit(entries.flatMap(({ pages }) => pages));
    for (const list of [this.#onDevice, this.#onHost]) {
      list.audit(entries.flatMap(({ slot }) => (slot !== undefined && list.contains(slot) ? slot : [])));
    }
  }

  #find(tokens: Int32Array): { entry: Entry | undefined; cached: number; common: number } {
    const { last, beyond, common } = this.#tree.follow(tokens);
    if (!this.#snapshots) {
      const [entry] = common > 0 ? valuesUnder(beyond) : [];
      return { entry, cached: common, common };
    }
    let node = last;
    while (node.parent && node.values.size === 0) node = node.parent;
    const [entry] = node.values;
    return { entry, cached: node.tokens.length, common };
  }

  #touch(entry: Entry): void {
    this.#superseded.delete(entry);
    this.#entries.delete(entry);
    this.#entries.add(entry);
  }

  #evictionCandidate(fits: (entry: Entry) => boolean): Entry | undefined {
    const evictable = (entry: Entry): boolean => !this.#pinned.has(entry) && fits(entry);
    return this.#superseded.values().find(evictable) ?? this.#entries.values().find(evictable);
  }

  #isOnDevice({ slot }: Entry): boolean {
    return slot !== undefined && this.#onDevice.contains(slot);
  }

  #takeHostSlot(): number | undefined {
    if (this.#onHost.length === 0) {
      const victim = this.#evictionCandidate(({ slot }) => this.#onHost.contains(slot!));
      if (!victim) return undefined;
      this.#remove(victim);
    }
    return this.#onHost.take();
  }

  /** Frees the entry's snapshot slot on the device, by moving the snapshot to the host or by evicting the entry. */
  #spill(entry: Entry): void {
    const worthKeeping = !this.#superseded.has(entry) && entry.length >= this.#snapshots!.spillTokens;
    const [from, to] = [entry.slot!, worthKeeping ? this.#takeHostSlot() : undefined];
    if (to === undefined) {
      this.#remove(entry);
      return;
    }
    entry.slot = to;
    this.#copier.copyState(from, to);
    this.#onDevice.give([from]);
  }

  /**
   * Frees the least wanted of what only the cache keeps: a snapshot in a shared pool, or an entry whose last page no
   * sequence holds. Of those entries leaves go first, since a longer entry keeps the same pages.
   */
  #reclaim(): boolean {
    const takesBlock = (entry: Entry): boolean => this.#ledger.pagesPerSlot > 0 && this.#isOnDevice(entry);
    const idle = ({ pages }: Entry): boolean => this.#ledger.countHeld(pages.slice(-1), 1) === 0;
    const leaf = (entry: Entry): boolean => idle(entry) && this.#tree.nodeOf(entry).children.size === 0;
    const victim =
      this.#evictionCandidate((entry) => takesBlock(entry) || leaf(entry)) ?? this.#evictionCandidate(idle);
    if (victim && takesBlock(victim)) this.#spill(victim);
    else if (victim) this.#remove(victim);
    return victim !== undefined;
  }

  #remove(entry: Entry): void {
    const { slot, pages } = entry;
    this.#tree.delete(entry);
    this.#entries.delete(entry);
    this.#superseded.delete(entry);
    this.#ledger.drop(pages);
    if (slot !== undefined) (this.#onDevice.contains(slot) ? this.#onDevice : this.#onHost).give([slot]);
  }
}
