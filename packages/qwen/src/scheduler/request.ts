import type { DeviceError, Penalties } from "@luce/ggml";
import type { Activity, Audit, EngineInfo } from "../api.ts";
import type { Pixels } from "../models/vision-grid.ts";
import type { Prompt } from "./prompt.ts";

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
export interface TokenMask {
  /** Token t may be drawn if bit t % 32 of word t / 32 is set. Absent: any may. */
  readonly allowed?: Int32Array;
  /** How many tokens need no mask, this one included. The engine samples those without waiting for the grammar. */
  readonly free?: number;
  /** Tokens that spell the text that the grammar forces from here on. They are offered as drafts. */
  readonly forced?: readonly number[];
}

export interface Grammar {
  readonly first: TokenMask;
  /**
   * Takes each token of the answer in turn, perhaps before the last call has settled, and gives the next one's mask.
   * The engine reads a mask's words until the step that uses it has ended.
   */
  next(token: number): TokenMask | Promise<TokenMask>;
  /**
   * The mask after each of these drafts, up to the first draft that is not allowed. The grammar's state stays as it is.
   * Without this method, drafts are made only among free tokens.
   */
  lookAhead?(drafts: readonly number[]): readonly TokenMask[] | Promise<readonly TokenMask[]>;
}

/** The engine trusts this: ids are in the vocabulary, and 1 ≤ prompt, 1 ≤ maxTokens, prompt + maxTokens ≤ context. */
export interface TokenRequest {
  /** A list of tokens is a prompt of plain text. */
  readonly prompt: readonly number[] | Prompt;
  readonly maxTokens: number;
  readonly sampling: Sampling;
  readonly penalties?: Penalties;
  /** Added to the logits, by token. */
  readonly bias?: ReadonlyMap<number, number>;
  readonly grammar?: Grammar | undefined;
  /** Teacher forcing: these tokens are the answer, and each is reported with its log-probability. */
  readonly forced?: readonly number[] | undefined;
  /** Reports the prompt's tokens from the second on before the answer, each with this many of the likeliest tokens. */
  readonly promptLogprobs?: number | undefined;
  /** Lengths of the prompt at which later prompts are likely to differ from it. */
  readonly marks?: readonly number[];
  readonly stopTokens: ReadonlySet<number>;
  /** How many of the likeliest tokens to report at each position, from 0 to 20. */
  readonly topLogprobs: number;
  /** Requests of one group share one turn among the others. Absent: a group of its own. */
  readonly group?: string | undefined;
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
  /** Set on a token of the prompt, which `promptLogprobs` asked for. */
  readonly inPrompt?: true;
  /** Set on the last token. With "stop", the token is one of `stopTokens`. */
  readonly finish?: "stop" | "length";
}

/** The model's vision tower. */
export interface Vision {
  /** The size of image for which the device keeps room. */
  readonly maxImageTokens: number;
  /** Gives the image's rows. It shares the device with the steps, and gives up once `isWanted` says no. */
  encode(image: Pixels, isWanted?: () => boolean): Promise<Float32Array>;
}

export interface TokenEngine {
  readonly info: EngineInfo;
  readonly vision?: Vision | undefined;
  /** Starts at the first `next()`, and pauses while its reader is far behind. Leaving the loop cancels the request; an abort throws the signal's reason. */
  generate(request: TokenRequest): AsyncGenerator<SampledToken, void>;
  activity(): Activity;
  audit(): Promise<Audit>;
  readonly lost: Promise<DeviceError>;
  /** Fails what is still running, and frees the device. */
  close(): Promise<void>;
}
