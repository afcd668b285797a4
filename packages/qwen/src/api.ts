import type { DeviceError } from "@luce/ggml";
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
  /** Whether steps check drafts, from look-up and from a DFlash draft or the MTP head, while that pays. Default: `true`. */
  speculation?: boolean;
  /** Most tokens in one request, prompt and output together. Default: the model's, or the pool if that is less. */
  contextLength?: number;
  /**
   * Tokens of KV that all requests share. By default a hybrid has one pool of all free memory, from which KV, recurrent
   * states and snapshots are drawn as they are needed. With this option each gets a fixed share.
   */
  kvTokens?: number;
  /** Most requests that run at once; others wait. Default: from free memory. */
  maxSequences?: number;
  /** Most bytes to use of each GPU, or of a CPU that works alone, weights included. Default: what is free, less a desktop's share. */
  memory?: number;
  /** Whether requests reuse what earlier ones computed for the same beginning. Default: `true`. */
  prefixCache?: boolean;
  /** Most bytes of the device for the cache's snapshots of recurrent state. By default they take what requests leave of one pool on a GPU, and otherwise an eighth of what the weights leave. */
  snapshotMemory?: number;
  /** Most bytes of the host that snapshots spill to. Default: up to 4 GiB beside a GPU. */
  hostSnapshotMemory?: number;
  /** Most bytes of the host for conversations that leave the pool. Default: up to 16 GiB beside a small GPU. */
  hostCacheMemory?: number;
  /** A folder in which conversations outlive the process. Only this user can read them. Default: none. */
  cacheDir?: string;
  /** Most bytes in that folder, for all models together. Default: 32 GiB. */
  cacheDirSize?: number;
  /** Larger images are scaled down to about this many tokens, of 32 × 32 pixels each: 64 to 16,384. Default: 4,096. */
  maxImageTokens?: number;
  /** CPU threads. Default: the available cores, up to 16. */
  threads?: number;
  /**
   * Of the layers that a GPU streams from the host, the share from 0 to 1 that the CPU computes while decoding. A fixed
   * share gives the same bits each time. Default: it follows the measured speeds of the CPU and the bus.
   */
  cpuShare?: number;
  /** The precision of stored keys and values. Default: "F16". "Q8_0" nearly halves the pool; "F32" is for the CPU. */
  kvType?: "F16" | "Q8_0" | "F32";
  /** With `false`, each of Luce's operations is built from stock ggml operations. Default: `true`. */
  fusion?: boolean;
  /**
   * With "luce", the default, an NVIDIA GPU multiplies quantised weights by more than a few rows in 8-bit integers. "f16"
   * keeps those in F16, "fp8" is faster than that on Hopper and lossy, and "ggml" takes ggml's own kernels.
   */
  products?: "luce" | "f16" | "ggml" | "fp8";
  /**
   * A request's tokens and log-probabilities are the same bits whatever else runs, is cached or is drafted, at some cost
   * in speed. It needs the CPU or NVIDIA GPUs of one kind, and is refused at load where it can't hold. Default: `false`.
   */
  exact?: boolean;
  /** On a GPU, how DeltaNet decodes: a column of the state to a warp, or several. Default: by device. */
  deltaKernel?: "column" | "grouped";
  /** The planner's budgets. These win over the `LUCE_*` environment variables, which win over the defaults. */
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
  /** Present if it had memory to spare for a copy of its matrices in 8 bits, which makes prompts faster. */
  readonly roundedBytes?: number;
  /** Present if it holds only some of each layer's experts. The host then has them all. */
  readonly experts?: { readonly held: number; readonly of: number; readonly hostBytes: number };
  /** Present if the host holds the feed-forward weights of so many of its layers, which every step then reads there. */
  readonly streamed?: { readonly layers: number; readonly hostBytes: number };
  /** The operations that its back end declined at load, and that the CPU computes for it. */
  readonly onCpu?: readonly string[];
  /** Those of Luce's operations that failed their check on it, and that stock ones replace. */
  readonly dropped?: readonly string[];
}

