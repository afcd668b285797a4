import type { DeviceError, Penalties } from "@luce/ggml";
import type { Policy } from "@luce/planner";

export interface EngineOptions {
  /**
   * "auto" (the first GPU, or else the CPU), "cpu", "cuda", "hip", "vulkan", a device's name such as "CUDA1", or the
   * path of a ggml back end's library. What a GPU can't hold goes to further ones of its kind, unless it was named, and
   * then to the host. A list such as "CUDA0,CUDA1" shares the layers out in that order.
   */
  device?: string;
  /** How many layers each device of the list gets. Default: by their memory. */
  split?: readonly number[];
  /** With `false`, a step starts only when the one before it has ended on all devices. Default: `true`. */
  pipeline?: boolean;
  /** Whether steps check drafts, from look-up and from the model's MTP head, while that pays. Default: `true`. */
  speculation?: boolean;
  /** Most tokens in one request, prompt and output together. Default: the model's, or the pool if that is less. */
  contextLength?: number;
  /** Tokens of KV that all requests share. Default: from free memory. */
  kvTokens?: number;
  /** Most requests that run at once; others wait. Default: from free memory. */
  maxSequences?: number;
  /** Most bytes to use of each GPU, or of a CPU that works alone, weights included. Default: what is free. */
  memory?: number;
  /** Whether requests reuse what earlier ones computed for the same beginning. Default: `true`. */
  prefixCache?: boolean;
  /** Most bytes of the device for the cache's snapshots of recurrent state. Default: an eighth of what the weights leave. */
  snapshotMemory?: number;
  /** Most bytes of the host that snapshots spill to. Default: up to 4 GiB beside a GPU. */
  hostSnapshotMemory?: number;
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

/** Consecutive layers on one device. */
export interface StageInfo {
  readonly device: string;
  readonly firstLayer: number;
  readonly layers: number;
  /** On the device. */
  readonly weightBytes: number;
  /** Present if it holds only some of each layer's experts. The host then has them all. */
  readonly experts?: { readonly held: number; readonly of: number; readonly hostBytes: number };
  /** The operations that its back end declined at load, and that the CPU computes for it. */
  readonly onCpu?: readonly string[];
  /** Those of Luce's operations that failed their check on it, and that stock ones replace. */
  readonly dropped?: readonly string[];
}

/** What the engine settled on. */
export interface EngineInfo {
  /** Several are joined by commas. */
  readonly device: string;
  readonly stages: readonly StageInfo[];
  /** Where drafts come from. */
  readonly drafts: readonly ("look-up" | "head")[];
  readonly contextLength: number;
  readonly kvTokens: number;
  readonly maxSequences: number;
  /** Room for snapshots of recurrent state, on the device and on the host. */
  readonly snapshots: number;
  readonly hostSnapshots: number;
}

export interface StepRecord {
  readonly milliseconds: number;
  /** Its prompt slices, each with the number of its request. */
  readonly prompts: readonly { readonly id: number; readonly tokens: number }[];
  readonly decodes: number;
}

export type Phase = "queue" | "prefill" | "decode";

export interface Audit {
  /** In use on the model's GPUs, by any process. For a CPU, it is what a step's intermediate results take. */
  readonly deviceBytes: number;
}

/** What the engine is doing. */
export interface Activity {
  readonly running: number;
  readonly waiting: number;
  /** Tokens of the KV pool that running requests hold. */
  readonly heldTokens: number;
  readonly cache: { readonly entries: number; readonly onHost: number };
  /** Since the load. Each prompt token is either cached or computed, and again after a preemption. */
  readonly totals: Readonly<
    Record<
      | "requests"
      | "promptTokens"
      | "cacheHits"
      | "cachedTokens"
      | "computedTokens"
      | "outputTokens"
      | "draftedTokens"
      | "acceptedTokens"
      | "preemptions"
      | "failedSteps",
      number
    >
  >;
  /** Requests whose signal aborted, by where they were. */
  readonly cancelled: Readonly<Record<Phase, number>>;
  /** With an expert cache: the picks of experts since the load, and how many of those a GPU held. They lag a few steps. */
  readonly experts?: { readonly picks: number; readonly hits: number };
  /** The latest ones, oldest first. */
  readonly steps: readonly StepRecord[];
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

/** What the next token of an answer may be. */
export interface Rule {
  /** Token t may be drawn if bit t % 32 of word t / 32 is set. Absent: any may. */
  readonly allowed?: Int32Array;
  /** For how many tokens no mask will be needed, this one included. Those don't wait for their rule. */
  readonly free?: number;
}

export interface Guide {
  readonly first: Rule;
  /** Is given each token in turn, perhaps before the last call has settled. */
  next(token: number): Promise<Rule>;
}

/** The engine trusts this: ids are in the vocabulary, and 1 ≤ prompt, 1 ≤ maxTokens, prompt + maxTokens ≤ context. */
export interface TokenRequest {
  readonly prompt: readonly number[];
  readonly maxTokens: number;
  readonly sampling: Sampling;
  readonly penalties?: Penalties;
  /** Added to the logits, by token. */
  readonly bias?: ReadonlyMap<number, number>;
  readonly guide?: Guide | undefined;
  /** Lengths of the prompt at which later prompts are likely to part from it. */
  readonly marks?: readonly number[];
  readonly stopTokens: ReadonlySet<number>;
  /** How many of the likeliest tokens to report at each position, from 0 to 20. */
  readonly topLogprobs: number;
  readonly signal?: AbortSignal;
}

export interface TokenLogprob {
  readonly token: number;
  /** Natural logarithm, after penalties, bias and masks, and before temperature and truncation. */
  readonly logprob: number;
}

export interface SampledToken extends TokenLogprob {
  /** Likeliest first. */
  readonly top: readonly TokenLogprob[];
  /** Of the request's prompt. */
  readonly cachedTokens: number;
  /** Set on the last token. With "stop", the token is one of `stopTokens`. */
  readonly finish?: "stop" | "length";
}

export interface TokenEngine {
  readonly info: EngineInfo;
  /** Starts at the first `next()`. Leaving the loop cancels the request; an abort throws the signal's reason. */
  generate(request: TokenRequest): AsyncGenerator<SampledToken, void>;
  activity(): Activity;
  audit(): Promise<Audit>;
  readonly lost: Promise<DeviceError>;
  /** Fails what is still running, and frees the device. */
  close(): Promise<void>;
}
