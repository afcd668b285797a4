import type { Device } from "../device.ts";
import { hasKernels } from "../ops/support.ts";
import { packableTypes } from "../packing.ts";
import { type AttentionCase, type AttentionShape, attentionCheck, prepareCheck, type TokenRange } from "./attention.ts";
import { blockConvCheck } from "./block-conv.ts";
import { editLogitsCheck } from "./edit-logits.ts";
import { type ExpertsCase, type ExpertsShape, expertsCheck } from "./experts.ts";
import { feedForwardCheck } from "./feed-forward.ts";
import { fullAttentionCheck } from "./full-attention.ts";
import { type ProductCase, type ProductShape, productCheck } from "./product.ts";
import { convCheck, type DeltaShape, deltaCheck, type RecurrentCase, type SegmentCase } from "./recurrent.ts";
import type { Check } from "./run.ts";
import { type SampleCase, sampleCheck } from "./sample.ts";

export interface ModelShapes {
  readonly attention: AttentionShape;
  readonly delta?: DeltaShape | undefined;
  /** Each distinct call of `project`. One that only sees the rows that get a token, as an LM head, has `maxRows`. */
  readonly products: readonly (ProductShape & { readonly maxRows?: number })[];
  /** Each distinct mixture of experts. */
  readonly mixtures?: readonly ExpertsShape[];
  readonly vocabulary: number;
  /** Of a vision tower, if the model has one. */
  readonly towerHeadSize?: number | undefined;
}

/** "3@40 1@7" is three tokens from position 40, and one at position 7. */
function ranges(text: string): TokenRange[] {
  return text.split(" ").map((range) => [Number(range.split("@")[1]), Number.parseInt(range, 10)]);
}

function step(...lengths: (number | SegmentCase)[]): SegmentCase[] {
  return lengths.map((each) => (typeof each === "number" ? { length: each } : each));
}

/** One segment of this length for each way in which state is read and written. */
function everySlotUse(length: number): SegmentCase[] {
  return ([undefined, "fresh", "dropped", "moved"] as const).map((state) => ({ length, state }));
}

function smallAttention(): AttentionCase[] {
  const shape = (headSize: number, group: number, kvHeads: number, kvType: string): AttentionShape => ({
    heads: group * kvHeads,
    kvHeads,
    headSize,
    kvType,
    normed: headSize > 64,
    rope: {
      base: 1e6,
      dimensions: headSize === 256 ? 64 : headSize,
      pairing: group === 3 ? "adjacent" : "halves",
      sections: group === 1 ? undefined : group === 4 ? [24, 3, 5] : [11, 11, 10],
    },
  });
  const drafts = { pageSize: 64, draftedRows: 16 };
  const mixed = [ranges("1@0 5@0 1@32 18@29 1@70 2@63")];
  return [
    ...["F16", "Q8_0"].flatMap((kvType, typeIndex) => [
      ...[1, 2, 3, 4, 6].map((group, index) => ({
        ...shape([64, 128, 256][(index + typeIndex + 1) % 3]!, group, group < 4 ? 2 : 1, kvType),
        pageSize: typeIndex ? 32 : 16,
        steps: mixed,
      })),
      { ...shape(256, 6, 1, kvType), pageSize: 64, steps: [ranges("1@700 1@31 3@300")] },
    ]),
    { ...shape(64, 3, 1, "F16"), pageSize: 16, steps: [ranges("130@0")] },
    // Short slices on long contexts, which are cut into parts.
    { ...shape(64, 2, 1, "F16"), pageSize: 64, steps: [ranges("9@4160"), ranges("40@2030 3@100")] },
    { ...shape(64, 1, 1, "F16"), pageSize: 1, steps: [ranges("63@1 64@64 65@7")] },
    { ...shape(64, 16, 1, "F16"), pageSize: 256, steps: [ranges("1@1500 9@3")] },
    { ...shape(128, 2, 2, "F16"), pageSize: 16, steps: [ranges("7@9 1@40"), ranges("1@3")], spare: true },
    {
      ...shape(128, 4, 1, "F16"),
      pageSize: 16,
      steps: [ranges("1@5 1@64"), ranges("1@200 1@0 1@33"), ranges("1@95")],
      spare: true,
      replayed: true,
    },
    { ...shape(64, 2, 1, "Q8_0"), pageSize: 16, steps: [ranges("1@5 9@0"), ranges("3@20 2@1 1@8")], replayed: true },
    // Drafts that cross from one span into the next, alone and beside a prompt, and more than one block has queries for.
    { ...shape(256, 6, 1, "F16"), ...drafts, steps: [ranges("8@60 1@40 3@0"), ranges("8@300")], replayed: true },
    { ...shape(64, 6, 1, "Q8_0"), ...drafts, steps: [ranges("8@28 20@3 2@95")], spare: true },
    { ...shape(64, 16, 1, "F16"), ...drafts, steps: [ranges("7@62")] },
    { ...shape(128, 4, 2, "F16"), ...drafts, steps: [ranges("8@60 8@0 1@9")], bidirectional: true },
    { ...shape(64, 4, 1, "F16"), ...drafts, steps: [ranges("16@230 16@30 1@77")], window: 40 },
    {
      ...shape(128, 4, 1, "Q8_0"),
      ...drafts,
      steps: [ranges("8@380"), ranges("8@3 8@96")],
      window: 100,
      bidirectional: true,
      spare: true,
      replayed: true,
    },
  ];
}

