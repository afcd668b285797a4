import { randomInt } from "node:crypto";
import type { ModelConfig } from "../../models/description.ts";
import type { OpenedModel } from "../../models/types.ts";
import type { Sampling, TokenRequest } from "../../scheduler/request.ts";
import type { CheckedOptions } from "../requests.ts";

type Advice = Omit<Sampling, "seed"> & { readonly presencePenalty?: number };

/** For files that recommend nothing: Qwen's advice for thinking, which its templates have on by default. */
const USUAL: Record<ModelConfig["architecture"], Advice> = {
  qwen35: { temperature: 1, topK: 20, topP: 0.95, minP: 0 },
  qwen35moe: { temperature: 1, topK: 20, topP: 0.95, minP: 0 },
  qwen3: { temperature: 0.6, topK: 20, topP: 0.95, minP: 0 },
  llama: { temperature: 1, topK: 0, topP: 1, minP: 0 },
};

/** A file's advice is for its template's default, so Qwen's stands when a request turns thinking off. */
const NOT_THINKING: Partial<Record<ModelConfig["architecture"], Advice>> = {
  qwen35: { temperature: 0.7, topK: 20, topP: 0.8, minP: 0, presencePenalty: 1.5 },
  qwen35moe: { temperature: 0.7, topK: 20, topP: 0.8, minP: 0, presencePenalty: 1.5 },
  qwen3: { temperature: 0.7, topK: 20, topP: 0.8, minP: 0 },
};

/** The request's settings, over the recommended ones. Greedy decoding gets no penalty that it did not ask for. */
export function samplingFor(
  model: OpenedModel,
  options: CheckedOptions,
  thinkingOff: boolean,
): Pick<TokenRequest, "sampling" | "penalties"> {
  const { architecture } = model.description.config;
  const special = thinkingOff ? NOT_THINKING[architecture] : undefined;
  const pick = (key: Exclude<keyof Sampling, "seed">): number =>
    options[key] ?? special?.[key] ?? model.sampling[key] ?? USUAL[architecture][key];
  const temperature = pick("temperature");
  return {
    sampling: {
      temperature,
      topK: pick("topK"),
      topP: pick("topP"),
      minP: pick("minP"),
      seed: options.seed ?? randomInt(2 ** 47),
    },
    penalties: {
      repetition: options.repetitionPenalty ?? 1,
      presence: options.presencePenalty ?? (temperature > 0 ? (special?.presencePenalty ?? 0) : 0),
      frequency: options.frequencyPenalty ?? 0,
    },
  };
}
