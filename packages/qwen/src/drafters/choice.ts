// Which sequences get drafts, from which drafter, and how many: those that gain more tokens than their time costs.
import { type CheckCosts, stepCost } from "./costs.ts";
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
  costs: CheckCosts,
  maxDrafts: number,
): Offer<Sequence>[] {
  const { length } = wanted;
  const tokensPerUnit = length / stepCost(costs, length);
  // A further row costs what it does if all sequences get one.
  const row = (stepCost(costs, 2 * length) - stepCost(costs, length)) / length;
  const worth = ({ drafter, gains }: Offer<Sequence>): number =>
    sum(gains) - (tokensPerUnit * (drafter.blockCost?.(length) ?? 0)) / length;
  const offers = wanted.flatMap(({ sequence, max }) =>
    drafters
      .map((drafter): Offer<Sequence> => {
        const cost = tokensPerUnit * (row + drafter.passCost / length);
        return { sequence, drafter, gains: positiveGains(drafter.chances(sequence, max), cost) };
      })
      .filter((offer) => worth(offer) > 0)
      .sort((a, b) => worth(b) - worth(a))
      .slice(0, 1),
  );
  const ranked = offers
    .flatMap((offer) => offer.gains.map((gain) => ({ offer, gain })))
    .sort((a, b) => b.gain - a.gain);
  for (const { offer } of ranked.slice(maxDrafts)) offer.gains.pop();
  const paying = [
    ...Map.groupBy(
      offers.filter(({ gains }) => gains.length > 0),
      ({ drafter }) => drafter,
    ),
  ]
    .map(([drafter, own]) => ({
      own,
      net: sum(own.flatMap(({ gains }) => gains)) - tokensPerUnit * (drafter.blockCost?.(own.length) ?? 0),
    }))
    .filter(({ net }) => net > 0);
  return sum(paying.map(({ net }) => net)) > tokensPerUnit * costs.wait ? paying.flatMap(({ own }) => own) : [];
}
