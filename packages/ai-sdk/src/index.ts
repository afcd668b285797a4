import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4Content,
  LanguageModelV4GenerateResult,
  LanguageModelV4StreamPart,
  LanguageModelV4StreamResult,
  LanguageModelV4ToolCall,
} from "@ai-sdk/provider";
import { type Block, type BlockEvent, inBlocks, type Model } from "@luce/qwen";
import { chatRequestOf, warningsOf } from "./request.ts";

export type { LuceOptions } from "./request.ts";

type Finish = Pick<LanguageModelV4GenerateResult, "finishReason" | "usage">;

function finishOf({ reason, usage }: Extract<BlockEvent, { type: "finish" }>): Finish {
  const { promptTokens, cachedTokens, completionTokens, reasoningTokens } = usage;
  return {
    finishReason: { unified: reason === "toolCalls" ? "tool-calls" : reason, raw: reason },
    usage: {
      inputTokens: {
        total: promptTokens,
        noCache: promptTokens - cachedTokens,
        cacheRead: cachedTokens,
        cacheWrite: undefined,
      },
      outputTokens: { total: completionTokens, text: completionTokens - reasoningTokens, reasoning: reasoningTokens },
    },
  };
}

/** A tool call that was cut short is left out, so that the SDK does not run it. */
function callOf(block: Block, whole: boolean): LanguageModelV4ToolCall[] {
  if (block.kind !== "toolCall" || !whole) return [];
  return [{ type: "tool-call", toolCallId: block.id, toolName: block.name, input: block.text }];
}

function partsOf(event: BlockEvent): LanguageModelV4StreamPart[] {
  if (event.type === "start") return [];
  if (event.type === "finish") return [{ type: "finish", ...finishOf(event) }];
  const { block } = event;
  const [kind, id] = block.kind === "toolCall" ? (["tool-input", block.id] as const) : [block.kind, `${block.index}`];
  if (event.type === "delta") return [{ type: `${kind}-delta`, id, delta: event.text }];
  if (event.type === "close") return [{ type: `${kind}-end`, id }, ...callOf(block, event.whole)];
  return [
    block.kind === "toolCall"
      ? { type: "tool-input-start", id, toolName: block.name }
      : { type: `${block.kind}-start`, id },
  ];
}

async function generate(model: Model, options: LanguageModelV4CallOptions): Promise<LanguageModelV4GenerateResult> {
  const content: LanguageModelV4Content[] = [];
  let finish: Finish | undefined;
  for await (const event of inBlocks(
    model.chat({ ...chatRequestOf(options, model.info), signal: options.abortSignal }),
  )) {
    if (event.type === "finish") finish = finishOf(event);
    if (event.type !== "close") continue;
    const { block, whole } = event;
    content.push(...(block.kind === "toolCall" ? callOf(block, whole) : [{ type: block.kind, text: block.text }]));
  }
  return { content, ...finish!, warnings: warningsOf(options) };
}

async function stream(model: Model, options: LanguageModelV4CallOptions): Promise<LanguageModelV4StreamResult> {
  const cancellation = new AbortController();
  const signal = AbortSignal.any([cancellation.signal, ...(options.abortSignal ? [options.abortSignal] : [])]);
  const events = inBlocks(model.chat({ ...chatRequestOf(options, model.info), signal }));
  // The first event is `start`. Awaiting it makes a bad request throw here, before a stream is returned.
  await events.next();
  return {
    stream: new ReadableStream({
      start: (controller) => controller.enqueue({ type: "stream-start", warnings: warningsOf(options) }),
      async pull(controller): Promise<void> {
        const { done, value } = await events.next();
        if (done) controller.close();
        else for (const part of partsOf(value)) controller.enqueue(part);
      },
      async cancel(reason: unknown): Promise<void> {
        cancellation.abort(reason);
        await events.return();
      },
    }),
  };
}

/** Adapts a loaded model to the AI SDK. Concurrent calls share steps, and turns share the prefix cache. */
export function luce(model: Model): LanguageModelV4 {
  return {
    specificationVersion: "v4",
    provider: "luce",
    modelId: model.info.name,
    supportedUrls: {},
    doGenerate: (options) => generate(model, options),
    doStream: (options) => stream(model, options),
  };
}
