// The AI SDK's call options as a chat request.
import {
  type LanguageModelV4CallOptions,
  type LanguageModelV4Message,
  type LanguageModelV4ToolResultOutput,
  type SharedV4FileData,
  type SharedV4Warning,
  UnsupportedFunctionalityError,
} from "@ai-sdk/provider";
import type { ChatRequest, JsonSchema, Message, MessageImage, ModelInfo } from "@luce/qwen";

/** What `providerOptions.luce` takes. */
export type LuceOptions = Pick<
  ChatRequest,
  | "minP"
  | "repetitionPenalty"
  | "logitBias"
  | "parallelToolCalls"
  | "thinkingBudget"
  | "preserveThinking"
  | "templateVariables"
>;

function refuse(type: string, readable = "text"): never {
  throw new UnsupportedFunctionalityError({
    functionality: `${type} parts`,
    message: `this model reads only ${readable}, not ${type} parts`,
  });
}

function textOf(parts: readonly { type: string; text?: string }[]): string {
  return parts.map(({ type, text }) => text ?? refuse(type)).join("");
}

type Content = { content: string; images?: MessageImage[] };

/** The SDK downloads URLs itself, so an image arrives as data. */
function contentOf(
  parts: readonly { type: string; text?: string; mediaType?: string; data?: SharedV4FileData }[],
  sees: boolean,
): Content {
  const images: MessageImage[] = [];
  let content = "";
  for (const { type, text, mediaType = "", data } of parts) {
    if (sees && /^image(\/|$)/.test(mediaType) && data?.type === "data")
      images.push({ data: data.data, at: content.length });
    else content += text ?? refuse(type, sees ? "text and images" : "text");
  }
  return images.length > 0 ? { content, images } : { content };
}

function resultText(output: Exclude<LanguageModelV4ToolResultOutput, { type: "content" }>): string {
  if (output.type === "execution-denied") return output.reason ?? "The call was denied.";
  const text = output.type === "text" || output.type === "error-text" ? output.value : JSON.stringify(output.value);
  return output.type.startsWith("error") ? `Error: ${text}` : text;
}

function messagesOf(message: LanguageModelV4Message, sees: boolean): Message[] {
  if (message.role === "system") return [{ role: "system", content: message.content }];
  if (message.role === "user") return [{ role: "user", ...contentOf(message.content, sees) }];
  if (message.role === "tool") {
    const results = message.content.filter((part) => part.type === "tool-result");
    return results.map(({ toolCallId, output }) => ({
      role: "tool",
      toolCallId,
      ...(output.type === "content" ? contentOf(output.value, sees) : { content: resultText(output) }),
    }));
  }
  const { content } = message;
  const calls = content.filter((part) => part.type === "tool-call");
  return [
    {
      role: "assistant",
      content: textOf(content.filter(({ type }) => type !== "reasoning" && type !== "tool-call")),
      reasoning: textOf(content.filter(({ type }) => type === "reasoning")),
      toolCalls: calls.map(({ toolCallId, toolName, input }) => ({
        id: toolCallId,
        name: toolName,
        arguments: JSON.stringify(input ?? {}),
      })),
    },
  ];
}

export function chatRequestOf(options: LanguageModelV4CallOptions, { maxImageTokens }: ModelInfo): ChatRequest {
  const { temperature, topP, topK, presencePenalty, frequencyPenalty, seed, toolChoice, reasoning, responseFormat } =
    options;
  const tools = (options.tools ?? []).filter((tool) => tool.type === "function");
  const schema = responseFormat?.type === "json" ? (responseFormat.schema as JsonSchema | undefined) : undefined;
  return {
    ...{ temperature, topP, topK, presencePenalty, frequencyPenalty, seed },
    messages: options.prompt.flatMap((message) => messagesOf(message, maxImageTokens !== undefined)),
    maxTokens: options.maxOutputTokens,
    stop: options.stopSequences,
    tools: tools.map(({ name, description, inputSchema, strict }) => ({
      name,
      description,
      strict,
      parameters: inputSchema as JsonSchema,
    })),
    toolChoice: toolChoice?.type === "tool" ? { name: toolChoice.toolName } : toolChoice?.type,
    thinking: reasoning === "provider-default" ? undefined : reasoning,
    format: schema ? { schema } : responseFormat?.type === "json" ? "json" : undefined,
    ...(options.providerOptions?.luce as LuceOptions | undefined),
  };
}

export function warningsOf({ tools = [] }: LanguageModelV4CallOptions): SharedV4Warning[] {
  const hosted = tools.filter((tool) => tool.type === "provider");
  return hosted.map(({ id }) => ({ type: "unsupported", feature: `provider tool ${id}`, details: "It was left out." }));
}
