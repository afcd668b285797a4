// The flags of `luce serve` that set defaults for requests.
import { type Command, InvalidArgumentError } from "commander";
import { checkDefaults, EFFORTS, type RequestDefaults } from "../../protocols/defaults.ts";
import { isObject } from "../../protocols/fields.ts";
import { choiceFlag, decimal, signedDecimal, wholeNumber } from "./flags.ts";

export interface DefaultFlags extends Omit<RequestDefaults, "effort" | "templateVariables"> {
  reasoningEffort?: RequestDefaults["effort"];
  chatTemplateKwargs?: RequestDefaults["templateVariables"];
}

export function addDefaultFlags(command: Command): Command {
  return command
    .optionsGroup("Defaults, which a request overrides:")
    .option("--max-tokens <count>", "most tokens in an answer", wholeNumber(1))
    .option("--temperature <number>", "0 is greedy", decimal)
    .option("--top-k <count>", "sample from this many tokens; 0 is off", wholeNumber(0))
    .option("--top-p <share>", "sample from this share of the probability", decimal)
    .option("--min-p <share>", "drop tokens below this share of the likeliest", decimal)
    .option("--presence-penalty <number>", "taken off the logit of a token that the answer has", signedDecimal)
    .option("--frequency-penalty <number>", "taken off for each time that the answer has it", signedDecimal)
    .option("--repetition-penalty <number>", "scales the logits of tokens seen before; 1 is off", decimal)
    .option("--thinking", "reason before answering, in Anthropic's Messages too")
    .option("--no-thinking", "answer without reasoning first")
    .addOption(choiceFlag("--reasoning-effort <effort>", "of answers that reason", EFFORTS.join(" ")))
    .option("--thinking-budget <tokens>", "most tokens of reasoning", wholeNumber(0))
    .option("--preserve-thinking", "keep the reasoning of earlier turns in the prompt")
    .option("--chat-template-kwargs <json>", "variables for the chat template, as a JSON object", jsonObject);
}

function jsonObject(text: string): Record<string, unknown> {
  try {
    const value = JSON.parse(text);
    if (isObject(value)) return value;
  } catch {
    // Text that is no JSON gets the same advice as JSON that is no object.
  }
  throw new InvalidArgumentError(`Give a JSON object, such as '{"enable_thinking": false}'.`);
}

export function defaultsOf(flags: DefaultFlags): RequestDefaults {
  const { maxTokens, temperature, topK, topP, minP, presencePenalty, frequencyPenalty, repetitionPenalty } = flags;
  const { thinking, reasoningEffort: effort, thinkingBudget, preserveThinking } = flags;
  return checkDefaults({
    ...{ maxTokens, temperature, topK, topP, minP, presencePenalty, frequencyPenalty, repetitionPenalty },
    ...{ thinking, effort, thinkingBudget, preserveThinking, templateVariables: flags.chatTemplateKwargs },
  });
}

/** For the start-up log. */
export function defaultsLine(defaults: RequestDefaults): string {
  const words = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  const shown = (value: unknown): string =>
    typeof value === "boolean" ? (value ? "on" : "off") : isObject(value) ? JSON.stringify(value) : `${value}`;
  const given = Object.entries(defaults).map(([name, value]) => `${words(name)} ${shown(value)}`);
  const rest = "the model's own sampling and thinking";
  return `Defaults for requests: ${given.length > 0 ? `${given.join(", ")}; otherwise ` : ""}${rest}`;
}
