// Which sequences get drafts, from which drafter, and how many: those that gain more tokens than their time costs.
import type { CheckCosts } from "./costs.ts";
import type { Drafter, DraftSubject } from "./drafter.ts";

export interface Offer<Sequence> {
  readonly sequence: Sequence;
  readonly drafter: Drafter;
  /** For each draft: the tokens that it is expected to give, less those that plain decoding gives in the same time. */
  readonly gains: number[];
}

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);

function positiveGains(chances: readonly number[], cost: number): number[] {
  let reached = 1;
  return chances
    .map((chance) => {
      reached *= chance;
      return reached - cost;
    })
    .filter((gain) => gain > 0);
}

/**
 * `wanted` has all sequences that decode in the next step, each with the most drafts that it can take. Gives the best
 * offers, of `maxDrafts` in all, or none if together they are not worth waiting for this step's tokens.
 */
export function chooseOffers<Sequence extends DraftSubject>(
  wanted: readonly { readonly sequence: Sequence; readonly max: number }[],
  drafters: readonly Drafter[],
  { row, wait }: CheckCosts,
  maxDrafts: number,
): Offer<Sequence>[] {
  const tokensPerUnit = wanted.length / (1 + row * (wanted.length - 1));
  const offers = wanted.map(({ sequence, max }) =>
    drafters
      .map((drafter): Offer<Sequence> => {
        const cost = tokensPerUnit * (row + drafter.passCost / wanted.length);
        return { sequence, drafter, gains: positiveGains(drafter.chances(sequence, max), cost) };
      })
      .reduce((best, offer) => (sum(offer.gains) > sum(best.gains) ? offer : best)),
  );
  const ranked = offers
    .flatMap((offer) => offer.gains.map((gain) => ({ offer, gain })))
    .sort((a, b) => b.gain - a.gain);
  for (const { offer } of ranked.slice(maxDrafts)) offer.gains.pop();
  const pays = sum(offers.flatMap(({ gains }) => gains)) > tokensPerUnit * wait;
  return pays ? offers.filter(({ gains }) => gains.length > 0) : [];
}
