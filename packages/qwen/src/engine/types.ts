import type { Policy } from "@luce/planner";

export interface EngineOptions {
  /** "auto" (the first GPU, or else the CPU), "cpu", "cuda", "hip", "vulkan", or a device's name such as "CUDA1". */
  device?: string;
  /** Most tokens in one request, prompt and output together. Default: the model's, or the pool if that is less. */
  contextLength?: number;
  /** Tokens of KV that all requests share. Default: from free memory. */
  kvTokens?: number;
  /** Most requests that run at once; others wait. Default: from free memory. */
  maxSequences?: number;
  /** Most bytes of the device to use, weights included. Default: what is free. */
  memory?: number;
  /** CPU threads. Default: the available cores. */
  threads?: number;
  /** The precision of stored keys and values. Default: "F16". "Q8_0" nearly halves the pool; "F32" is for the CPU. */
  kvType?: "F16" | "Q8_0" | "F32";
  /** With `false`, each of Luce's operations is spelled in stock ggml operations. Default: `true`. */
  fusion?: boolean;
  /** With "ggml", a GPU multiplies by the weights with ggml's own kernels. "fp8" is faster and lossy. Default: "luce". */
  products?: "luce" | "ggml" | "fp8";
  /** On a GPU, how DeltaNet decodes: a column of the state to a warp, or several. Default: by device. */
  deltaKernel?: "column" | "grouped";
  /** Over the `LUCE_*` environment variables, which are over the defaults. */
  planner?: Partial<Policy>;
  /** A file to write the steps and their packing to, as a trace that Perfetto opens. */
  trace?: string;
}

/** What the engine settled on. */
export interface EngineInfo {
  readonly device: string;
  readonly contextLength: number;
  readonly kvTokens: number;
  readonly maxSequences: number;
}

export interface Sampling {
  /** Zero is greedy. */
  readonly temperature: number;
  /** Zero is off. */
  readonly topK: number;
  readonly topP: number;
  readonly minP: number;
  /** Any safe integer. */
  readonly seed: number;
}

/** The engine trusts this: ids are in the vocabulary, and 1 ≤ prompt, 1 ≤ maxTokens, prompt + maxTokens ≤ context. */
export interface TokenRequest {
  readonly prompt: readonly number[];
  readonly maxTokens: number;
  readonly sampling: Sampling;
  readonly stopTokens: ReadonlySet<number>;
  /** How many of the likeliest tokens to report at each position, from 0 to 20. */
  readonly topLogprobs: number;
  readonly signal?: AbortSignal;
}

export interface TokenLogprob {
  readonly token: number;
  /** Natural logarithm, before temperature and truncation. */
  readonly logprob: number;
}

export interface SampledToken extends TokenLogprob {
  /** Likeliest first. */
  readonly top: readonly TokenLogprob[];
  /** Set on the last token. With "stop", the token is one of `stopTokens`. */
  readonly finish?: "stop" | "length";
}

export interface TokenEngine {
  readonly info: EngineInfo;
  /** Starts at the first `next()`. Leaving the loop cancels the request; an abort throws the signal's reason. */
  generate(request: TokenRequest): AsyncGenerator<SampledToken, void>;
  /** Fails what is still running, and frees the device. */
  close(): Promise<void>;
}
