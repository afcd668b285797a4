// Which pages and state slots belong to whom.
import { KvLedger, PrefixCache } from "@luce/kv";
import type { Runner } from "../runtime/runner.ts";
import type { Segment, UnplacedSegment } from "../runtime/segment.ts";
import { PAGE_SIZE, poolSizeOf } from "../runtime/sizing.ts";

export class KvManager {
  readonly ledger: KvLedger;
  /** Present if it was asked for, and the runner has room for the snapshots that it needs. */
  readonly cache: PrefixCache | undefined;
  readonly #recurrent: boolean;

  constructor(runner: Runner, prefixCache = false) {
    const { maxSequences, snapshots: device, hostSnapshots: host } = runner.sizes;
    this.#recurrent = runner.stateSizeInTokens > 0;
    const { pages, pagesPerSlot } = poolSizeOf(runner.sizes);
    const shared = pagesPerSlot ? { pagesPerSlot, copyPage: runner.copyPage.bind(runner) } : undefined;
    this.ledger = new KvLedger({ pages, pageSize: PAGE_SIZE, slots: maxSequences, shared });
    if (!prefixCache || (this.#recurrent && device === 0)) return;
    // A snapshot is worth a trip to the host if it is smaller than the pages that it makes usable.
    const snapshots = { device, host, spillTokens: runner.stateSizeInTokens };
    this.cache = new PrefixCache(this.ledger, runner, this.#recurrent ? snapshots : undefined);
  }

  /** How many sequences hold a state slot. */
  get running(): number {
    return this.ledger.slots - this.ledger.freeSlots;
  }

  /** Reserves pages and slots for a step, for all of its segments or for none. */
  reserve(segments: readonly UnplacedSegment[]): void {
    if (!this.ledger.reserve(segments.map(({ id, position, tokens }) => ({ id, tokens: position + tokens.length })))) {
      throw new RangeError("the step needs more pages or slots than are free");
    }
  }

  /** Reserves, and fills in the pages and slots. Taking any slot can move pages, so queue the step before that. */
  place(segments: readonly UnplacedSegment[]): Segment[] {
    const { ledger } = this;
    this.reserve(segments);
    return segments.map((segment) => {
      const { id, position, tokens, replay } = segment;
      const slot = ledger.slotOf(id);
      return {
        ...segment,
        length: tokens.length,
        // A later stage reads the list only when its turn comes, and the ledger's own may have shrunk by then.
        pages: ledger.pagesOf(id).slice(),
        readSlot: position > 0 ? slot : undefined,
        writeSlot: slot,
        replay: this.#recurrent ? replay : undefined,
      };
    });
  }

  /** Throws if a page, a slot or a snapshot has leaked or is owned twice. */
  audit(): void {
    (this.cache ?? this.ledger).audit();
  }
}