const decodeSteps: RecurrentCase = { steps: [step(1, 1), everySlotUse(1), step(1)], spare: true, replayed: true };

/** Drafts of which none, some and all are accepted, followed by plain rows and by more drafts. */
const drafted = (length: number, accepted: number): SegmentCase => ({ length, accepted });
const draftSteps: RecurrentCase = {
  steps: [
    step(drafted(4, 0), drafted(8, 7), 1, drafted(3, 1)),
    step(drafted(2, 1), drafted(4, 2), drafted(4, 3), 1),
    step(1, 1, drafted(2, 0)),
  ],
  spare: true,
  replayed: true,
};

const recurrentCases: readonly RecurrentCase[] = [
  { steps: [step(1, 2, 3)] },
  { steps: [step(63, 1, 64)] },
  { steps: [step(65), step(2)], spare: true },
  { steps: [step({ length: 130, state: "fresh" })] },
  { steps: [everySlotUse(2)] },
  { steps: [step({ length: 70, snapshots: [1, 3, 68] }, { length: 5, state: "dropped", snapshots: [2] })] },
  { steps: [step(4, 1), step(1, 9, 2)], spare: true, replayed: true },
  { steps: [step(5, drafted(3, 2), 70), step(1, 1)] },
];

function smallRecurrent(): Check[] {
  const heads = { keyHeads: 1, valueHeads: 2, headSize: 128 };
  const shared = { keyHeads: 2, valueHeads: 6, headSize: 128 };
  return [
    ...[decodeSteps, ...recurrentCases, draftSteps].map((test, index) => convCheck(index % 3 ? 132 : 1092, test)),
    ...(["column", "grouped"] as const).flatMap((decodeKernel) => [
      deltaCheck({ ...heads, ...decodeSteps, decodeKernel }),
      deltaCheck({ ...heads, ...draftSteps, decodeKernel }),
      deltaCheck({ ...shared, steps: [step(1, 3)], decodeKernel }),
    ]),
    ...recurrentCases.map((test) => deltaCheck({ ...heads, ...test })),
    deltaCheck({ ...heads, steps: [step(130)], data: "correlated keys" }),
    deltaCheck({ ...heads, steps: [step(70, 1)], data: "strong decays" }),
  ];
}

/** One row with a norm or a gate, which a GPU computes inside the product. */
function loneRows(): ProductCase[] {
  const modes = ["norm", "swiglu", "sigmoidGate", "gatedNorm"] as const;
  const cases: Omit<ProductCase, "rows">[] = [
    ...packableTypes.map((type, index) => ({ input: modes[index % 4]!, width: 768, matrices: [{ type, height: 40 }] })),
    ...modes.flatMap((input) => [
      { input, width: 8448, matrices: [{ type: "Q4_K", height: 16 }], residual: true, used: [1, 1], replayed: true },
      { input, width: 1280, matrices: [{ type: "Q6_K", height: 392 }], residual: true, outliers: true },
    ]),
    { input: "norm", width: 512, matrices: ["Q4_K", "F32", "IQ2_S", "F32"].map((type) => ({ type, height: 128 })) },
  ];
  return cases.map((test) => ({ ...test, rows: 1 }));
}

