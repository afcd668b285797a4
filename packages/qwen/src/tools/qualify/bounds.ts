// How far a device's answers may be from a reference's. The package's README has the measurements behind each figure.
import { blockSize } from "@luce/ggml";
import type { ModelDescription } from "../../models/description.ts";

/** The coarsest type among a model's weights. A product's input is rounded about as coarsely. */
type Precision = "F32" | "half" | "quantized";

/** In nats. */
export interface Bounds {
  readonly deviation: number;
  /** Of `Agreement.worstKl`, over the whole vocabulary. Absent: it is reported, and not judged. */
  readonly kl?: number | undefined;
}

/** These hold on every back end, and are all that a saved reference is held to. */
const DEVIATION_BOUNDS: Record<Precision, number> = { F32: 0.05, half: 0.05, quantized: 0.25 };

/** For each back end on which right answers have been measured. */
const KL_BOUNDS: Partial<Record<string, Record<Precision, number>>> = {
  cpu: { F32: 1e-5, half: 2e-3, quantized: 0.1 },
};

/** Of a product's (scale − 1)², again where it has been measured. This is a scale that is wrong by 0.5%. */
const SCALE_BOUNDS: Partial<Record<string, number>> = { cpu: 2.5e-5, emulator: 2.5e-5 };

export function scaleBoundFor(backend: string): number {
  return SCALE_BOUNDS[backend] ?? Infinity;
}

function precisionOf({ weights }: ModelDescription): Precision {
  const types = Array.from(weights.values(), ({ type }) => type);
  if (types.some((type) => blockSize(type) > 1)) return "quantized";
  return types.every((type) => type === "F32") ? "F32" : "half";
}

/**
 * `backends` are all that computed either side, or absent if the KL can't be judged. The noisiest of them sets its
 * bound, so there is none unless each has been measured.
 */
export function boundsFor(description: ModelDescription, backends: readonly string[] | undefined): Bounds {
  const precision = precisionOf(description);
  // Rounding to 16 bits is enough to change a pick among experts, which moves a position as far as 8 bits do.
  const noise = precision === "half" && description.config.experts ? "quantized" : precision;
  const kl = backends ? Math.max(...backends.map((backend) => KL_BOUNDS[backend]?.[noise] ?? Infinity)) : Infinity;
  return { deviation: DEVIATION_BOUNDS[precision], kl: Number.isFinite(kl) ? kl : undefined };
}
