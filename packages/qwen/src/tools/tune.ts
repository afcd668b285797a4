import { openDevice } from "@luce/ggml";
import { saveTuning, type TunedProduct, tuneProduct } from "@luce/ggml/tuning";
import type { EngineOptions, PullOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import { openSource } from "../hub/locate.ts";
import { weightSpecs } from "../runtime/weights.ts";
import { modelShapes } from "./qualify/shapes.ts";

export interface TuneOptions extends PullOptions, Pick<EngineOptions, "device"> {
  onProduct?: (product: TunedProduct) => void;
}

/** Times the routes and tiles of a model's products on a GPU, and stores the fastest. Gives the file's path. */
export async function tuneModel(source: string, options: TuneOptions = {}): Promise<string> {
  const { name, description } = (await openSource(source, { ...options, draft: false })).model;
  await using device = await openDevice({ device: options.device });
  if (!device.kernels)
    throw new ModelError(`${device.info.name} runs ggml's own products, so there is nothing to tune`);
  const tuned: TunedProduct[] = [];
  for (const shape of modelShapes(description.config, weightSpecs(device, description)).products) {
    options.signal?.throwIfAborted();
    const product = await tuneProduct(device, shape);
    if (!product) continue;
    tuned.push(product);
    options.onProduct?.(product);
  }
  if (tuned.length === 0) throw new ModelError(`each product of ${name} has one route, so there is nothing to tune`);
  return await saveTuning(
    device.info.description,
    tuned.map(({ tuning }) => tuning),
  );
}
