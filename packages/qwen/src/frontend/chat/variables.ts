// Puts a conversation in the shape that Transformers gives to a chat template.
import type { Message, ToolCall } from "../../api.ts";
import { type Json, JsonNumber, readJson, writeJson } from "../json/exact.ts";
import { parseJson } from "../json/values.ts";
import type { AnswerSyntax } from "../output/syntax.ts";
import { imagesOf } from "./conversation.ts";
import { pythonFloat } from "./jinja/values.ts";

const mapOf = (fields: Record<string, Json | undefined>): Map<string, Json> =>
  new Map(Object.entries(fields).filter((entry): entry is [string, Json] => entry[1] !== undefined));

/** A client's JSON with its numbers as Python would print them, since no model wrote their digits. */
export function asPythonReads(json: Json): Json {
  if (json instanceof JsonNumber)
    return new JsonNumber(/[.eE]/.test(json.text) ? pythonFloat(Number(json.text)) : json.text.replace(/^-0$/, "0"));
  if (Array.isArray(json)) return json.map(asPythonReads);
  return json instanceof Map ? new Map(Array.from(json, ([key, item]) => [key, asPythonReads(item)])) : json;
}

/** `tool` is a `Tool` as JSON. */
export function toolVariable(tool: Map<string, Json>): Json {
  const [name, description, parameters] = ["name", "description", "parameters"].map((key) => tool.get(key));
  return mapOf({ type: "function", function: asPythonReads(mapOf({ name, description, parameters })) });
}

/** The arguments keep the model's order and digits. Those that are no JSON object, as in a cut call, stay text. */
function argumentsVariable(given: string, form: AnswerSyntax["callForm"] | undefined): Json {
  const text = given.trim() || "{}";
  const json = parseJson(text) === undefined ? undefined : readJson(text);
  if (form === "xml") return json instanceof Map ? json : mapOf({ arguments: given });
  // JSON with no spaces has been through a client's serialiser, which dropped those that the model wrote.
  return json !== undefined && text === writeJson(json, { separators: [",", ":"] }) ? writeJson(json) : text;
}

/** The content of a message with images is a list of parts. */
function contentVariable(message: Message): Json {
  const places = imagesOf(message).map(({ at = 0 }) => at);
  if (places.length === 0) return message.content;
  return [0, ...places].flatMap((start, index) => {
    const text = message.content.slice(start, places[index]);
    return [...(index > 0 ? [mapOf({ type: "image" })] : []), ...(text ? [mapOf({ type: "text", text })] : [])];
  });
}

export interface MessageForm {
  readonly callForm: AnswerSyntax["callForm"] | undefined;
  /** The template reads `reasoning_content`. */
  readonly hasReasoning: boolean;
}

export function messageVariable(message: Message, { callForm, hasReasoning }: MessageForm): Json {
  const { role, content } = message;
  if (message.role === "tool")
    return mapOf({ role, content: contentVariable(message), tool_call_id: message.toolCallId });
  if (message.role !== "assistant") return mapOf({ role, content: contentVariable(message) });
  const { reasoning, toolCalls = [] } = message;
  const callVariable = ({ id, name, arguments: text }: ToolCall): Json =>
    mapOf({ id, type: "function", function: mapOf({ name, arguments: argumentsVariable(text, callForm) }) });
  // Clients that know nothing of reasoning may keep it in the text.
  const inText = !reasoning && hasReasoning && /^\s*<think>(.*?)<\/think>\s*/s.exec(content);
  return mapOf({
    role,
    content: inText ? content.slice(inText[0].length) : content,
    reasoning_content: inText ? inText[1] : (reasoning ?? ""),
    tool_calls: toolCalls.length > 0 ? toolCalls.map(callVariable) : undefined,
  });
}