/** Matrices that are tall enough for every tiled product. */
function tiledProducts(): ProductCase[] {
  const tall = (...types: string[]) => types.map((type, index) => ({ type, height: [136, 128, 168, 216][index]! }));
  const quantised = packableTypes.filter((type) => !/^B?F\d/.test(type));
  return [
    ...quantised.map((type) => ({ width: 256, rows: 66, used: [9], matrices: tall(type) })),
    ...["Q5_K", "Q8_0"].flatMap((type): ProductCase[] => [
      { width: 512, rows: 256, used: [33, 65, 129, 193], matrices: tall(type), residual: true },
      { width: 3328, rows: 70, used: [40, 3], matrices: tall(type), residual: true, replayed: true },
      { width: 256, rows: 65, used: [8], matrices: tall(type), outliers: true },
      ...(["norm", "sigmoidGate", "gatedNorm", "swiglu"] as const).map((input) => ({
        input,
        width: input === "norm" ? 2304 : 768,
        rows: 65,
        used: [11],
        matrices: tall(type),
      })),
    ]),
    ...quantised.map((type) => ({ width: 256, rows: 1025, used: [5], matrices: tall(type) })),
    { width: 256, rows: 1300, used: [1300, 150], matrices: tall("Q4_K") },
    { width: 768, rows: 1025, used: [250, 100], matrices: tall("Q4_K"), residual: true },
    ...[512, 2304].map((width) => ({ width, rows: 1025, used: [21], matrices: tall("Q5_K"), outliers: true })),
    { input: "norm", width: 2304, rows: 1025, used: [70], matrices: tall("Q6_K", "Q2_K", "Q8_0") },
    { width: 512, rows: 130, used: [30], matrices: tall("Q4_K"), residual: true, keepsRounded: true },
    { width: 256, rows: 65, used: [20], matrices: tall("IQ2_S", "IQ3_S", "Q6_K", "IQ2_S") },
    { input: "norm", width: 512, rows: 70, matrices: [...tall("Q4_K", "Q8_0"), { type: "F32", height: 48 }] },
  ];
}

function smallProducts(device: Device): ProductCase[] {
  const someTypes = ["Q4_K", "Q5_K", "IQ2_S", "IQ4_XS", "F16", "Q8_0", "Q6_K", "IQ3_S", "F32", "Q2_K"];
  const one = (type: string, height = 24) => [{ type, height }];
  const heights = [136, 8, 48, 24];
  const several = (...types: string[]) => types.map((type, index) => ({ type, height: heights[index]! }));
  const modes = ["plain", "norm", "swiglu", "sigmoidGate", "gatedNorm"] as const;
  return [
    ...packableTypes.flatMap((type) => [1, 9, 257].map((rows) => ({ width: 512, rows, matrices: one(type, 40) }))),
    ...[2, 7, 8, 16, 17, 33, 64, 65, 200, 256].map((rows, index) => ({
      width: index % 2 ? 256 : 768,
      rows,
      matrices: one(someTypes[index]!, 136),
      residual: index % 3 === 0,
      precise: true,
    })),
    { width: 4352, rows: 3, matrices: one("Q4_K", 16), residual: true },
    { width: 256, rows: 5, matrices: one("Q6_K", 1160) },
    { width: 256, rows: 260, matrices: one("Q4_K"), residual: true },
    ...[3, 257].flatMap((rows) => [
      { width: 256, rows, matrices: one("IQ1_M") },
      { width: 256, rows, matrices: one("F32", 136) },
      { width: 256, rows, matrices: one("F32"), residual: true },
    ]),
    ...["Q8_0", "BF16"].map((type) => ({ width: 576, rows: 258, matrices: one(type), residual: true })),
    { width: 256, rows: 4, matrices: one("Q4_K", 33) },
    { width: 512, rows: 70, used: [70, 20], matrices: several("BF16", "F16") },
    ...[3, 20, 257].flatMap((rows) =>
      [several("IQ2_XXS", "IQ3_XXS"), several("Q5_K", "IQ1_M", "F16"), several("Q4_K", "F32", "Q6_K", "F32")].map(
        (matrices) => ({ width: 256, rows, matrices }),
      ),
    ),
    ...modes.flatMap((input) => [
      { input, width: 768, rows: 6, matrices: one("Q8_0") },
      // ggml's own quantised products overflow on these.
      { input, width: 256, rows: 5, matrices: one(device.gpuProducts ? "Q4_K" : "F32"), outliers: true },
    ]),
    ...(["sigmoidGate", "gatedNorm"] as const).flatMap((input) =>
      [64, 256].map((headSize) => ({ input, headSize, width: 512, rows: 3, matrices: one("Q8_0") })),
    ),
    ...(["layerNorm", "gelu"] as const).flatMap((input) => [
      { input, width: 768, rows: 6, matrices: one("Q8_0") },
      { input, width: 272, rows: 257, matrices: one("F16", 16), residual: true },
      { input, width: 256, rows: 5, matrices: one(device.gpuProducts ? "Q4_K" : "F32"), outliers: true },
    ]),
    ...(device.gpuProducts ? loneRows() : []),
    { input: "swiglu", width: 9216, rows: 2, matrices: one("Q8_0", 16) },
    { input: "norm", width: 256, rows: 64, used: [3, 64, 17], matrices: several("Q4_K", "Q6_K") },
    { width: 256, rows: 300, used: [290, 5, 257], matrices: one("Q5_K"), residual: true },
    { width: 256, rows: 300, used: [9, 270], matrices: several("Q4_K", "IQ1_M") },
    { input: "swiglu", width: 1024, rows: 8, used: [8, 2, 5], matrices: one("Q4_K"), residual: true, replayed: true },
    ...(device.gpuProducts ? tiledProducts() : []),
  ];
}

