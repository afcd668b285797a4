import { openDevice } from "@luce/ggml";
import { expect, test } from "vitest";
import { weightSpecs } from "../src/runtime/weights.ts";
import { checkProductScale } from "../src/tools/qualify/product-scale.ts";
import { randomModel } from "./support/random-model.ts";

test.each(["cpu", "emulator"].flatMap((name) => ["Q4_K", "Q8_0", "BF16"].map((type) => [name, type])))(
  "on the %s, rounding leaves the scale of products in %s well inside its bound",
  async (name, type) => {
    const model = await randomModel(type);
    await using device = await openDevice({ device: name, threads: 1 });
    const { shape, error, bound, passed } = await checkProductScale(device, model.weights, weightSpecs(device, model));
    expect([shape, passed]).toEqual([`${type}, rows 1 then 8 then 300`, true]);
    expect(error).toBeGreaterThan(0);
    expect(error).toBeLessThan(Math.min(bound, 1e-4) / 10);
  },
);
