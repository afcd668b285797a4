import { randomBytes } from "node:crypto";
import { type Block, inBlocks, type Usage } from "@luce/qwen";
import type { Call } from "../call.ts";
import { openAiError } from "../errors.ts";
import { jobOf, promptOf, startJob } from "../jobs.ts";
import type { Reply } from "../reply.ts";
import { type ItemFormat, itemFormat } from "./output.ts";
import { type ResponsesRequest, readResponses } from "./request.ts";
import { saveResponse } from "./stored.ts";

const seconds = (): number => Math.floor(Date.now() / 1000);

function usageOf({ promptTokens, cachedTokens, completionTokens, reasoningTokens }: Usage): object {
  return {
    input_tokens: promptTokens,
    input_tokens_details: { cached_tokens: cachedTokens, cache_write_tokens: 0 },
    output_tokens: completionTokens,
    output_tokens_details: { reasoning_tokens: reasoningTokens },
    total_tokens: promptTokens + completionTokens,
  };
}

/** The settings that a response repeats. Those that the request's schema rewrites come from the body as it was sent. */
function settingsOf({ body, request }: ResponsesRequest, sent: { text?: object; tool_choice?: unknown }): object {
  return {
    store: body.store,
    previous_response_id: body.previous_response_id ?? null,
    instructions: body.instructions ?? null,
    max_output_tokens: request.maxTokens ?? null,
    temperature: request.temperature ?? null,
    top_p: request.topP ?? null,
    reasoning: body.reasoning ?? null,
    text: { format: { type: "text" }, ...sent.text },
    metadata: body.metadata,
    tools: body.tools,
    tool_choice: typeof body.tool_choice === "string" ? body.tool_choice : sent.tool_choice,
    parallel_tool_calls: body.parallel_tool_calls,
    access_programs: null,
  };
}

export async function responses(call: Call): Promise<Reply> {
  const { model, signal } = call;
  const asked = readResponses(call);
  const { body, request } = asked;
  const job = jobOf((one) => model.chat(one), request, body.stop_token_ids);
  const { events } = await startJob(job, signal);
  const key = randomBytes(12).toString("hex");
  const response = {
    id: `resp_${key}`,
    object: "response",
    created_at: seconds(),
    status: "in_progress",
    model: model.info.name,
    output: [] as { id: string }[],
    error: null,
    incomplete_details: null,
    ...settingsOf(asked, Object(call.json)),
  };
  let sequence = 0;
  const numbered = ({ type, ...rest }: { type: string } & Record<string, unknown>): object => ({
    type: `response.${type}`,
    sequence_number: sequence++,
    ...rest,
  });
  const formatOf = (block: Block): ItemFormat => itemFormat(block, asked.tools, body.reasoning?.summary !== undefined);
  const itemOf = (block: Block, status: string, text?: string): { id: string } => {
    const format = formatOf(block);
    return { id: `${format.idPrefix}_${key}_${block.index}`, ...{ status }, ...format.item(text) };
  };

  let open: Block | undefined;
  /** A response that breaks off is stored too, since its client has seen the ids of its items and may refer to them. */
  function end(ending: { status: string } & Record<string, unknown>): void {
    if (response.status !== "in_progress") return;
    if (open) response.output.push(itemOf(open, "incomplete", open.text));
    Object.assign(response, ending);
    if (body.store) saveResponse(call.store, response, asked.items);
  }

  /** Yields the stream's events, and fills in `response`, which some of them carry. */
  async function* chunks(): AsyncGenerator<object, void> {
    for (const type of ["created", "in_progress"]) yield numbered({ type, response });
    const brokenCalls = new Set<object>();
    for await (const event of inBlocks(events)) {
      if (event.type === "finish") {
        const ending =
          event.reason === "length"
            ? { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }
            : { status: "completed", completed_at: seconds() };
        // A call that broke off is in the text, unless the token limit cut it. A stream has numbered its item already.
        if (event.reason !== "length" && !body.stream)
          response.output = response.output.filter((item) => !brokenCalls.has(item));
        end({ ...ending, usage: usageOf(event.usage) });
        yield numbered({ type: ending.status, response });
      }
      if (!("block" in event)) continue;
      const { block } = event;
      const output_index = block.index;
      const format = formatOf(block);
      const added = itemOf(block, "in_progress");
      const inItem = (one: { type: string }): object => numbered({ ...one, item_id: added.id, output_index });
      open = block;
      if (event.type === "open") {
        yield numbered({ type: "output_item.added", output_index, item: added });
        yield* format.opening.map(inItem);
      } else if (event.type === "delta") yield* format.delta(event.text).map(inItem);
      else {
        const item = itemOf(block, event.whole ? "completed" : "incomplete", block.text);
        open = undefined;
        if (block.kind === "toolCall" && !event.whole) brokenCalls.add(item);
        response.output.push(item);
        yield* format.closing(block.text).map(inItem);
        yield numbered({ type: "output_item.done", output_index, item });
      }
    }
  }

  function failure(cause: unknown): object {
    end({ status: "failed", error: { code: "server_error", message: openAiError(cause).body.error.message } });
    return numbered({ type: "failed", response });
  }

  if (body.stream) {
    signal.addEventListener("abort", () => end({ status: "cancelled" }));
    return { chunks: chunks(), named: true, failure };
  }
  await Array.fromAsync(chunks());
  return { json: response };
}

/** The prompt that a request would run, for vllm-router. */
export async function renderResponse(call: Call): Promise<Reply> {
  return { json: { token_ids: await promptOf(call, readResponses(call).request) } };
}
