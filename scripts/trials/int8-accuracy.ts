// How far products in 8-bit integers move a real model's predictions, beside how far llama.cpp's own do.
//   node --conditions=luce-source scripts/trials/int8-accuracy.ts DEVICE [TEXTS]
// The model is SmolLM2-135M in Q4_0, whose inputs ggml rounds to 8 bits in blocks of 32 on every back end. Zeros widen
// it to the 768 columns that Luce's kernels need. Both figures are KL divergences from Luce's products in F16.
// DEVICE may be "emulator", which runs the same kernels on the CPU, at about six minutes for eight texts.
import { readFile } from "node:fs/promises";
import { dequantize, productRoute, quantize } from "../../packages/ggml/src/index.ts";
import type { EngineOptions } from "../../packages/qwen/src/api.ts";
import { openSource } from "../../packages/qwen/src/hub/locate.ts";
import type { ModelDescription, Weight } from "../../packages/qwen/src/models/description.ts";
import { openRunner } from "../../packages/qwen/src/runtime/open.ts";
import { GREEDY } from "../../packages/qwen/src/runtime/segment.ts";
import { KvManager } from "../../packages/qwen/src/scheduler/kv-manager.ts";

interface Text {
  readonly prompt: number[];
  readonly tokens: number[];
}

const MOST_TIMES_GGML = 2.5;
const TEXTS_IN_STEP = 8;
/** Nine heads of 64 become twelve, and three KV heads four. */
const WIDER: Record<number, number> = { 576: 768, 192: 256 };

function isLayerMatrix(name: string, { shape }: Weight): boolean {
  return name.startsWith("blk.") && shape.length === 2;
}

/** A norm's mean now counts the zeros too, which its weight makes up for. */
async function widened(name: string, weight: Weight): Promise<Weight> {
  const shape = weight.shape.map((size) => WIDER[size] ?? size);
  const [columns = 1, rows = 1] = weight.shape;
  const gain = shape.length === 1 ? Math.sqrt(columns / shape[0]!) : 1;
  const given = dequantize(weight.type, await weight.read()).map((value) => gain * value);
  const values = new Float32Array(shape[0]! * (shape[1] ?? 1));
  for (let row = 0; row < rows; row++) values.set(given.subarray(row * columns, (row + 1) * columns), row * shape[0]!);
  const type = isLayerMatrix(name, weight) ? "Q4_0" : "F32";
  const bytes = await quantize(type, values, shape[0]!);
  return { type, shape, read: async () => bytes };
}

async function widenedModel(): Promise<ModelDescription> {
  const { config, weights } = (await openSource("hf:HuggingFaceTB/SmolLM2-135M-Instruct", {})).model.description;
  const wider = new Map<string, Weight>();
  for (const [name, weight] of weights) wider.set(name, await widened(name, weight));
  const attention = { ...config.attention, heads: 12, kvHeads: 4 };
  return { config: { ...config, width: 768, epsilon: (config.epsilon * 576) / 768, attention }, weights: wider };
}

function logSoftmax(logits: Float32Array): Float32Array {
  const peak = logits.reduce((a, b) => Math.max(a, b));
  const total = peak + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - peak), 0));
  return logits.map((logit) => logit - total);
}

/** The log-probabilities at each position of the texts' continuations. Every layer's matrices must take `route`. */
async function predict(model: ModelDescription, texts: Text[], options: EngineOptions, route: RegExp) {
  const sizes = { maxSequences: 256, kvTokens: 2048, planner: { maxConcurrentPrefills: TEXTS_IN_STEP } };
  await using runner = await openRunner(model, { ...sizes, ...options });
  const { vocabulary } = model.config;
  const predictions: Float32Array[] = [];
  for (let first = 0; first < texts.length; first += TEXTS_IN_STEP) {
    const segments = texts.slice(first, first + TEXTS_IN_STEP).map(({ prompt, tokens }, id) => ({
      id,
      position: 0,
      tokens: [...prompt, ...tokens.slice(0, -1)],
      scores: tokens.slice(1).map(() => GREEDY),
      draws: [GREEDY],
    }));
    const rows = segments.reduce((sum, { tokens }) => sum + tokens.length, 0);
    for (const [name, weight] of model.weights) {
      const taken = isLayerMatrix(name, weight) && productRoute(runner.stages[0]!.device, weight, rows).name;
      if (taken && !route.test(taken)) throw new Error(`${name} takes the route "${taken}"`);
    }
    const logits = new Float32Array(
      (await runner.step(new KvManager(runner).place(segments), { logits: true })).logits!,
    );
    const positions = segments.reduce((sum, { scores }) => sum + scores.length + 1, 0);
    for (let row = 0; row < positions; row++)
      predictions.push(logSoftmax(logits.subarray(row * vocabulary, (row + 1) * vocabulary)));
  }
  return predictions;
}

function meanKl(from: Float32Array[], to: Float32Array[]): number {
  const each = from.map((p, row) =>
    p.reduce((sum, logp, token) => sum + Math.exp(logp) * (logp - to[row]![token]!), 0),
  );
  return each.reduce((a, b) => a + b) / each.length;
}

const [device = "auto", count = "48"] = process.argv.slice(2);
const expected = new URL("../../packages/qwen/test/expected/smollm-kl.json", import.meta.url);
const texts: Text[] = JSON.parse(await readFile(expected, "utf8")).texts.slice(0, Number(count));
const model = await widenedModel();
const halves = await predict(model, texts, { device, products: "f16" }, /^Luce (wide|F16 tiles)$/);
const ofGgml = meanKl(halves, await predict(model, texts, { device: "cpu", products: "ggml" }, /^ggml$/));
const ofLuce = meanKl(halves, await predict(model, texts, { device }, /^Luce int8 rotated$/));
console.log(
  `${halves.length} positions: ggml ${ofGgml.toPrecision(2)}, rotated int8 ${ofLuce.toPrecision(2)}, ${(ofLuce / ofGgml).toFixed(2)} times as much`,
);
if (!(ofLuce <= MOST_TIMES_GGML * ofGgml)) process.exitCode = 1;
