import studentQuantile from "@stdlib/stats-base-dists-t-quantile";

/** Interpolates between the two nearest values, as NumPy and R do by default. */
export function quantile(values: number[], fraction: number): number {
  const sorted = Float64Array.from(values).sort();
  const rank = fraction * (sorted.length - 1);
  const below = sorted[Math.floor(rank)]!;
  return below + (sorted[Math.ceil(rank)]! - below) * (rank % 1);
}

export interface PairedRatio {
  /** The geometric mean of candidate over baseline. */
  ratio: number;
  /** Its 95% interval. One pair gives none. */
  interval: [low: number, high: number] | null;
  /** Whether the interval leaves out 1, that is, a change of zero. */
  established: boolean;
}

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value) / values.length;

/** Student's t on the logarithms of the ratios within pairs, in which whatever both runs of a pair shared cancels. */
export function pairedRatio(pairs: [baseline: number, candidate: number][]): PairedRatio {
  const logs = pairs.map(([baseline, candidate]) => Math.log(candidate / baseline));
  const centre = mean(logs);
  const freedom = logs.length - 1;
  if (freedom === 0) return { ratio: Math.exp(centre), interval: null, established: false };
  const standardError = Math.sqrt(mean(logs.map((log) => (log - centre) ** 2)) / freedom);
  const reach = studentQuantile(0.975, freedom) * standardError;
  return {
    ratio: Math.exp(centre),
    interval: [Math.exp(centre - reach), Math.exp(centre + reach)],
    established: Math.abs(centre) > reach,
  };
}
