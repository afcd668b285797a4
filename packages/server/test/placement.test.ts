import { expect, test } from "vitest";
import { placementLines } from "../src/cli/terminal/placement.ts";

const stage = { device: "CUDA0", firstLayer: 0, layers: 40, weightBytes: 9.5 * 2 ** 30 };

test.each([
  [[stage], []],
  [
    [{ ...stage, experts: { held: 105, of: 256, hostBytes: 18 * 2 ** 30 } }],
    ["CUDA0: layers 0 to 39, 9.50 GiB, with 105 of each layer's 256 experts; the host has all 18.00 GiB of them"],
  ],
  [
    [
      { ...stage, device: "CPU", layers: 4 },
      { ...stage, firstLayer: 4, onCpu: ["deltaNet"], dropped: ["sample"] },
    ],
    [
      "CPU: layers 0 to 3, 9.50 GiB",
      "CUDA0: layers 4 to 43, 9.50 GiB; the CPU computes its deltaNet; stock operations replace sample",
    ],
  ],
])("what went where, case %#", (stages, lines) => expect(placementLines(stages)).toEqual(lines));