/** The devices and sizes that the engine chose at load. */
export interface EngineInfo {
  /** Several are joined by commas. */
  readonly device: string;
  readonly stages: readonly StageInfo[];
  /** The drafters in use. "head" is the model's MTP head. */
  readonly drafts: readonly ("look-up" | "head" | "dflash")[];
  readonly contextLength: number;
  /** In one pool, this and the next two are each the most there can be, and they can't all be reached at once. */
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

export interface Progress {
  readonly stage: "download" | "quantize" | "load";
  /** The file or model being worked on. */
  readonly name: string;
  readonly doneBytes: number;
  readonly totalBytes: number;
}

export interface PullOptions {
  onProgress?: (progress: Progress) => void;
  /** Is told, in a sentence for a log, of anything that works but is slower or smaller than it could be. */
  onNotice?: (message: string) => void;
  signal?: AbortSignal;
}

export interface LoadOptions extends EngineOptions, PullOptions {
  /**
   * A GGUF with the model's MTP head: a file, or `hf:owner/repo` with an optional suffix such as `:Q8_0`.
   * Default: the model's own, or else the `mtp-` file of its repository.
   */
  mtp?: string;
  /**
   * A GGUF with the model's vision tower: a file, or `hf:owner/repo` with an optional suffix such as `:F16`. With
   * `false`, the model reads only text. Default: the model's own, or else the `mmproj` file of its repository.
   */
  mmproj?: string | false;
  /**
   * A DFlash or DFlash2 draft, which takes the MTP head's place: a GGUF, a safetensors folder, or `hf:owner/repo` with an
   * optional suffix such as `:Q8_0`. With `false`, there is none. Default: the `dflash-` file of the model's repository.
   */
  draft?: string | false;
  /** The text of a Jinja chat template, which replaces the model's. One that doesn't parse is refused. */
  chatTemplate?: string;
  /** The model's name in `info`. Default: the one in its files. */
  name?: string;
}

export interface ModelInfo extends EngineInfo {
  readonly name: string;
  readonly architecture: string;
  readonly vocabulary: number;
  /** Present if the model can see: the tokens that larger images are scaled down to. */
  readonly maxImageTokens?: number;
}

export type JsonSchema = Readonly<Record<string, unknown>>;

/** A JSON Schema, or a schema of zod or of another library that implements Standard JSON Schema. */
// biome-ignore lint/suspicious/noExplicitAny: only with `any` does a record admit the libraries' interfaces.
export type Schema = Readonly<Record<string, any>>;

/** What a whole text must be: a match of a regular expression, one of some strings, or a sentence of a Lark grammar. */
export type TextGrammar =
  { readonly regex: string } | { readonly choice: readonly string[] } | { readonly lark: string };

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
  format?: "json" | { readonly schema: Schema };
  /** Holds the answer, but not its reasoning, to a grammar. It can't be combined with `format`. */
  grammar?: TextGrammar;
  /** How many answers to give. They share the prompt, and their events have a `choice`. */
  n?: number;
  /** Calls that name the same group count as one request when the engine is shared out, as the answers of `n` do. */
  group?: string;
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
  /** Gives a "promptToken" event for each token of the prompt, with this many of the likeliest tokens (0 to 20). */
  promptLogprobs?: number;
}

export interface Tool {
  name: string;
  description?: string;
  parameters?: Schema;
  /** Holds calls to their schemas even where `toolChoice` is "auto". */
  strict?: boolean;
  /** Grammars for string parameters, by name. A tool that has them is strict. */
  grammars?: Readonly<Record<string, TextGrammar>>;
}

export interface ToolCall {
  id: string;
  name: string;
  /** A JSON object as text, with its keys in the model's order. */
  arguments: string;
}

export interface MessageImage {
  /** A PNG, JPEG, WebP or GIF file, or the same in base64 or as a data URL. */
  data: Uint8Array | string;
  /** Where it stands in the message's `content`, as an index of that string. Default: 0, before the text. */
  at?: number;
}

/** Only a user's message and a tool's can have images. */
export type Message =
  | { role: "system" | "user"; content: string; images?: readonly MessageImage[] }
  | { role: "assistant"; content: string; reasoning?: string; toolCalls?: readonly ToolCall[] }
  | { role: "tool"; content: string; toolCallId?: string; images?: readonly MessageImage[] };

export type Effort = "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";

export interface ChatRequest extends GenerationOptions {
  messages: readonly Message[];
  tools?: readonly Tool[];
  /** Default: "auto". A name makes exactly one call of that tool. */
  toolChoice?: "auto" | "none" | "required" | { readonly name: string };
  /** With `false`, the answer ends at its first call. */
  parallelToolCalls?: boolean;
  /**
   * Default: as the model's template has it. A template that takes `reasoning_effort` gets the nearest effort that it
   * knows. For any other, an effort up to "medium" stands for a budget.
   */
  thinking?: boolean | Effort;
  /** After this many tokens of reasoning, the think block is closed. */
  thinkingBudget?: number;
  /** Keeps the reasoning of turns before the last question in the prompt, if the template can. */
  preserveThinking?: boolean;
  /** Text that the answer goes on from, with no reasoning. It is not repeated in the events. */
  answerStart?: string;
  /** Further variables for the model's template: any JSON values. */
  templateVariables?: Readonly<Record<string, unknown>>;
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
  /** With `promptLogprobs`, these come before each answer's text. Nothing predicts the first, so it has no `logprobs`. */
  | {
      readonly type: "promptToken";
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

/** A whole answer. */
export interface Answer {
  readonly text: string;
  readonly reasoning: string;
  readonly toolCalls: readonly ToolCall[];
  readonly finishReason: "stop" | "length" | "toolCalls";
  /** The stop string that ended the answer, if one did. */
  readonly stopString?: string;
  readonly usage: Usage;
  /** One for each token, if the request has `logprobs`. */
  readonly logprobs: readonly (Logprob & { readonly top: readonly Logprob[] })[];
}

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
