// What `exact` needs of a model and of its placement. @luce/ggml says which devices have exact routes at all.
import { DeviceError, listDevices, productRoute } from "@luce/ggml";
import type { EngineOptions } from "../api.ts";
import { isMatrix } from "../models/layout.ts";
import type { ServedModel } from "./draft-model.ts";
import { isCpu } from "./memory.ts";
import { whyUnfused } from "./slow-paths.ts";
import type { Stage } from "./stage.ts";
import { isUntiedEmbedding, partOf, weightSpecs } from "./weights.ts";

/**
 * A tied LM head is ggml's product on a GPU, since the same table is looked up. So it is loaded a second time, for
 * Luce's products, and the table then lies on the host like any untied one.
 */
export function forExactRoutes(model: ServedModel, options: EngineOptions): ServedModel {
  const { exact, device = "auto" } = options;
  if (!exact || model.weights.has("output.weight")) return model;
  if (/^\s*cpu/i.test(device === "auto" ? listDevices()[0]!.backend : device)) return model;
  const weights = new Map(model.weights).set("output.weight", model.weights.get("token_embd.weight")!);
  return { ...model, weights, ...(model.fallback && { fallback: forExactRoutes(model.fallback, options) }) };
}

/** A draft model's weights don't count, since drafts change no answer. */
function whyProductsVary({ device, info }: Stage, { config, weights }: ServedModel): string | undefined {
  if (config.experts && config.experts.sharedWidth !== config.ffnWidth)
    return "the shared expert is not as wide as the others, and so takes a product of ggml's";
  const layers = Array.from({ length: info.layers }, (_, index) => info.firstLayer + index);
  const part = partOf({ config, weights }, layers);
  for (const [name, spec] of Object.entries(weightSpecs(device, part))) {
    if (!isMatrix(name, spec.shape) || isUntiedEmbedding({ config, weights }, name)) continue;
    const route = productRoute(device, { ...spec, productOnly: true }, 1, config.experts?.picks);
    if (route.name === "ggml") return `${name} takes a product of ggml's: ${route.slowerBecause}`;
  }
  return undefined;
}

/** ggml numbers the virtual devices of one card at the end of their descriptions. */
function kindOf({ device: { info, kernels } }: Stage): string {
  return `${info.description.replace(/ \(dev p\d+.*\)$/, "")} ${kernels?.multiprocessors}`;
}

function whyNotExact(stage: Stage, first: Stage, model: ServedModel, options: EngineOptions): string | undefined {
  const { device } = stage;
  if (kindOf(stage) !== kindOf(first))
    return `it would share the model with ${first.info.device}, which is of another kind and rounds differently`;
  if (!stage.fused) return whyUnfused(stage, model, options);
  if (isCpu(device)) return undefined;
  if (options.cpuShare) return "the CPU rounds differently; leave cpuShare unset";
  return whyProductsVary(stage, model);
}

export function ensureExact(stages: readonly Stage[], model: ServedModel, options: EngineOptions): void {
  for (const stage of stages) {
    const because = whyNotExact(stage, stages[0]!, model, options);
    if (because) throw new DeviceError(`${stage.info.device} can't give exact results, because ${because}`);
  }
}
