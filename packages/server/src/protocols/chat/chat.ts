import type { GenerationEvent } from "@luce/qwen";
import type { Call } from "../call.ts";
import { jobOf, promptOf } from "../jobs.ts";
import { type ChoiceFormat, replyWithChoices, textOf, tokensOf } from "../openai/choices.ts";
import { chatLogprobs } from "../openai/logprobs.ts";
import type { Reply } from "../reply.ts";
import { readChat } from "./request.ts";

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
  // A call that broke off is in the text, unless the token limit cut it. A stream has sent its start already.
  if (!indexed && !events.some((event) => event.type === "finish" && event.reason === "length")) {
    const whole = new Set(events.flatMap((event) => (event.type === "toolCall" ? [event.index] : [])));
    for (const index of calls.keys()) if (!whole.has(index)) calls.delete(index);
  }
  return calls.size > 0 ? [...calls.values()] : undefined;
}

export async function chatCompletions(call: Call): Promise<Reply> {
  const { body, request } = readChat(call);
  const { stream = false, include_reasoning = true } = body;
  const echoed = (body.echo && request.answerStart) || "";
  const format: ChoiceFormat = {
    idPrefix: "chatcmpl",
    object: "chat.completion",
    chunkObject: "chat.completion.chunk",
    writer() {
      let first = true;
      return (events, text) => {
        const reasoning_content = (include_reasoning && textOf(events, "reasoning")) || undefined;
        const tool_calls = callsOf(events, stream);
        const content = (first ? echoed : "") + text || (tool_calls || (stream && reasoning_content) ? null : "");
        const message = { ...(first && { role: "assistant", refusal: null }), content, reasoning_content, tool_calls };
        first = false;
        return {
          [stream ? "delta" : "message"]: message,
          logprobs: request.logprobs === undefined ? null : chatLogprobs(tokensOf(events)),
        };
      };
    },
  };
  return replyWithChoices(call, [jobOf((one) => call.model.chat(one), request, body.stop_token_ids)], body, format);
}

/** The prompt that a request would run. vllm-router asks for it, to find the replica that has its prefix cached. */
export async function renderChat(call: Call): Promise<Reply> {
  return { json: { token_ids: await promptOf(call, readChat(call).request) } };
}
