import { openDevice } from "@luce/ggml";
import { saveTuning, type TunedProduct, tuneProduct } from "@luce/ggml/tuning";
import type { PullOptions } from "./api.ts";
import type { EngineOptions } from "./engine/types.ts";
import { ModelError } from "./errors.ts";
import { weightSpecs } from "./graph/weights.ts";
import { locateModel } from "./pull/locate.ts";
import { modelShapes } from "./qualify/shapes.ts";
import { openModel } from "./source/open.ts";

export interface TuneOptions extends PullOptions, Pick<EngineOptions, "device"> {
  onProduct?: (product: TunedProduct) => void;
}

/** Times the routes and tiles of a model's products on a GPU, and stores the fastest. Gives the file's path. */
export async function tuneModel(source: string, options: TuneOptions = {}): Promise<string> {
  const { name, description } = await openModel(await locateModel(source, options, "cache first"));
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
