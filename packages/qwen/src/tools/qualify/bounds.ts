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

/** Rounding to 16 bits or fewer changes some picks among experts, each of which moves a position far. */
type KlBounds = Partial<Record<Precision | "roundedMixture", number>>;

/** Each is at least four times the worst that right answers gave. */
const HOST_KL_BOUNDS: KlBounds = { F32: 3e-6, half: 2e-3, quantized: 0.04, roundedMixture: 0.2 };

/** For each back end on which right answers have been measured. */
const KL_BOUNDS: Partial<Record<string, KlBounds>> = {
  cpu: HOST_KL_BOUNDS,
  emulator: HOST_KL_BOUNDS,
  cuda: { half: 2e-3, quantized: 0.11, roundedMixture: 0.2 },
};

/** Of a product's (scale − 1)², again where it has been measured. This is a scale that is wrong by 0.45%. */
const SCALE_BOUNDS: Partial<Record<string, number>> = { cpu: 2e-5, emulator: 2e-5, cuda: 2e-5 };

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
  const noise = precision !== "F32" && description.config.experts ? "roundedMixture" : precision;
  const kl = backends ? Math.max(...backends.map((backend) => KL_BOUNDS[backend]?.[noise] ?? Infinity)) : Infinity;
  return { deviation: DEVIATION_BOUNDS[precision], kl: Number.isFinite(kl) ? kl : undefined };
}
