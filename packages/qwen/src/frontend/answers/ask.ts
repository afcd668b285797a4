// One call for a whole answer, and one for a typed value. Both work on any `Model`.
import type { Answer, ChatRequest, Message, Model, Schema } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import { parseJson } from "../json/values.ts";
import { type Parsed, parseWith, withJsonSchemas } from "../request/standard-schema.ts";
import { warnOfUnknown } from "../request/unknown-options.ts";
import { chatRequest, checkRequest, schemaRequest } from "../request/validation.ts";
import { AnswerError } from "./answer-error.ts";
import { collect } from "./collect.ts";

export interface AskOptions extends Omit<ChatRequest, "messages" | "n"> {
  /** Goes before the messages. */
  system?: string;
}

/** `n` is among them because it is refused, not ignored. */
export const ASK_OPTIONS = ["system", ...Object.keys(chatRequest.shape).filter((name) => name !== "messages")];

/** A string is one message of the user's. */
export function messagesOf(input: string | readonly Message[]): Message[] {
  if (typeof input === "string") return [{ role: "user", content: input }];
  if (Array.isArray(input)) return [...input];
  throw new RequestError("messages", "the input must be a string or a list of messages; options come after it");
}

export function requestFor(input: string | readonly Message[], { system, ...options }: AskOptions): ChatRequest {
  const messages = messagesOf(input);
  if (system) messages.unshift({ role: "system", content: system });
  const known = Object.entries(options).filter(([name]) => ASK_OPTIONS.includes(name));
  return withJsonSchemas({ ...Object.fromEntries(known), messages });
}

/** Gives the model's whole answer to a question or to a list of messages. Calls made at the same time share steps. */
export async function ask(model: Model, input: string | readonly Message[], options: AskOptions = {}): Promise<Answer> {
  warnOfUnknown(options, ASK_OPTIONS, "ask");
  return collect(model.chat(requestFor(input, options)));
}

/**
 * Gives a value that fits the schema, as the schema's own validation returns it. The model is shown the schema, with
 * its descriptions, and is held to it. An answer that is cut off or fails validation throws an `AnswerError`.
 */
export async function extract<S extends Schema>(
  model: Model,
  schema: S,
  input: string | readonly Message[],
  options: Omit<AskOptions, "format" | "tools" | "toolChoice" | "parallelToolCalls" | "answerStart"> = {},
): Promise<Parsed<S>> {
  warnOfUnknown(options, ASK_OPTIONS, "extract");
  const { format } = checkRequest(schemaRequest, { format: { schema } });
  const instruction = `Answer with JSON that fits this schema: ${JSON.stringify(format.schema)}`;
  const system = options.system ? `${options.system}\n\n${instruction}` : instruction;
  const answer = await collect(model.chat(requestFor(input, { ...options, system, format })));
  if (answer.finishReason === "length") {
    const advice = "raise maxTokens or the context, or limit the thinking";
    throw new AnswerError(
      "answer_cut",
      `the answer was cut off at ${answer.usage.completionTokens} tokens; ${advice}`,
      answer,
    );
  }
  const json = parseJson(answer.text);
  const parsed = json === undefined ? { problem: "it is not JSON" } : await parseWith(schema, json);
  if ("value" in parsed) return parsed.value as Parsed<S>;
  throw new AnswerError("answer_invalid", `the answer does not fit the schema: ${parsed.problem}`, answer);
}
