import type { DeviceError } from "@luce/ggml";
import type { Activity, Audit, EngineInfo, EngineOptions } from "./engine/types.ts";

export interface Progress {
  readonly stage: "download" | "quantize" | "load";
  /** The file or model being worked on. */
  readonly name: string;
  readonly doneBytes: number;
  readonly totalBytes: number;
}

export interface PullOptions {
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
}

export interface LoadOptions extends EngineOptions, PullOptions {
  /** A GGUF file with the model's MTP head, if the model's own file has none. */
  mtp?: string;
}

export interface ModelInfo extends EngineInfo {
  readonly name: string;
  readonly architecture: string;
  readonly vocabulary: number;
}

export type JsonSchema = Readonly<Record<string, unknown>>;

export interface GenerationOptions {
  /** Default, and upper limit: what the context leaves. */
  maxTokens?: number;
  /** Zero is greedy. */
  temperature?: number;
  /** Zero is off. */
  topK?: number;
  topP?: number;
  minP?: number;
  seed?: number;
  /** Taken off the logit of a token that the answer has, once. */
  presencePenalty?: number;
  /** Taken off for each time that the answer has it. */
  frequencyPenalty?: number;
  /** Divides the positive logits of tokens in the prompt or the answer, and multiplies the others. 1 is off. */
  repetitionPenalty?: number;
  /** Added to logits, by token id: from -100 to 100. */
  logitBias?: Readonly<Record<number, number>>;
  /** Holds the answer, but not its reasoning, to a JSON object or to a schema. */
  format?: "json" | { readonly schema: JsonSchema };
  /** How many answers to give. They share the prompt, and their events have a `choice`. */
  n?: number;
  /** Text that ends the answer, and is left out of it. It does not apply to reasoning or tool calls. */
  stop?: readonly string[];
  /** Go on past the model's end-of-text tokens. */
  ignoreEos?: boolean;
  /** Report each token's log-probability, and this many of the likeliest tokens (0 to 20). */
  logprobs?: number;
  signal?: AbortSignal;
}

export interface CompletionRequest extends GenerationOptions {
  prompt: string | readonly number[];
}

export interface Tool {
  name: string;
  description?: string;
  parameters?: JsonSchema;
  /** Holds calls to their schemas even where `toolChoice` is "auto". */
  strict?: boolean;
}

export interface ToolCall {
  id: string;
  name: string;
  /** A JSON object as text, with its keys in the model's order. */
  arguments: string;
}

export type Message =
  | { role: "system" | "user"; content: string }
  | { role: "assistant"; content: string; reasoning?: string; toolCalls?: readonly ToolCall[] }
  | { role: "tool"; content: string; toolCallId?: string };

export type Effort = "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";

export interface ChatRequest extends GenerationOptions {
  messages: readonly Message[];
  tools?: readonly Tool[];
  /** Default: "auto". A name makes exactly one call of that tool. */
  toolChoice?: "auto" | "none" | "required" | { readonly name: string };
  /** With `false`, the answer ends at its first call. */
  parallelToolCalls?: boolean;
  /** Default: as the model's template has it. An effort up to "medium" stands for a budget. */
  thinking?: boolean | Effort;
  /** After this many tokens of reasoning, the think block is closed. */
  thinkingBudget?: number;
  /** Keeps the reasoning of turns before the last question in the prompt, if the template can. */
  preserveThinking?: boolean;
  /** Text that the answer goes on from, with no reasoning. It is not repeated in the events. */
  answerStart?: string;
  /** Further variables for the model's template. */
  templateVariables?: Readonly<Record<string, string | number | boolean>>;
}

export interface Logprob {
  readonly token: number;
  /** The token alone as text; `bytes` is exact where a token holds part of a character. */
  readonly text: string;
  readonly bytes: Uint8Array;
  readonly logprob: number;
}

export interface Usage {
  readonly promptTokens: number;
  readonly cachedTokens: number;
  readonly completionTokens: number;
  /** Of the completion's. */
  readonly reasoningTokens: number;
}

export type AnswerPiece =
  | { readonly type: "reasoning"; readonly text: string }
  /** `index` counts the answer's calls from 0. */
  | { readonly type: "toolCallStart"; readonly index: number; readonly id: string; readonly name: string }
  /** Joined, these are the call's `arguments`. */
  | { readonly type: "toolCallDelta"; readonly index: number; readonly text: string }
  /** The call is whole. One that the answer breaks off has no such event. */
  | { readonly type: "toolCall"; readonly index: number; readonly call: ToolCall };

/** More types of event may be added, so ignore those that you don't know. */
export type GenerationEvent = {
  readonly choice?: number;
} /** The request is valid. An error in a request is thrown before this event, which does not wait for the device. */ & (
  | { readonly type: "start"; readonly promptTokens: number }
  /** One for each generated token. `text` is empty in reasoning and calls, and while a character is incomplete. */
  | {
      readonly type: "text";
      readonly text: string;
      readonly token: number;
      readonly logprobs?: Logprob & { readonly top: readonly Logprob[] };
    }
  | AnswerPiece
  | {
      readonly type: "finish";
      readonly reason: "stop" | "length" | "toolCalls";
      /** The stop string that ended the answer, if one did. */
      readonly stopString?: string;
      readonly usage: Usage;
    }
);

/** Calls made at the same time share steps. Leaving a loop over the events cancels its request. */
export interface Model extends AsyncDisposable {
  readonly info: ModelInfo;
  complete(request: CompletionRequest): AsyncGenerator<GenerationEvent, void>;
  chat(request: ChatRequest): AsyncGenerator<GenerationEvent, void>;
  tokenize(text: string): Promise<number[]>;
  /** The prompt that `chat` would run, even if it is longer than the context. */
  tokenizeChat(request: ChatRequest): Promise<number[]>;
  detokenize(tokens: readonly number[]): string;
  activity(): Activity;
  /** Rejects if a page, a slot or a snapshot has leaked or is owned twice. */
  audit(): Promise<Audit>;
  /** Resolves if a device is lost. All requests then fail with this error, and only a new process can serve again. */
  readonly lost: Promise<DeviceError>;
  close(): Promise<void>;
}
