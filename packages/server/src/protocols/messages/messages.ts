import { randomBytes } from "node:crypto";
import { type Block, type BlockEvent, inBlocks, type Usage } from "@luce/qwen";
import type { Call } from "../call.ts";
import { anthropicError } from "../errors.ts";
import { isObject } from "../fields.ts";
import { jobOf, promptOf, startJob } from "../jobs.ts";
import type { Reply } from "../reply.ts";
import { stringifyVerbatim, Verbatim } from "../verbatim.ts";
import { readMessages } from "./request.ts";

type Finish = Extract<BlockEvent, { type: "finish" }>;

/** Clients drop a thinking block that has no signature. Nothing checks this one. */
const SIGNATURE = "unsigned";
const NO_STOP = { stop_reason: null, stop_sequence: null, stop_details: null, container: null };

function contentOf(block: Block, whole: boolean): object {
  if (block.kind === "toolCall")
    return {
      type: "tool_use",
      id: block.id,
      name: block.name,
      input: whole ? inputOf(block.text) : {},
      caller: { type: "direct" },
    };
  // Anthropic's types require `citations`, and releases of the AI SDK refuse a null there.
  if (block.kind === "text") return { type: "text", text: block.text, citations: [] };
  return { type: "thinking", thinking: block.text, signature: block.text && SIGNATURE };
}

/** A model can write invalid JSON for a call. It is wrapped, so that the client's validation reports it back. */
function inputOf(json: string): object {
  try {
    return isObject(JSON.parse(json)) ? new Verbatim(json) : { invalid_json: json };
  } catch {
    return { invalid_json: json };
  }
}

function deltaOf({ kind }: Block, text: string): object {
  if (kind === "toolCall") return { type: "input_json_delta", partial_json: text };
  return kind === "text" ? { type: "text_delta", text } : { type: "thinking_delta", thinking: text };
}

function usageOf({ promptTokens, cachedTokens, completionTokens, reasoningTokens }: Usage): object {
  return {
    input_tokens: promptTokens - cachedTokens,
    cache_read_input_tokens: cachedTokens,
    cache_creation_input_tokens: 0,
    output_tokens: completionTokens,
    output_tokens_details: { thinking_tokens: reasoningTokens },
    ...{ cache_creation: null, server_tool_use: null, service_tier: null, inference_geo: null, speed: null },
  };
}

function stopOf({ reason, stopString, usage }: Finish, maxTokens = Infinity): object {
  const limit = usage.completionTokens < maxTokens ? "model_context_window_exceeded" : "max_tokens";
  const reasons = { toolCalls: "tool_use", length: limit, stop: stopString ? "stop_sequence" : "end_turn" };
  return { ...NO_STOP, stop_reason: reasons[reason], stop_sequence: (reason === "stop" && stopString) || null };
}

export async function messages(call: Call): Promise<Reply> {
  const { model, signal } = call;
  const { body, request } = readMessages(call);
  const job = jobOf((one) => model.chat(one), request, body.stop_token_ids);
  const { promptTokens, events } = await startJob(job, signal);
  const message = {
    id: `msg_${randomBytes(12).toString("hex")}`,
    type: "message",
    role: "assistant",
    model: model.info.name,
    content: [] as object[],
    ...NO_STOP,
    diagnostics: null,
    usage: usageOf({ promptTokens, cachedTokens: 0, completionTokens: 0, reasoningTokens: 0 }),
  };

  /** Yields the stream's events, and fills in `message` for a reply that is not streamed. */
  async function* chunks(): AsyncGenerator<object, void> {
    yield { type: "message_start", message };
    const brokenCalls = new Set<object>();
    for await (const event of inBlocks(events)) {
      if (event.type === "finish") {
        // A call that broke off is in the text, unless the token limit cut it.
        if (event.reason !== "length") message.content = message.content.filter((one) => !brokenCalls.has(one));
        const delta = stopOf(event, request.maxTokens);
        const usage = usageOf(event.usage);
        Object.assign(message, delta, { usage });
        yield { type: "message_delta", delta, usage };
      }
      if (!("block" in event)) continue;
      const { block } = event;
      const { index } = block;
      if (event.type === "open") yield { type: "content_block_start", index, content_block: contentOf(block, false) };
      else if (event.type === "delta") yield { type: "content_block_delta", index, delta: deltaOf(block, event.text) };
      else {
        if (block.kind === "reasoning")
          yield { type: "content_block_delta", index, delta: { type: "signature_delta", signature: SIGNATURE } };
        message.content.push(contentOf(block, event.whole));
        if (block.kind === "toolCall" && !event.whole) brokenCalls.add(message.content.at(-1)!);
        yield { type: "content_block_stop", index };
      }
    }
    yield { type: "message_stop" };
  }

  if (body.stream) return { chunks: chunks(), named: true, failure: (error) => anthropicError(error).body };
  await Array.fromAsync(chunks());
  return { json: stringifyVerbatim(message) };
}

export async function countTokens(call: Call): Promise<Reply> {
  return { json: { input_tokens: (await promptOf(call, readMessages(call).request)).length } };
}
