import { randomBytes } from "node:crypto";
import { type Block, type BlockEvent, inBlocks, type Model } from "@luce/qwen";
import { anthropicError } from "../errors.ts";
import { checkBody } from "../fields.ts";
import { startJob } from "../jobs.ts";
import type { Reply } from "../reply.ts";
import { chatRequestOf, countBody, messagesBody } from "./request.ts";

type Finish = Extract<BlockEvent, { type: "finish" }>;

/** Clients drop a thinking block that has no signature. Nothing checks this one. */
const SIGNATURE = "unsigned";

function contentOf(block: Block, whole: boolean): object {
  if (block.kind === "toolCall")
    return {
      type: "tool_use",
      id: block.id,
      name: block.name,
      input: whole ? objectOf(block.text) : {},
      caller: { type: "direct" },
    };
  if (block.kind === "text") return { type: "text", text: block.text, citations: null };
  return { type: "thinking", thinking: block.text, signature: block.text && SIGNATURE };
}

/** A model can write invalid JSON for a call. It is wrapped, so that the client's validation reports it back. */
function objectOf(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return { invalid_json: json };
  }
}

function deltaOf({ kind }: Block, text: string): object {
  if (kind === "toolCall") return { type: "input_json_delta", partial_json: text };
  return kind === "text" ? { type: "text_delta", text } : { type: "thinking_delta", thinking: text };
}

function usageOf(promptTokens: number, cachedTokens: number, output_tokens: number): object {
  return {
    input_tokens: promptTokens - cachedTokens,
    cache_read_input_tokens: cachedTokens,
    cache_creation_input_tokens: 0,
    output_tokens,
  };
}

function stopOf({ reason, stopString, usage }: Finish, maxTokens: number): object {
  const limit = usage.completionTokens < maxTokens ? "model_context_window_exceeded" : "max_tokens";
  const reasons = { toolCalls: "tool_use", length: limit, stop: stopString ? "stop_sequence" : "end_turn" };
  return { stop_reason: reasons[reason], stop_sequence: (reason === "stop" && stopString) || null };
}

export async function messages(model: Model, json: unknown, signal: AbortSignal): Promise<Reply> {
  const body = checkBody(json, messagesBody);
  const { promptTokens, events } = await startJob((signal) => model.chat({ ...chatRequestOf(body), signal }), signal);
  const message = {
    id: `msg_${randomBytes(12).toString("hex")}`,
    type: "message",
    role: "assistant",
    model: model.info.name,
    content: [] as object[],
    stop_reason: null,
    stop_sequence: null,
    usage: usageOf(promptTokens, 0, 0),
  };

  /** Yields the stream's events, and fills in `message` for a reply that is not streamed. */
  async function* chunks(): AsyncGenerator<object, void> {
    yield { type: "message_start", message };
    for await (const event of inBlocks(events)) {
      if (event.type === "finish") {
        const delta = stopOf(event, body.max_tokens);
        const usage = usageOf(promptTokens, event.usage.cachedTokens, event.usage.completionTokens);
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
        yield { type: "content_block_stop", index };
      }
    }
    yield { type: "message_stop" };
  }

  if (body.stream) return { chunks: chunks(), named: true, failure: (error) => anthropicError(error).body };
  await Array.fromAsync(chunks());
  return { json: message };
}

export async function countTokens(model: Model, json: unknown): Promise<Reply> {
  const tokens = await model.tokenizeChat(chatRequestOf(checkBody(json, countBody)));
  return { json: { input_tokens: tokens.length } };
}
