import { randomBytes } from "node:crypto";
import { inBlocks, type Model, type Usage } from "@luce/qwen";
import { openAiError } from "../errors.ts";
import { checkBody } from "../fields.ts";
import { startJob } from "../jobs.ts";
import type { Reply } from "../reply.ts";
import { itemFormat } from "./items.ts";
import { chatRequestOf, responsesBody } from "./request.ts";
import { flattenTools } from "./tools.ts";

const seconds = (): number => Math.floor(Date.now() / 1000);

function usageOf({ promptTokens, cachedTokens, completionTokens, reasoningTokens }: Usage): object {
  return {
    input_tokens: promptTokens,
    input_tokens_details: { cached_tokens: cachedTokens },
    output_tokens: completionTokens,
    output_tokens_details: { reasoning_tokens: reasoningTokens },
    total_tokens: promptTokens + completionTokens,
  };
}

export async function responses(model: Model, json: unknown, signal: AbortSignal): Promise<Reply> {
  const body = checkBody(json, responsesBody);
  const tools = flattenTools(body.tools);
  const { events } = await startJob((signal) => model.chat({ ...chatRequestOf(body, tools), signal }), signal);
  const key = randomBytes(12).toString("hex");
  const { instructions = null, max_output_tokens = null, temperature = null, top_p = null, reasoning = null } = body;
  const response = {
    id: `resp_${key}`,
    object: "response",
    created_at: seconds(),
    status: "in_progress",
    model: model.info.name,
    output: [] as object[],
    error: null,
    incomplete_details: null,
    usage: null,
    store: false,
    previous_response_id: null,
    ...{ instructions, max_output_tokens, temperature, top_p, reasoning, text: body.text, metadata: body.metadata },
    tools: body.tools.filter(Boolean),
    tool_choice: body.tool_choice,
    parallel_tool_calls: body.parallel_tool_calls,
  };
  let sequence = 0;
  const numbered = ({ type, ...rest }: { type: string } & Record<string, unknown>): object => ({
    type: `response.${type}`,
    sequence_number: sequence++,
    ...rest,
  });

  /** Yields the stream's events, and fills in `response`, which some of them carry. */
  async function* chunks(): AsyncGenerator<object, void> {
    for (const type of ["created", "in_progress"]) yield numbered({ type, response });
    for await (const event of inBlocks(events)) {
      if (event.type === "finish") {
        const ending =
          event.reason === "length"
            ? { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }
            : { status: "completed", completed_at: seconds() };
        Object.assign(response, ending, { usage: usageOf(event.usage) });
        yield numbered({ type: ending.status, response });
      }
      if (!("block" in event)) continue;
      const { index: output_index, text } = event.block;
      const format = itemFormat(event.block, tools);
      const id = `${format.idPrefix}_${key}_${output_index}`;
      if (event.type === "open") {
        const item = { id, status: "in_progress", ...format.item() };
        yield numbered({ type: "output_item.added", output_index, item });
      }
      const inner =
        event.type === "open"
          ? format.opening
          : event.type === "delta"
            ? format.delta(event.text)
            : format.closing(text);
      for (const one of inner) yield numbered({ ...one, item_id: id, output_index });
      if (event.type !== "close") continue;
      const item = { id, status: event.whole ? "completed" : "incomplete", ...format.item(text) };
      response.output.push(item);
      yield numbered({ type: "output_item.done", output_index, item });
    }
  }

  function failure(cause: unknown): object {
    const error = { code: "server_error", message: openAiError(cause).body.error.message };
    return numbered({ type: "failed", response: { ...response, status: "failed", error } });
  }

  if (body.stream) return { chunks: chunks(), named: true, failure };
  await Array.fromAsync(chunks());
  return { json: response };
}

/** The prompt that a request would run, for vllm-router. */
export async function renderResponse(model: Model, json: unknown, signal: AbortSignal): Promise<Reply> {
  const body = checkBody(json, responsesBody);
  const request = chatRequestOf(body, flattenTools(body.tools));
  return { json: { token_ids: await model.tokenizeChat({ ...request, signal }) } };
}
