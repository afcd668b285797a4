// Where a loaded model takes a slower path than it could, and why, in sentences for the start-up log.
import { productRoute, type TensorSpec } from "@luce/ggml";
import type { EngineOptions } from "../api.ts";
import { isMatrix } from "../models/layout.ts";
import type { ServedModel } from "./draft-model.ts";
import { isCpu } from "./memory.ts";
import { PRODUCTS } from "./self-check.ts";
import type { Stage } from "./stage.ts";
import { isExperts, isUntiedEmbedding, partOf, weightSpecs } from "./weights.ts";

interface SlowPath {
  readonly what: string;
  readonly because: string;
  /** The name of the one weight that it concerns. Paths that differ only in this share a line. */
  readonly weight?: string;
}

export function whyUnfused({ device, info }: Stage, { config }: ServedModel, options: EngineOptions): string {
  if (options.fusion === false) return "fusion is turned off";
  if (!device.kernels) return "Luce's kernels don't run on it";
  const failed = info.dropped?.filter((operation) => !PRODUCTS.includes(operation));
  if (failed?.length) return `Luce's ${failed.join(", ")} failed the check at load`;
  const { headSize, heads, kvHeads } = config.attention;
  const delta = config.delta ? ` and DeltaNet heads of ${config.delta.headSize}` : "";
  return `Luce has no kernels for ${options.kvType ?? "F16"} KV with attention heads of ${headSize} in groups of ${heads / kvHeads}${delta}`;
}

function* ofKernels(stage: Stage, model: ServedModel, options: EngineOptions): Generator<SlowPath> {
  const { device, info, fused } = stage;
  if (!fused) {
    const what = device.kernels || isCpu(device) ? "attention, the recurrences and sampling are" : "all operations are";
    yield { what: `${what} ggml's, in a new graph for each step`, because: whyUnfused(stage, model, options) };
  }
  if (device.kernels && !device.gpuProducts) {
    const failed = info.dropped?.filter((operation) => PRODUCTS.includes(operation));
    yield {
      what: `all products are ggml's${model.config.experts ? ", with no graph replay and no expert cache" : ""}`,
      because: failed?.length ? `Luce's ${failed.join(", ")} failed the check at load` : "Luce's are turned off",
    };
  }
  if (device.kernels && device.info.backend !== "hip" && process.env.LUCE_KERNELS === "generic") {
    yield { what: "Luce's kernels use no tensor cores", because: "LUCE_KERNELS is generic" };
  }
}

function ofProduct(
  { device }: Stage,
  name: string,
  spec: TensorSpec,
  picks?: number,
): Omit<SlowPath, "weight"> | undefined {
  if (!isExperts(name)) {
    const because = productRoute(device, spec, 1).slowerBecause;
    return because ? { what: "decoding takes a separate product of ggml's", because } : undefined;
  }
  // One stack that the kernels don't take keeps its whole layer from them, and only that stack knows why.
  const { name: route, slowerBecause: because } = productRoute(device, { ...spec, productOnly: true }, 1, picks);
  if (!because) return undefined;
  if (route === "ggml") return { what: "ggml's product runs, with no graph replay and no expert cache,", because };
  return spec.productOnly ? { what: "products are slower", because } : undefined;
}

function* ofWeights(stage: Stage, model: ServedModel): Generator<SlowPath> {
  const { device } = stage;
  const part = partOf(model, stage.tensors.layers);
  const { experts, ffnWidth } = model.config;
  for (const [weight, spec] of Object.entries(weightSpecs(device, part))) {
    const { type } = part.weights.get(weight)!;
    if (spec.type !== type) yield { what: "F16 is stored", because: `the back end can't use ${type}`, weight };
    // An embedding table that is not the LM head too is only looked up.
    const multiplied = isMatrix(weight, spec.shape) && !isUntiedEmbedding(model, weight);
    const path = device.gpuProducts && multiplied ? ofProduct(stage, weight, spec, experts?.picks) : undefined;
    if (path) yield { ...path, weight };
  }
  if (device.gpuProducts && experts && experts.sharedWidth !== ffnWidth) {
    const because = `its width, ${experts.sharedWidth}, is not the other experts' ${ffnWidth}`;
    yield { what: "the shared expert takes products of its own", because };
  }
}

function* ofPlacement({ device, info }: Stage, stages: readonly Stage[], options: EngineOptions): Generator<SlowPath> {
  const because = "the model doesn't fit in its memory";
  if (info.experts) yield { what: "steps wait for the experts that only the host holds", because };
  if (info.streamed) yield { what: `every step reads weights of ${info.streamed.layers} layers on the host`, because };
  if (isCpu(device) && stages.some((other) => !isCpu(other.device))) {
    yield {
      what: `it computes ${info.layers} of the layers, which slows prompts most`,
      because: options.device?.includes(",") ? "it is named as a device" : "the GPU has no room for them",
    };
  }
}

/** One weight by its name, and several by their number and their names within a layer. */
function describeWeights(names: readonly string[]): string {
  const roles = [...new Set(names.map((name) => name.replace(/^blk\.\d+\.|\.weight$/g, "")))];
  return names.length === 1 ? names[0]! : `each of ${names.length} weights (${roles.join(", ")})`;
}

/** A line for each device and reason. Call it after the warm-up, which finds the operations that a back end declines. */
export async function describeSlowPaths(
  stages: readonly Stage[],
  model: ServedModel,
  options: EngineOptions,
): Promise<string[]> {
  const lines: string[] = [];
  for (const stage of stages) {
    const paths = [
      ...ofKernels(stage, model, options),
      ...ofWeights(stage, model),
      ...ofPlacement(stage, stages, options),
    ];
    const declined = await stage.device.declined();
    if (declined.length > 0) {
      paths.push({ what: `the CPU computes its ${declined.join(", ")}`, because: "its back end declines that" });
    }
    for (const alike of Map.groupBy(paths, ({ what, because }) => `${what} ${because}`).values()) {
      const { what, because } = alike[0]!;
      const weights = alike.flatMap(({ weight }) => weight ?? []);
      const where = weights.length > 0 ? ` for ${describeWeights(weights)}` : "";
      lines.push(`${stage.info.device}: ${what}${where}, because ${because}`);
    }
  }
  return [...new Set(lines)];
}