function smallMixtures(device: Device): ExpertsCase[] {
  const mixture = (gate: string, up: string, down: string, shared?: string): ExpertsShape => ({
    width: 256,
    hidden: 256,
    experts: 6,
    picks: 2,
    types: { gate, up, down },
    shared: shared ? { hidden: 256, types: { gate: shared, up: shared, down: shared } } : undefined,
  });
  const usual = mixture("Q4_K", "Q4_K", "Q6_K", "Q8_0");
  const cases: ExpertsCase[] = [
    { ...usual, rows: 4, used: [3, 1, 4], replayed: true },
    { ...mixture("Q5_K", "IQ4_XS", "Q8_0"), width: 768, rows: 2 },
    { ...mixture("Q8_0", "Q6_K", "Q4_K", "F16"), experts: 300, picks: 3, rows: 3 },
    { ...mixture("Q4_K", "Q4_K", "Q4_K", "IQ1_M"), rows: 2 },
    { ...mixture("Q2_K", "Q3_K", "Q4_0", "Q4_1"), rows: 2 },
    { ...mixture("Q5_0", "Q5_1", "IQ4_NL", "MXFP4"), rows: 2 },
    { ...mixture("IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS"), rows: 2 },
    { ...usual, width: 512, rows: 140, used: [130, 66] },
    { ...mixture("IQ3_S", "F16", "IQ2_S", "BF16"), rows: 129, used: [20] },
    { ...mixture("IQ1_M", "Q4_0", "F32", "Q4_K"), experts: 40, picks: 3, rows: 12, used: [12, 2], replayed: true },
    { ...mixture("F16", "Q4_0", "F32"), hidden: 128, rows: 5 },
  ];
  const cached: ExpertsCase[] = [
    { ...usual, places: 1, rows: 4, used: [4, 2, 3], replayed: true },
    { ...usual, width: 512, places: 3, rows: 129, used: [9, 3] },
    { ...mixture("IQ3_S", "IQ1_M", "F16", "Q8_0"), places: 2, rows: 5, used: [5, 3], replayed: true },
    { ...usual, rows: 3, outliers: true },
    { ...usual, width: 1024, rows: 40, used: [40, 11], replayed: true },
    { ...usual, width: 768, rows: 1, used: [1, 1], replayed: true },
    { ...mixture("IQ3_S", "F16", "IQ4_XS"), experts: 40, picks: 8, rows: 1, outliers: true },
    { ...usual, width: 512, rows: 300, used: [290, 7] },
    { ...usual, experts: 33, rows: 520 },
    { ...mixture("IQ3_S", "IQ3_S", "Q8_0", "Q4_K"), experts: 40, rows: 257, used: [50], outliers: true },
    { ...mixture("Q8_0", "Q8_0", "IQ4_XS"), places: 3, rows: 257, used: [40, 9] },
  ];
  return device.gpuProducts ? [...cases, ...cached] : cases;
}

function smallSamples(device: Device): SampleCase[] {
  // The unfused form promises nothing about ties or logits that aren't finite.
  const edges = hasKernels(device, {}) ? (["ties", "NaN", "masked"] as const) : [];
  return [
    { vocabulary: 37, draws: 2 },
    { vocabulary: 1000, draws: 3, spare: true, replayed: true },
    { vocabulary: 20_011, draws: 1, spare: true },
    ...edges.map((logits) => ({ vocabulary: 2500, draws: 2, logits })),
  ];
}

