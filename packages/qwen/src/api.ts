import type { EngineInfo, EngineOptions } from "./engine/types.ts";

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

export interface LoadOptions extends EngineOptions, PullOptions {}

export interface ModelInfo extends EngineInfo {
  readonly name: string;
  readonly architecture: string;
  readonly vocabulary: number;
}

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
  /** Text that ends the answer, and is left out of it. */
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

export interface Message {
  role: "system" | "user" | "assistant";
  content: string;
}

export interface ChatRequest extends GenerationOptions {
  messages: readonly Message[];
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
}

/** More types of event may be added, so ignore those that you don't know. */
export type GenerationEvent =
  /** The request is valid. An error in a request is thrown before this event, which does not wait for the device. */
  | { readonly type: "start"; readonly promptTokens: number }
  /** One for each generated token. `text` is empty while a character or a stop string is incomplete. */
  | {
      readonly type: "text";
      readonly text: string;
      readonly token: number;
      readonly logprobs?: Logprob & { readonly top: readonly Logprob[] };
    }
  | { readonly type: "finish"; readonly reason: "stop" | "length"; readonly usage: Usage };

/** Calls made at the same time share steps. Leaving a loop over the events cancels its request. */
export interface Model extends AsyncDisposable {
  readonly info: ModelInfo;
  complete(request: CompletionRequest): AsyncGenerator<GenerationEvent, void>;
  chat(request: ChatRequest): AsyncGenerator<GenerationEvent, void>;
  tokenize(text: string): Promise<number[]>;
  detokenize(tokens: readonly number[]): string;
  close(): Promise<void>;
}
