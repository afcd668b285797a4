// Between steps, gets drafts for the sequences that gain from them, with the pages and journal rows that they need.
import { chooseOffers } from "../drafters/choice.ts";
import type { CheckCosts } from "../drafters/costs.ts";
import type { Drafter, DraftRequest } from "../drafters/drafter.ts";
import type { Runner } from "../runtime/runner.ts";
import { ON_DEVICE } from "../runtime/segment.ts";
import { MAX_DRAFTS } from "../runtime/sizing.ts";
import type { Drafts } from "./draft-state.ts";
import { Journal } from "./journal.ts";
import type { KvManager } from "./kv-manager.ts";
import type { Sequence } from "./sequence.ts";

/** A step with more rows than this reads the weights twice. */
const MAX_ROWS = 64;

export interface Speculation {
  readonly drafters: readonly Drafter[];
  readonly costs: CheckCosts;
}

type Request = DraftRequest & { readonly sequence: Sequence };

/** How many drafts a sequence's answer and grammar allow. With a token pending, that is a forecast for the next step. */
function maxDraftsOf({ request, grammar, nextIndex, awaitsMask, pending }: Sequence): number {
  const unmasked = grammar.looksAhead && (pending > 0 || !awaitsMask) ? Number.POSITIVE_INFINITY : grammar.knownUpTo;
  return Math.max(0, Math.min(MAX_DRAFTS, Math.min(request.maxTokens, unmasked) - nextIndex - 1));
}

/** Asks the grammar for the masks of drafts that the host has, and drops those from the first that it refuses. */
function maskDrafts({ grammar, drafts: state }: Sequence, drafts: Drafts): void {
  if (!drafts.masks || state.proposed !== drafts) return;
  grammar.lookAhead(drafts.tokens, (masks) => {
    drafts.masks = masks;
    drafts.tokens = drafts.tokens.slice(0, masks.length);
    if (masks.length === 0 && state.proposed === drafts) state.proposed = undefined;
  });
}

export class Speculator {
  readonly #runner: Runner;
  readonly #kv: KvManager;
  readonly #speculation: Speculation;

  constructor(runner: Runner, kv: KvManager, speculation: Speculation) {
    this.#runner = runner;
    this.#kv = kv;
    this.#speculation = speculation;
  }

  /** Drafts take a new page only while each running sequence could still have one. */
  #reserve({ id, computed }: Sequence, count: number): boolean {
    const { ledger, running } = this.#kv;
    const tokens = computed + 1 + count;
    const spare = tokens <= ledger.pagesOf(id).length * ledger.pageSize || ledger.freePages > running;
    return spare && ledger.reserve([{ id, tokens }]);
  }

  /**
   * Call it with the sequences of a step that has just ended. It settles when the next step can be planned. If a
   * drafter fails on the device, `onFailure` is called, even after that.
   */
  async propose(stepped: readonly Sequence[], live: readonly Sequence[], onFailure: (error: unknown) => void) {
    const { drafters, costs } = this.#speculation;
    const { journalRows } = this.#runner.sizes;
    // A step that waited for masks can come here after a later step, whose drafts are already proposed.
    const open = stepped.filter(({ drafts }) => !drafts.proposed);
    for (const { drafts } of open) drafts.awaited = false;
    for (const drafter of drafters) drafter.onStep?.();
    const wanted = open
      .filter(({ decoding }) => decoding)
      .map((sequence) => ({ sequence, max: maxDraftsOf(sequence) }));
    const proposed = live.reduce((sum, { drafts }) => sum + (drafts.proposed?.tokens.length ?? 0), 0);
    const room = Math.min(Math.floor(journalRows / 2), MAX_ROWS - wanted.length) - proposed;
    if (wanted.length === 0 || room <= 0) return;

    const journal = new Journal(
      journalRows,
      live.flatMap(({ drafts }) => drafts.journalRows),
    );
    const requests = new Map(drafters.map((drafter) => [drafter, [] as Request[]]));
    for (const { sequence, drafter, gains } of chooseOffers(wanted, drafters, costs, room)) {
      // Drafts follow the token that a step in flight is sampling, so this sequence gets them when that has ended.
      sequence.drafts.awaited = sequence.pending > 0;
      if (sequence.drafts.awaited || !this.#reserve(sequence, drafter.reach ?? gains.length)) continue;
      const { first, count } = journal.take(gains.length);
      if (count > 0) requests.get(drafter)!.push(this.#request(sequence, first, count));
    }
    await Promise.all([...requests].map(([drafter, own]) => own.length > 0 && this.#ask(drafter, own, onFailure)));
  }

  #request(sequence: Sequence, journalRow: number, count: number): Request {
    const { ledger } = this.#kv;
    // Only the first draft's mask is known yet.
    const draws = Array.from({ length: count }, (_, ahead) => ({
      ...sequence.draw(ahead),
      alternatives: 0,
      ...(ahead > 0 && { allowed: undefined }),
    }));
    const [pages, slot] = [ledger.pagesOf(sequence.id).slice(), ledger.slotOf(sequence.id)];
    return { sequence, draws, pages, slot, journalRow, accepted: sequence.drafts.accepted };
  }

  /** Settles once each sequence's drafts are where its next step needs them. */
  async #ask(drafter: Drafter, requests: readonly Request[], onFailure: (error: unknown) => void): Promise<void> {
    const proposals = drafter.propose(requests);
    const onDevice = proposals instanceof Promise;
    const arrivals = requests.map(({ sequence, draws, journalRow }, index) => {
      const masked = sequence.nextIndex + draws.length >= sequence.grammar.knownUpTo;
      const tokens = onDevice ? draws.map(() => ON_DEVICE) : proposals[index]!;
      const drafts: Drafts = { drafter, journalRow, tokens, ...(masked && { masks: [] }) };
      sequence.drafts.proposed = drafts;
      if (!onDevice) return maskDrafts(sequence, drafts);
      // Masks and penalties are made on the host, from the drafts before them.
      const awaited = masked || sequence.edits !== undefined || !this.#runner.keepsTokensOnDevice;
      sequence.drafts.awaited = awaited;
      drafts.arrival = proposals.then((all) => {
        drafts.tokens = all[index]!;
        sequence.drafts.awaited = false;
        maskDrafts(sequence, drafts);
      }, onFailure);
      return awaited ? drafts.arrival : undefined;
    });
    await Promise.all(arrivals);
  }
}