/** Every operation at small, ragged and edge shapes. */
export function smallChecks(device: Device): Check[] {
  return [
    ...smallAttention().map(prepareCheck),
    ...smallAttention().map(attentionCheck),
    fullAttentionCheck({ headSize: 72, heads: 3, queries: 41, keys: 150 }),
    fullAttentionCheck({ headSize: 72, heads: 1, queries: 131, keys: 4 }),
    fullAttentionCheck({ headSize: 64, heads: 2, queries: 20, keys: 128 }),
    ...smallRecurrent(),
    blockConvCheck({ channels: 320, groups: 20, taps: 2, blockRows: 8, blocks: 3, residual: true }),
    blockConvCheck({ channels: 36, groups: 9, taps: 3, blockRows: 5, blocks: 2, residual: false }),
    ...smallProducts(device).map(productCheck),
    feedForwardCheck({ type: "Q4_K", rows: 5, gains: [1] }),
    feedForwardCheck({ type: "F16", rows: 257, gains: [1] }),
    // ggml's own quantised products overflow on these.
    feedForwardCheck({ type: device.gpuProducts ? "Q6_K" : "F32", rows: 260, gains: [1, 1e4, 1e6, 1e-5] }),
    ...["Q4_K", "Q8_0"].map((type) => feedForwardCheck({ type, rows: 70, gains: [1] })),
    ...(device.gpuProducts ? [feedForwardCheck({ type: "Q5_K", rows: 1025, gains: [1, 1e6] })] : []),
    ...smallMixtures(device).map(expertsCheck),
    ...[33, 2500].map(editLogitsCheck),
    ...smallSamples(device).map(sampleCheck),
  ];
}

/** Every operation at a model's sizes, for decode steps and for prompts. */
export function modelChecks({
  attention,
  delta,
  products,
  mixtures = [],
  vocabulary,
  towerHeadSize,
}: ModelShapes): Check[] {
  const manyDecodes = Array.from({ length: 24 }, (_, index): TokenRange => [(index * 37) % 300, 1]);
  const attends: AttentionCase[] = [
    { steps: [ranges("1@4095"), manyDecodes, ranges("1@0 1@1000")], spare: true, replayed: true },
    { steps: [ranges("1@900 300@0 1@17 130@2000 2@511")], spare: true },
    { steps: [ranges("8@4090"), ranges("4@0 1@77 8@1020")], draftedRows: 8, spare: true, replayed: true },
  ].map((test) => ({ ...attention, pageSize: 16, ...test }));
  const prompts = {
    steps: [step(1, { length: 300, state: "fresh" }, 2, { length: 130, snapshots: [64] })],
    spare: true,
  };
  const recurrent = delta
    ? [
        ...[decodeSteps, draftSteps, prompts].map((test) =>
          convCheck((2 * delta.keyHeads + delta.valueHeads) * delta.headSize, test),
        ),
        deltaCheck({ ...delta, ...decodeSteps, decodeKernel: "column" }),
        deltaCheck({ ...delta, ...decodeSteps, decodeKernel: "grouped" }),
        deltaCheck({ ...delta, ...draftSteps }),
        deltaCheck({ ...delta, ...prompts }),
        deltaCheck({ ...delta, steps: [step(200)], data: "correlated keys" }),
        deltaCheck({ ...delta, steps: [step(200)], data: "strong decays" }),
      ]
    : [];
  return [
    ...attends.map(prepareCheck),
    ...attends.map(attentionCheck),
    ...(towerHeadSize ? [fullAttentionCheck({ headSize: towerHeadSize, heads: 2, queries: 140, keys: 4100 })] : []),
    ...recurrent,
    ...products.flatMap(({ maxRows = 300, ...shape }) => [
      productCheck({ ...shape, rows: 1, used: [1, 1], replayed: true }),
      productCheck({ ...shape, rows: maxRows, used: [8, 32, 100, 300].filter((rows) => rows <= maxRows) }),
    ]),
    ...mixtures.flatMap((shape) => [
      expertsCheck({ ...shape, rows: 8, used: [1, 8], replayed: true }),
      expertsCheck({ ...shape, rows: 600, used: [32, 600] }),
    ]),
    editLogitsCheck(vocabulary),
    sampleCheck({ vocabulary, draws: 2, spare: true, replayed: true }),
  ];
}
