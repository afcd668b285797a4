// How far a device's answers are from a reference's, when it is fed the reference's tokens.
import type { Choices } from "./answer.ts";
import type { Bounds } from "./bounds.ts";
import type { Position, Reference } from "./reference.ts";

export interface Divergence {
  readonly request: number;
  /** In the answer. */
  readonly position: number;
  readonly token: number;
  readonly referenceToken: number;
  /** By how many logits the reference prefers its token. A lower bound, if `token` is not among those that it keeps. */
  readonly margin: number;
}

export interface Agreement {
  /** The most prompt tokens in a step. */
  readonly stepSize: number;
  /** Whether decode rows brought drafts. */
  readonly drafts: boolean;
  readonly requests: number;
  /** Requests in which every token matches. */
  readonly exactRequests: number;
  readonly tokens: number;
  readonly exactTokens: number;
  /** Of each request that has one. Up to there, free-running greedy answers would be equal. */
  readonly firstDivergences: readonly Divergence[];
  /** The largest margin at any token that doesn't match. */
  readonly margin: number;
  readonly marginBound: number;
  /** From the reference, in nats; the mean of all positions. */
  readonly kl: number;
  /** The same mean in the worst request. */
  readonly worstKl: number;
  /** Of `worstKl`. Absent for a saved reference, and on back ends where right answers have not been measured. */
  readonly klBound?: number;
  /** Whether the KL is over all tokens. A saved reference has only its likeliest, and the rest count as one. */
  readonly wholeVocabulary: boolean;
  /** The mean difference in log-probability, weighted by the reference's probabilities, in the worst request. */
  readonly deviation: number;
  readonly deviationBound: number;
  readonly passed: boolean;
}

/** A margin is the difference of two errors, and the worst of hundreds, where the deviation is a mean. */
const MARGIN_PER_DEVIATION = 8;

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);
const mean = (values: readonly number[]): number => sum(values) / values.length;

function comparePosition({ tokens, logprobs }: Position, [choice, ...top]: Choices) {
  // A token that is not among the device's likeliest is at most as likely as the last of them.
  const got = tokens.map((token) => (top.find((other) => other.token === token) ?? top.at(-1)!).logprob);
  const [p, q] = [logprobs, got].map((all) => all.map(Math.exp)) as [number[], number[]];
  const [restP, restQ] = [p, q].map((all) => Math.max(1 - sum(all), 1e-4)) as [number, number];
  const differences = logprobs.map((logprob, index) => logprob - got[index]!);
  const weighted = (values: number[]): number => sum(values.map((value, index) => p[index]! * value));
  return {
    token: choice.token,
    referenceToken: tokens[0]!,
    // An index of −1 gives the last.
    margin: logprobs[0]! - logprobs.at(tokens.indexOf(choice.token))!,
    kl: weighted(differences) + restP * Math.log(restP / restQ),
    deviation: Number.isFinite(choice.logprob) ? weighted(differences.map(Math.abs)) / sum(p) : Number.NaN,
  };
}

/** `kls` has the KL over the whole vocabulary at each position, if the reference's logits were at hand. */
export function agreementOf(
  reference: Reference,
  answers: readonly (readonly Choices[])[],
  { stepSize, drafts }: Pick<Agreement, "stepSize" | "drafts">,
  { deviation: deviationBound, kl: klBound }: Bounds,
  kls?: readonly (readonly number[])[],
): Agreement {
  const compared = reference.requests.map(({ answer }, request) =>
    answer.map((wanted, position) => ({ request, position, ...comparePosition(wanted, answers[request]![position]!) })),
  );
  const all = compared.flat();
  const differs = ({ token, referenceToken }: Divergence): boolean => token !== referenceToken;
  const firstDivergences = compared
    .flatMap((positions) => positions.find(differs) ?? [])
    .map(({ kl: _kl, deviation: _deviation, ...divergence }) => divergence);
  const margin = Math.max(...all.map(({ margin }) => margin));
  const deviation = Math.max(...compared.map((positions) => mean(positions.map(({ deviation }) => deviation))));
  const klsByRequest = kls ?? compared.map((positions) => positions.map(({ kl }) => kl));
  const worstKl = Math.max(...klsByRequest.map(mean));
  const marginBound = MARGIN_PER_DEVIATION * deviationBound;
  return {
    stepSize,
    drafts,
    requests: compared.length,
    exactRequests: compared.length - firstDivergences.length,
    tokens: all.length,
    exactTokens: all.length - all.filter(differs).length,
    firstDivergences,
    margin,
    marginBound,
    kl: mean(klsByRequest.flat()),
    worstKl,
    ...(klBound !== undefined && { klBound }),
    wholeVocabulary: kls !== undefined,
    deviation,
    deviationBound,
    passed: deviation <= deviationBound && margin <= marginBound && worstKl <= (klBound ?? Infinity),
  };
}
