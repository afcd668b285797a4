import { type AttentionInputs, attentionPrepare, pagedAttention, type Visibility } from "../ops/attention.ts";
import type { Segment } from "../segments.ts";
import { byteSize, quantize, type TensorType } from "../types.ts";
import type { Random } from "./random.ts";
import type { Check } from "./run.ts";
import { compareSteps, describeSizing, type Pool, type Sizing } from "./steps.ts";

export interface AttentionShape {
  readonly heads: number;
  readonly kvHeads: number;
  readonly headSize: number;
  readonly kvType: TensorType;
  readonly rope: AttentionInputs["rope"];
  /** Whether q and k are normed. */
  readonly normed: boolean;
}

export type TokenRange = readonly [position: number, length: number];

export interface AttentionCase extends AttentionShape, Sizing, Visibility {
  /** Segments of up to this many rows are a decode row and its drafts. */
  readonly draftedRows?: number;
  readonly steps: readonly (readonly TokenRange[])[];
  readonly pageSize: number;
}

function describe(test: AttentionCase): string {
  const steps = test.steps.map((step) =>
    step.length > 6 ? `${step.length} segments` : step.map(([position, length]) => `${length}@${position}`).join(" "),
  );
  const heads = `${test.heads}/${test.kvHeads}×${test.headSize} ${test.kvType}`;
  const { draftedRows, window, bidirectional } = test;
  const more = `${draftedRows ? ", drafts" : ""}${window ? `, window ${window}` : ""}${bidirectional ? ", bidirectional" : ""}`;
  return `${heads}, pages of ${test.pageSize}, ${steps.join(" then ")}${more}${describeSizing(test)}`;
}

/** Gives each segment pages of its own, scattered over a pool that has some to spare. Page 0 is never used. */
function scatter(test: AttentionCase, random: Random): { steps: Segment[][]; cells: number } {
  const { steps, pageSize, draftedRows = 0 } = test;
  const pagesFor = ([position, length]: TokenRange): number => Math.ceil((position + length) / pageSize);
  const count = steps.flat().reduce((sum, range) => sum + pagesFor(range), 2);
  const free = random.order(count).map((page) => page + 1);
  const place = (range: TokenRange, index: number): Segment => ({
    position: range[0],
    length: range[1],
    pages: free.splice(0, pagesFor(range)),
    draftRow: range[1] <= draftedRows ? index * draftedRows : undefined,
  });
  return { steps: steps.map((step) => step.map(place)), cells: (count + 1) * pageSize };
}

/** With all bits set, a value of any KV type is NaN. */
function emptyPool({ kvType, headSize, kvHeads }: AttentionShape, cells: number): Pool & { data: Uint8Array } {
  const shape = [headSize, kvHeads, cells];
  return { type: kvType, shape, data: new Uint8Array(byteSize(kvType, shape)).fill(0xff) };
}

async function filledPool(test: AttentionCase, segments: Segment[], cells: number, random: Random): Promise<Pool> {
  const pool = emptyPool(test, cells);
  const width = test.headSize * test.kvHeads;
  const pageBytes = byteSize(test.kvType, [width, test.pageSize]);
  for (const { position, length, pages } of segments) {
    const bytes = await quantize(test.kvType, random.floats(width * (position + length)), width);
    for (const [index, page] of pages.entries())
      pool.data.set(bytes.subarray(index * pageBytes, (index + 1) * pageBytes), page * pageBytes);
  }
  return pool;
}

function common(test: AttentionCase) {
  const { headSize, kvType, pageSize, spare, replayed } = test;
  return { heads: { attention: { headSize, group: test.heads / test.kvHeads, kvType } }, pageSize, spare, replayed };
}

/** Every other segment of a step gets RoPE positions that differ on each axis, and from its KV indices. */
function withRopePositions(step: readonly Segment[], random: Random): Segment[] {
  return step.map((segment, index) =>
    index % 2 ? segment : { ...segment, ropePositions: Int32Array.from(random.floats(3 * segment.length, 0, 500)) },
  );
}

export function prepareCheck(test: AttentionCase): Check {
  const { heads, kvHeads, headSize, rope, normed } = test;
  const [queries, keys] = [2 * heads * headSize, kvHeads * headSize];
  return {
    operation: "attentionPrepare",
    shape: `${describe(test)}, RoPE on ${rope.dimensions} as ${rope.pairing}${normed ? ", normed" : ""}`,
    run(rig) {
      const { steps, cells } = scatter(test, rig.random);
      const pool = { ...emptyPool(test, cells), comparedBy: keys };
      const weights = [rig.random.floats(headSize, 0.5, 2), rig.random.floats(headSize, 0.5, 2)];
      return compareSteps(rig, {
        ...common(test),
        steps: steps.map((step) => withRopePositions(step, rig.random)),
        pools: { keys: pool, values: pool },
        width: queries + 2 * keys,
        input: (rows) => rig.random.floats((queries + 2 * keys) * rows, -3, 3),
        build(batch, pools, input) {
          const [q, k] = weights.map((weight) => batch.graph.constant(weight));
          return attentionPrepare(batch, pools, {
            // Each query is followed by its gate.
            q: input
              .slice(0, 0, queries)
              .heads(2 * headSize)
              .slice(0, 0, headSize),
            k: input.slice(0, queries, keys).heads(headSize),
            v: input.slice(0, queries + keys, keys).heads(headSize),
            norm: normed ? { q: q!, k: k!, epsilon: 1e-6 } : undefined,
            rope,
          });
        },
        // A value that lies between two 8-bit codes may round either way.
        bound: test.kvType === "Q8_0" ? 5e-5 : 1e-5,
      });
    },
  };
}

export function attentionCheck(test: AttentionCase): Check {
  const width = test.heads * test.headSize;
  return {
    operation: "pagedAttention",
    shape: describe(test),
    async run(rig) {
      const { steps, cells } = scatter(test, rig.random);
      const fill = (): Promise<Pool> => filledPool(test, steps.flat(), cells, rig.random);
      return compareSteps(rig, {
        ...common(test),
        steps,
        pools: { keys: await fill(), values: await fill() },
        width,
        // Scores then deviate by 2: a few keys stand out, and none takes all the weight.
        input: (rows) => rig.random.floats(width * rows, -6, 6),
        build: (batch, pools, input) => pagedAttention(batch, pools, input.heads(test.headSize), test),
        bound: 2e-5,
      });
    },
  };
}
