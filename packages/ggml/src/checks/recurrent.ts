import { causalConv, deltaJournalWidth, gatedDelta } from "../ops/recurrent.ts";
import type { JournalRows, Segment } from "../segments.ts";
import type { Random } from "./random.ts";
import type { Check } from "./run.ts";
import { compareSteps, describeSizing, type Pool, type Sizing } from "./steps.ts";

/** A segment, and what becomes of its state. By default that is read from a slot and written back to it. */
export interface SegmentCase {
  readonly length: number;
  /** "fresh" reads no slot, "dropped" writes none, and "moved" writes another than it read. */
  readonly state?: "fresh" | "dropped" | "moved";
  /** The offsets at which state is stored too. */
  readonly snapshots?: readonly number[];
  /** Makes all rows but the first drafts, of which the sequence's next segment replays this many. */
  readonly accepted?: number;
}

export interface RecurrentCase extends Sizing {
  /** The nth segment of each step continues the same sequence. */
  readonly steps: readonly (readonly SegmentCase[])[];
}

export interface DeltaShape {
  readonly keyHeads: number;
  readonly valueHeads: number;
  readonly headSize: number;
}

export interface DeltaCase extends RecurrentCase, DeltaShape {
  readonly decodeKernel?: "column" | "grouped";
  /** Keys that nearly repeat make a chunk's triangular system hard. Strong decays overflow e^−g. */
  readonly data?: "correlated keys" | "strong decays";
}

function describe(test: RecurrentCase): string {
  const segment = ({ length, state, snapshots, accepted }: SegmentCase): string =>
    `${length}${state ? `(${state})` : ""}${accepted === undefined ? "" : `(${accepted} accepted)`}${snapshots ? `(snapshots ${snapshots.join(",")})` : ""}`;
  const steps = test.steps.map((step) => (step.length > 8 ? `${step.length} segments` : step.map(segment).join(" ")));
  return `rows ${steps.join(" then ")}${describeSizing(test)}`;
}

/** Gives the segments scattered slots. Slot 0, and every other that nothing should read, holds NaN. */
function withSlots(test: RecurrentCase, slotShape: number[], comparedBy: number, journalWidth: number, random: Random) {
  const count = test.steps
    .flat()
    .reduce((sum, { state, snapshots = [] }) => sum + snapshots.length + Number(state === "moved"), 0);
  const sequences = Math.max(...test.steps.map((step) => step.length));
  const free = random.order(count + sequences).map((slot) => slot + 1);
  const size = slotShape.reduce((a, b) => a * b);
  const shape = [...slotShape, free.length + 1];
  const data = new Float32Array(size * (free.length + 1)).fill(Number.NaN);

  const current = free.splice(0, sequences);
  for (const [sequence, slot] of current.entries()) {
    const { state } = test.steps.find((step) => step[sequence])![sequence]!;
    if (state !== "fresh") data.set(random.floats(size, -0.5, 0.5), slot * size);
  }
  const replays: (JournalRows | undefined)[] = [];
  let journalRows = 1;
  const segmentOf = ({ length, state, snapshots = [], accepted }: SegmentCase, sequence: number): Segment => {
    const replay = replays[sequence];
    const draftRow = accepted === undefined ? undefined : journalRows;
    replays[sequence] = accepted ? { first: journalRows, count: accepted } : undefined;
    if (accepted !== undefined) journalRows += length - 1;
    const readSlot = state === "fresh" ? undefined : current[sequence];
    if (state === "moved") current[sequence] = free.pop()!;
    const writeSlot = state === "dropped" ? undefined : current[sequence];
    const stored = snapshots.map((offset) => ({ offset, slot: free.pop()! }));
    return { length, position: 0, pages: [0], readSlot, writeSlot, snapshots: stored, draftRow, replay };
  };
  const steps = test.steps.map((step) => step.map(segmentOf));
  const unwritten = new Float32Array(journalWidth * journalRows).fill(Number.NaN);
  const journal: Pool = { type: "F32", shape: [journalWidth, journalRows], data: unwritten, comparedBy: journalWidth };
  const state: Pool = { type: "F32", shape, data, comparedBy };
  const { spare, replayed } = test;
  return { steps, pools: { state, journal }, pageSize: 2 ** 16, spare, replayed };
}

export function convCheck(channels: number, test: RecurrentCase): Check {
  const width = channels + 8;
  return {
    operation: "causalConv",
    shape: `${channels} channels, ${describe(test)}`,
    run(rig) {
      const weight = rig.random.floats(4 * channels);
      return compareSteps(rig, {
        ...withSlots(test, [channels, 3], channels, channels, rig.random),
        heads: {},
        width,
        input: (rows) => rig.random.floats(width * rows, -3, 3),
        build: (batch, { state, journal }, input) =>
          causalConv(batch, state, input.slice(0, 4, channels), batch.graph.constant(weight, [4, channels]), journal),
        bound: 1e-9,
      });
    },
  };
}

export function deltaCheck(test: DeltaCase): Check {
  const { keyHeads, valueHeads: heads, headSize, decodeKernel, data } = test;
  const keys = keyHeads * headSize;
  const channels = 2 * keys + heads * headSize;
  const width = deltaJournalWidth(channels, heads);
  const decodeOnly = test.steps.flat().every(({ length, accepted }) => length === 1 || accepted !== undefined);
  const variant = [decodeKernel && `${decodeKernel} decode`, data].flatMap((word) => word ?? []);
  return {
    operation: "gatedDelta",
    shape: [`${heads}/${keyHeads}×${headSize}`, ...variant, describe(test)].join(", "),
    run(rig) {
      const { random } = rig;
      const direction = random.floats(keys);
      // Heads range from remembering hundreds of tokens to a few; with strong decays, to none.
      const [gentlest, strongest] = data === "strong decays" ? [-1, 3] : data ? [-7, -4] : [-6, -1];
      const a = random.floats(heads, gentlest, strongest).map((log) => -Math.exp(log));
      const dt = random.floats(heads);
      const input = (rows: number): Float32Array => {
        const values = random.floats(width * rows, -2, 2);
        for (let row = 0; data === "correlated keys" && row < rows; row++) {
          // Queries lean the same way, so that they read what those keys wrote.
          for (let i = 0; i < 2 * keys; i++) values[row * width + i]! += 8 * direction[i % keys]!;
          for (let head = 0; head < heads; head++) values[row * width + channels + heads + head]! += 2;
        }
        return values;
      };
      return compareSteps(rig, {
        ...withSlots(test, [headSize, headSize, heads], headSize * headSize, width, random),
        heads: { deltaHeadSize: headSize },
        width,
        input,
        build: (batch, { state, journal }, all) =>
          gatedDelta(batch, state, {
            qkv: all.slice(0, 0, channels),
            alpha: all.slice(0, channels, heads),
            beta: all.slice(0, channels + heads, heads),
            a: batch.graph.constant(a),
            dt: batch.graph.constant(dt),
            decodeKernel,
            journal,
          }),
        // A GPU decodes in F32, and takes prompts through tensor cores in F16.
        bound: decodeOnly ? 1e-8 : 1e-4,
      });
    },
  };
}
