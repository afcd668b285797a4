export interface Difference {
  /** Σ(got − wanted)² / Σ wanted², or Infinity where a value that should be finite is not. */
  readonly error: number;
  /** Where it was found. */
  readonly detail: string;
}

export function worst(differences: readonly Difference[]): Difference {
  return differences.reduce((a, b) => (b.error > a.error ? b : a));
}

/**
 * The error of the worst row of `width` values, so that neither many right rows nor one large row hide a wrong one.
 * NaN in `wanted` marks memory that nothing may write.
 */
export function compareRows(label: string, got: Float32Array, wanted: Float32Array, width: number): Difference {
  let found: Difference = { error: 0, detail: label };
  for (let start = 0; start < wanted.length; start += width) {
    const end = Math.min(start + width, wanted.length);
    let [noise, signal, largest, at] = [0, 0, 0, start];
    for (let index = start; index < end; index++) {
      const expected = wanted[index]!;
      if (Number.isNaN(expected) && Number.isNaN(got[index])) continue;
      const square = (got[index]! - expected) ** 2;
      noise += square;
      signal += expected * expected;
      if (square <= largest) continue;
      largest = square;
      at = index;
      if (!Number.isFinite(square)) break;
    }
    const error = Number.isFinite(noise) ? noise && noise / signal : Number.POSITIVE_INFINITY;
    if (error <= found.error) continue;
    const [value, right] = [got[at], wanted[at]].map((x) => x?.toPrecision(6));
    found = { error, detail: `${label} ${start / width}, value ${at - start}: ${value} in place of ${right}` };
  }
  return found;
}
