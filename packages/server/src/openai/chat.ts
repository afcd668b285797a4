import type { GenerationEvent, Model } from "@luce/qwen";
import { readBody } from "../http/fields.ts";
import { chatBody, chatRequestOf } from "./chat-request.ts";
import { chatLogprobs } from "./logprobs.ts";
import { type Format, reply, textOf, tokensOf } from "./reply.ts";

interface CallPart {
  index?: number | undefined;
  id?: string;
  type?: "function";
  function: { name?: string; arguments: string };
}

/** The calls that these events start or go on with. Only a stream numbers them. */
function callsOf(events: readonly GenerationEvent[], numbered: boolean): CallPart[] | undefined {
  const calls = new Map<number, CallPart>();
  for (const event of events) {
    if (event.type !== "toolCallStart" && event.type !== "toolCallDelta") continue;
    const call = calls.get(event.index) ?? { index: numbered ? event.index : undefined, function: { arguments: "" } };
    calls.set(event.index, call);
    if (event.type === "toolCallDelta") call.function.arguments += event.text;
    else Object.assign(call, { id: event.id, type: "function", function: { name: event.name, arguments: "" } });
  }
  return calls.size > 0 ? [...calls.values()] : undefined;
}

export async function chatCompletions(model: Model, request: Request): Promise<Response> {
  const body = await readBody(request, chatBody);
  const stream = body.stream ?? false;
  const format: Format = {
    idPrefix: "chatcmpl",
    object: "chat.completion",
    chunkObject: "chat.completion.chunk",
    writer() {
      let first = true;
      return (events) => {
        const reasoning_content = textOf(events, "reasoning") || undefined;
        const tool_calls = callsOf(events, stream);
        const content = textOf(events, "text") || (tool_calls || (stream && reasoning_content) ? null : "");
        const said = { ...(first && { role: "assistant", refusal: null }), content, reasoning_content, tool_calls };
        first = false;
        return {
          [stream ? "delta" : "message"]: said,
          logprobs: body.logprobs ? chatLogprobs(tokensOf(events)) : null,
        };
      };
    },
  };
  return reply(model, [(signal) => model.chat({ ...chatRequestOf(body), signal })], body, format, request.signal);
}
