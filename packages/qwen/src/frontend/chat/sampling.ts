import { randomInt } from "node:crypto";
import type { OpenedModel } from "../../models/types.ts";
import type { Sampling, TokenRequest } from "../../scheduler/request.ts";
import type { CheckedOptions } from "../request/validation.ts";

/** The request's settings, over the recommended ones. Greedy decoding gets no penalty that it did not ask for. */
export function samplingFor(
  model: OpenedModel,
  options: CheckedOptions,
  thinkingOff: boolean,
): Pick<TokenRequest, "sampling" | "penalties"> {
  const special = thinkingOff ? model.advice.notThinking : undefined;
  const pick = (key: Exclude<keyof Sampling, "seed">): number =>
    options[key] ?? special?.[key] ?? model.sampling[key] ?? model.advice.usual[key];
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
