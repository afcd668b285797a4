/** Interpolates between the two nearest values, as NumPy and R do by default. */
export function quantile(values: number[], fraction: number): number {
  const sorted = Float64Array.from(values).sort();
  const rank = fraction * (sorted.length - 1);
  const below = sorted[Math.floor(rank)]!;
  return below + (sorted[Math.ceil(rank)]! - below) * (rank % 1);
}

/** The probability of Student's t within ±√freedom · tan(angle): a finite series for whole degrees of freedom. */
function centralProbability(angle: number, freedom: number): number {
  const odd = freedom % 2;
  const cosine = Math.cos(angle);
  let series = 0;
  for (let power = odd, term = cosine ** odd; power < freedom; power += 2) {
    series += term;
    term *= (cosine ** 2 * (power + 1)) / (power + 2);
  }
  return odd ? (2 / Math.PI) * (angle + Math.sin(angle) * series) : Math.sin(angle) * series;
}

/** The half-width of a 95% interval, in standard errors. */
export function tCritical95(freedom: number): number {
  let angle = Math.PI / 4;
  for (let step = angle / 2; step > Number.EPSILON; step /= 2) {
    angle += centralProbability(angle, freedom) < 0.95 ? step : -step;
  }
  return Math.sqrt(freedom) * Math.tan(angle);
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

/** A paired t interval on the log of each pair's ratio, in which noise common to both runs of a pair cancels. */
export function pairedRatio(pairs: [baseline: number, candidate: number][]): PairedRatio {
  const logs = pairs.map(([baseline, candidate]) => Math.log(candidate / baseline));
  const centre = mean(logs);
  const freedom = logs.length - 1;
  if (freedom === 0) return { ratio: Math.exp(centre), interval: null, established: false };
  const standardError = Math.sqrt(mean(logs.map((log) => (log - centre) ** 2)) / freedom);
  const halfWidth = tCritical95(freedom) * standardError;
  return {
    ratio: Math.exp(centre),
    interval: [Math.exp(centre - halfWidth), Math.exp(centre + halfWidth)],
    established: Math.abs(centre) > halfWidth,
  };
}
