/** A vision tower's. */
export interface TowerShape {
  blocks: number;
  width: number;
  feedForward: number;
  heads: number;
}

export interface Shape {
  architecture: "qwen35" | "qwen35moe" | "qwen3" | "llama";
  layers: number;
  width: number;
  feedForward: number;
  heads: number;
  kvHeads: number;
  headSize: number;
  /** Present in hybrids, where only every fourth layer is attention. */
  delta?: { keyHeads: number; valueHeads: number };
  /** Present in a mixture, where `feedForward` is the width of each expert, and of the shared one. */
  experts?: { count: number; picks: number };
  tower?: TowerShape;
  /** The DFlash2 draft that is published for it. `taps` counts the layers that it reads. */
  draft?: { layers: number; feedForward: number; heads: number; kvHeads: number; taps: number; candidates: number };
  vocabulary: number;
  /** The id of `<|endoftext|>`; the other special tokens follow it. */
  firstSpecial: number;
  /** The embedding doubles as the output matrix. */
  tied: boolean;
  context: number;
  ropeBase: number;
  epsilon: number;
}

/** Special tokens lie within this many ids from the first. */
export const SPECIAL_IDS = 32;
export const DELTA_HEAD_SIZE = 128;
export const CONV_KERNEL = 4;
export const ATTENTION_INTERVAL = 4;

const hybrid = {
  architecture: "qwen35",
  headSize: 256,
  vocabulary: 248_320,
  firstSpecial: 248_044,
  context: 262_144,
  ropeBase: 1e7,
  epsilon: 1e-6,
} as const;

const largeTower: TowerShape = { blocks: 27, width: 1152, feedForward: 4304, heads: 16 };
/** The large tower's head size, and like it a feed-forward width that is no multiple of 32. */
const tinyTower: TowerShape = { blocks: 2, width: 288, feedForward: 304, heads: 4 };
/** llama.cpp takes 16 candidates only from a width of 272. */
const tinyDraft = { layers: 2, feedForward: 256, heads: 4, kvHeads: 2, taps: 2, candidates: 8 };

export const SHAPES = {
  "qwen3.6-27b": {
    ...hybrid,
    layers: 64,
    width: 5120,
    feedForward: 17_408,
    heads: 24,
    kvHeads: 4,
    delta: { keyHeads: 16, valueHeads: 48 },
    tower: largeTower,
    draft: { layers: 5, feedForward: 17_408, heads: 32, kvHeads: 8, taps: 5, candidates: 16 },
    tied: false,
  },
  "qwen3.6-35b-a3b": {
    ...hybrid,
    architecture: "qwen35moe",
    layers: 40,
    width: 2048,
    feedForward: 512,
    heads: 16,
    kvHeads: 2,
    delta: { keyHeads: 16, valueHeads: 32 },
    experts: { count: 256, picks: 8 },
    tower: largeTower,
    draft: { layers: 6, feedForward: 6144, heads: 32, kvHeads: 8, taps: 8, candidates: 16 },
    tied: false,
  },
  "qwen3.5-0.8b": {
    ...hybrid,
    layers: 24,
    width: 1024,
    feedForward: 3584,
    heads: 8,
    kvHeads: 2,
    delta: { keyHeads: 16, valueHeads: 16 },
    tower: { blocks: 12, width: 768, feedForward: 3072, heads: 12 },
    tied: true,
  },
  "qwen3-0.6b": {
    architecture: "qwen3",
    layers: 28,
    width: 1024,
    feedForward: 3072,
    heads: 16,
    kvHeads: 8,
    headSize: 128,
    vocabulary: 151_936,
    firstSpecial: 151_643,
    tied: true,
    context: 40_960,
    ropeBase: 1e6,
    epsilon: 1e-6,
  },
  "smollm2-135m": {
    architecture: "llama",
    layers: 30,
    width: 576,
    feedForward: 1536,
    heads: 9,
    kvHeads: 3,
    headSize: 64,
    vocabulary: 49_152,
    firstSpecial: 49_120,
    tied: true,
    context: 8192,
    ropeBase: 1e5,
    epsilon: 1e-5,
  },
  // The 27B's head sizes and head ratios, at the least width that K-quants allow.
  tiny: {
    ...hybrid,
    layers: 4,
    width: 256,
    feedForward: 768,
    heads: 12,
    kvHeads: 2,
    delta: { keyHeads: 2, valueHeads: 6 },
    tower: tinyTower,
    draft: tinyDraft,
    vocabulary: 4096,
    firstSpecial: 4064,
    tied: false,
  },
  "tiny-moe": {
    ...hybrid,
    architecture: "qwen35moe",
    layers: 4,
    width: 256,
    feedForward: 256,
    heads: 4,
    kvHeads: 2,
    delta: { keyHeads: 2, valueHeads: 4 },
    experts: { count: 16, picks: 2 },
    tower: tinyTower,
    draft: tinyDraft,
    vocabulary: 4096,
    firstSpecial: 4064,
    tied: false,
  },
  micro: {
    ...hybrid,
    layers: 4,
    width: 256,
    feedForward: 64,
    heads: 1,
    kvHeads: 1,
    delta: { keyHeads: 1, valueHeads: 1 },
    tower: { ...tinyTower, blocks: 1 },
    draft: tinyDraft,
    vocabulary: 4096,
    firstSpecial: 4064,
    tied: false,
  },
} satisfies Record<string, Shape>;
