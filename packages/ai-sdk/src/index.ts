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

type Ending = Pick<LanguageModelV4GenerateResult, "finishReason" | "usage">;

function endingOf({ reason, usage }: Extract<BlockEvent, { type: "finish" }>): Ending {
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

/** A call that broke off is not made. */
function callOf(block: Block, whole: boolean): LanguageModelV4ToolCall[] {
  if (block.kind !== "toolCall" || !whole) return [];
  return [{ type: "tool-call", toolCallId: block.id, toolName: block.name, input: block.text }];
}

function partsOf(event: BlockEvent): LanguageModelV4StreamPart[] {
  if (event.type === "start") return [];
  if (event.type === "finish") return [{ type: "finish", ...endingOf(event) }];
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
  let ending: Ending | undefined;
  for await (const event of inBlocks(model.chat({ ...chatRequestOf(options), signal: options.abortSignal }))) {
    if (event.type === "finish") ending = endingOf(event);
    if (event.type !== "close") continue;
    const { block, whole } = event;
    content.push(...(block.kind === "toolCall" ? callOf(block, whole) : [{ type: block.kind, text: block.text }]));
  }
  return { content, ...ending!, warnings: warningsOf(options) };
}

async function stream(model: Model, options: LanguageModelV4CallOptions): Promise<LanguageModelV4StreamResult> {
  const leaving = new AbortController();
  const signal = AbortSignal.any([leaving.signal, ...(options.abortSignal ? [options.abortSignal] : [])]);
  const events = inBlocks(model.chat({ ...chatRequestOf(options), signal }));
  // A bad request throws here, before its `start`.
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
        leaving.abort(reason);
        await events.return();
      },
    }),
  };
}

/** A loaded model as one of the AI SDK's. Calls made at the same time share steps, and turns share the prefix cache. */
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
