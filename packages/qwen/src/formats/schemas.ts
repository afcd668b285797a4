import { z } from "zod";

export const size = z.int().positive();
export const layerCount = size.max(1024);
export const tokenId = z.int().nonnegative();

/** A recommended value that is out of range, such as a top-k of −1, is ignored. */
const advice = (schema: z.ZodNumber) => schema.optional().catch(undefined);

export const recommendedSampling = z.object({
  temperature: advice(z.number().min(0)),
  topK: advice(z.int().min(0)),
  topP: advice(z.number().gt(0).max(1)),
  minP: advice(z.number().min(0).max(1)),
});
