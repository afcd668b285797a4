// Which requests get drafts for their next step, from where, and how many.
import { Sampler } from "@luce/ggml";
import type { Runner } from "../runtime/runner.ts";
import { MOST_DRAFTS } from "../runtime/sizing.ts";
import { LAST_SAMPLED } from "../runtime/work.ts";
import type { Generation } from "../scheduler/sequence.ts";
import { Acceptance } from "./acceptance.ts";
import { type DraftCosts, draftCosts } from "./costs.ts";
import { Journal } from "./journal.ts";
import { type Guess, LookUp } from "./look-up.ts";

/** The head is trained for the first, and each further one is less often right. */
const MOST_HEAD_DRAFTS = 3;
/** A step with more rows than this reads the weights twice. */
const MOST_ROWS = 64;
/** A head that was given up fades back towards what is expected of it, and so is tried again now and then. */
const IDLE_FADE = 0.998;

export type Guesser = (generation: Generation, most: number) => Guess;

type OnFailure = (error: unknown) => void;

interface Offer {
  readonly generation: Generation;
  /** Absent: the head is to find them. */
  readonly tokens: readonly number[] | undefined;
  /** For each draft that is worth its cost: the tokens that it is expected to gain, less what that time would give. */
  gains: number[];
}

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);

function gainsOf(chances: readonly number[], cost: number): number[] {
  let reached = 1;
  return chances
    .map((chance) => {
      reached *= chance;
      return reached - cost;
    })
    .filter((gain) => gain > 0);
}

function byLookUp(): Guesser {
  const lookUps = new WeakMap<Generation, LookUp>();
  return (generation, most) => {
    if (!lookUps.has(generation)) lookUps.set(generation, new LookUp(generation.promptLength));
    return lookUps.get(generation)!.guess(generation.tokens, most);
  };
}

export class Speculator {
  /** Settles once the host has seen all drafts so far. A step that checks some ends after that. */
  drafted: Promise<void> = Promise.resolve();
  readonly #runner: Runner;
  readonly #guess: Guesser;
  readonly #costs: DraftCosts;
  readonly #head: Acceptance | undefined;
  readonly #fromHead = new WeakSet<readonly number[]>();

  constructor(runner: Runner, guess: Guesser = byLookUp(), costs: DraftCosts = draftCosts(runner.stages)) {
    this.#runner = runner;
    this.#guess = guess;
    this.#costs = costs;
    this.#head = runner.info.drafts.includes("head") ? new Acceptance(0.75) : undefined;
  }

  /** Those after the first wrong one were never put to the test. */
  note(drafts: readonly number[], accepted: number): void {
    if (this.#fromHead.has(drafts)) this.#head!.note(accepted, Math.min(accepted + 1, drafts.length));
  }

  /** The best offers of these requests, if together they are worth waiting for. */
  #choose(generations: readonly Generation[], room: number): Offer[] {
    const { row, pass, wait } = this.#costs;
    const { length } = generations;
    const tokensPerStep = length / (1 + row * (length - 1));
    const offers = generations.map((generation): Offer => {
      const most = Math.min(MOST_DRAFTS, generation.draftRoom);
      const { tokens, chances } = this.#guess(generation, most);
      const found = gainsOf(chances, tokensPerStep * row);
      const depth = this.#head ? Math.min(most, MOST_HEAD_DRAFTS) : 0;
      const drawn = gainsOf(new Array(depth).fill(this.#head?.chance), tokensPerStep * (row + pass / length));
      return sum(found) >= sum(drawn)
        ? { generation, tokens, gains: found }
        : { generation, tokens: undefined, gains: drawn };
    });
    const ranked = offers
      .flatMap((offer) => offer.gains.map((gain) => ({ offer, gain })))
      .sort((a, b) => b.gain - a.gain);
    for (const { offer } of ranked.slice(Math.max(0, room))) offer.gains.pop();
    const worthIt = sum(offers.flatMap(({ gains }) => gains)) > tokensPerStep * wait;
    return worthIt ? offers.filter(({ gains }) => gains.length > 0) : [];
  }

  /** Drafts take a page only while each running request could still have one. */
  #reserve({ id, computed }: Generation, count: number): boolean {
    const { ledger } = this.#runner;
    const tokens = computed + 1 + count;
    const spare =
      tokens <= ledger.pagesOf(id).length * ledger.pageSize || ledger.freePages > ledger.slots - ledger.freeSlots;
    return spare && ledger.reserve([{ id, tokens }]);
  }

  /**
   * Call it with the requests of a step that has just ended. One that has another step in flight is held until that
   * has ended too, since its drafts depend on that token.
   */
  async propose(stepped: readonly Generation[], live: readonly Generation[], onFailure: OnFailure): Promise<void> {
    // A step that waited for guides can come here after a later one, whose drafts may still be under way.
    const open = stepped.filter(({ drafts }) => !drafts);
    for (const generation of open) generation.held = false;
    const decoding = open.filter((generation) => generation.decoding);
    const waiting = sum(live.map(({ drafts }) => drafts?.tokens.length ?? 0));
    const room = Math.min(Math.floor(this.#runner.journalRows / 2), MOST_ROWS - decoding.length) - waiting;
    this.#head?.forget(IDLE_FADE);
    const offers = decoding.length > 0 && room > 0 ? this.#choose(decoding, room) : [];

    const journal = new Journal(
      this.#runner.journalRows,
      live.flatMap(({ journalRows }) => journalRows),
    );
    const asked: { generation: Generation; tokens: number[] }[] = [];
    for (const { generation, tokens: found, gains } of offers) {
      generation.held = generation.awaitsToken;
      if (generation.held || !this.#reserve(generation, gains.length)) continue;
      const { first, count } = journal.take(gains.length);
      if (count === 0) continue;
      const tokens = found?.slice(0, count) ?? new Array(count).fill(LAST_SAMPLED);
      generation.drafts = { tokens, row: first };
      if (!found) asked.push({ generation, tokens });
    }
    if (asked.length === 0) return;
    this.drafted = this.#askHead(asked, onFailure);
    if (asked.some(({ generation }) => generation.held)) await this.drafted;
  }

  /** Fills in each list of tokens. */
  async #askHead(asked: readonly { generation: Generation; tokens: number[] }[], onFailure: OnFailure): Promise<void> {
    for (const { generation, tokens } of asked) {
      generation.held = !generation.relaysDrafts;
      this.#fromHead.add(tokens);
    }
    try {
      const passes = await this.#runner.draft(asked.map(({ generation }) => generation.draftTask()));
      for (const [pass, { choices }] of passes.entries()) {
        const going = asked.filter(({ tokens }) => pass < tokens.length);
        for (const [row, { tokens }] of going.entries()) tokens[pass] = Sampler.read(choices, row, 0)[0].token;
      }
    } catch (error) {
      onFailure(error);
    }
    for (const { generation } of asked) generation.held = false;
  }
}
