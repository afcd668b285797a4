import type { GenerationEvent, Model } from "@luce/qwen";
import { checkBody } from "../fields.ts";
import { type ChoiceFormat, replyWithChoices, textOf, tokensOf } from "../openai/choices.ts";
import { chatLogprobs } from "../openai/logprobs.ts";
import type { Reply } from "../reply.ts";
import { chatBody, chatRequestOf } from "./request.ts";

interface CallPart {
  index?: number | undefined;
  id?: string;
  type?: "function";
  function: { name?: string; arguments: string };
}

/** The tool calls that these events start or continue. Only a stream's calls carry an `index`. */
function callsOf(events: readonly GenerationEvent[], indexed: boolean): CallPart[] | undefined {
  const calls = new Map<number, CallPart>();
  for (const event of events) {
    if (event.type !== "toolCallStart" && event.type !== "toolCallDelta") continue;
    const call = calls.get(event.index) ?? { index: indexed ? event.index : undefined, function: { arguments: "" } };
    calls.set(event.index, call);
    if (event.type === "toolCallDelta") call.function.arguments += event.text;
    else Object.assign(call, { id: event.id, type: "function", function: { name: event.name, arguments: "" } });
  }
  return calls.size > 0 ? [...calls.values()] : undefined;
}

export async function chatCompletions(model: Model, json: unknown, signal: AbortSignal): Promise<Reply> {
  const body = checkBody(json, chatBody);
  const stream = body.stream ?? false;
  const format: ChoiceFormat = {
    idPrefix: "chatcmpl",
    object: "chat.completion",
    chunkObject: "chat.completion.chunk",
    writer() {
      let first = true;
      return (events) => {
        const reasoning_content = textOf(events, "reasoning") || undefined;
        const tool_calls = callsOf(events, stream);
        const content = textOf(events, "text") || (tool_calls || (stream && reasoning_content) ? null : "");
        const message = { ...(first && { role: "assistant", refusal: null }), content, reasoning_content, tool_calls };
        first = false;
        return {
          [stream ? "delta" : "message"]: message,
          logprobs: body.logprobs ? chatLogprobs(tokensOf(events)) : null,
        };
      };
    },
  };
  return replyWithChoices(model, [(signal) => model.chat({ ...chatRequestOf(body), signal })], body, format, signal);
}

/** The prompt that a request would run. vllm-router asks for it, to find the replica that has its prefix cached. */
export async function renderChat(model: Model, json: unknown, signal: AbortSignal): Promise<Reply> {
  return { json: { token_ids: await model.tokenizeChat({ ...chatRequestOf(checkBody(json, chatBody)), signal }) } };
}
