import type { Device } from "../device.ts";
import { Graph } from "../graph.ts";
import { blockConv } from "../ops/block-conv.ts";
import { hasKernels } from "../ops/support.ts";
import { compareRows } from "./compare.ts";
import type { Check } from "./run.ts";

export interface BlockConvCase {
  readonly channels: number;
  readonly groups: number;
  readonly taps: number;
  readonly blockRows: number;
  readonly blocks: number;
  readonly residual: boolean;
}

/** Compares the device with the CPU's kernel, and that kernel with its unfused form. */
export function blockConvCheck({ channels, groups, taps, blockRows, blocks, residual }: BlockConvCase): Check {
  const rows = blocks * blockRows;
  return {
    operation: "blockConv",
    shape: `${channels} channels in ${groups} groups, ${taps} taps, ${blocks}×${blockRows} rows`,
    async run({ device, cpu, random }) {
      const base = random.floats(channels * taps, -1, 1);
      const width = 2 * channels + groups * taps;
      const values = random.floats(width * rows, -2, 2);
      const run = async (on: Device, unfused: boolean): Promise<Float32Array> => {
        const graph = new Graph(on);
        const input = graph.constant(values, [width, rows]);
        await using program = graph.compile([
          blockConv(input.slice(0, 0, channels), {
            base: graph.constant(base, [channels, taps]),
            shifts: input.slice(0, 2 * channels, groups * taps),
            residual: residual ? input.slice(0, channels, channels) : undefined,
            blockRows,
            unfused,
          }),
        ]);
        return new Float32Array((await program.run())[0]!);
      };
      const difference = compareRows(
        "row",
        await run(device, false),
        await run(cpu, device.info.backend === "cpu"),
        channels,
      );
      return { ...difference, route: hasKernels(device, {}) ? "Luce" : "ggml", bound: 1e-10 };
    },
  };
}
