import type { DeviceError } from "@luce/ggml";
import type { Activity, Audit, ChatRequest, CompletionRequest, GenerationEvent, Model, ModelInfo } from "../api.ts";
import { ContextError, ModelError, RequestError } from "../errors.ts";
import type { OpenedModel } from "../models/types.ts";
import type { TokenEngine, TokenRequest } from "../scheduler/request.ts";
import { answerEvents } from "./chat/answer.ts";
import { interleaveChoices } from "./chat/choices.ts";
import { conversationMarks } from "./chat/marks.ts";
import { type AnswerShape, PLAIN_TEXT } from "./chat/parser.ts";
import { ChatPlanner } from "./chat/planner.ts";
import { samplingFor } from "./chat/sampling.ts";
import { type Constraints, Guides, needsGuide } from "./grammar/guides.ts";
import {
  type CheckedOptions,
  chatRequest,
  checkBias,
  checkRequest,
  checkTokens,
  completionRequest,
  schemaOf,
} from "./requests.ts";
import type { Tokenizer } from "./text/tokenizer.ts";

type Events = AsyncGenerator<GenerationEvent, void>;

/** Up to so many tokens past the context, a refusal has the exact count, by which clients decide what to drop. */
const COUNTED_EXCESS = 2 ** 18;
const MAX_TOKENIZED = 2 ** 21;

/** A request in tokens, with what it expects of its answer. */
interface Job {
  /** The request's field that the prompt came from. */
  readonly field: string;
  readonly prompt: number[];
  readonly shape: AnswerShape;
  readonly constraints: Constraints;
  readonly marks?: readonly number[];
  readonly thinkingOff?: boolean;
  /** An added token that the model may not write. */
  readonly banned?: string | undefined;
}

/** Text and chat in front of an engine that knows only tokens. */
export class TextModel implements Model {
  readonly info: ModelInfo;
  readonly lost: Promise<DeviceError>;
  readonly #source: OpenedModel;
  readonly #tokenizer: Tokenizer;
  readonly #chats: ChatPlanner;
  readonly #engine: TokenEngine;
  /** Made for the first request that needs them. */
  #guides: Guides | undefined;
  #closing: Promise<void> | undefined;

  constructor(source: OpenedModel, tokenizer: Tokenizer, engine: TokenEngine) {
    const { architecture, vocabulary } = source.description.config;
    this.info = { ...engine.info, name: source.name, architecture, vocabulary };
    this.lost = engine.lost;
    this.#source = source;
    this.#tokenizer = tokenizer;
    this.#chats = new ChatPlanner({ source: source.chatTemplate, spelling: tokenizer.spelling });
    this.#engine = engine;
  }

  async *complete(request: CompletionRequest): Events {
    const { prompt: given, ...options } = checkRequest(completionRequest, request);
    const isText = typeof given === "string";
    const prompt = isText
      ? await this.#encodePrompt("prompt", given)
      : checkTokens("prompt", given, this.info.vocabulary);
    const { addBos, bos } = this.#tokenizer.vocabulary;
    if (isText && addBos && bos !== undefined && prompt[0] !== bos) prompt.unshift(bos);
    const constraints = { ...PLAIN_TEXT, budget: Infinity, schema: schemaOf(options.format), mustCall: false };
    yield* this.#generate({ field: "prompt", prompt, shape: PLAIN_TEXT, constraints }, options);
  }

  async *chat(request: ChatRequest): Events {
    const options = checkRequest(chatRequest, request);
    const { text, ...plan } = await this.#chats.plan(options);
    const prompt = await this.#encodePrompt("messages", text);
    yield* this.#generate(
      { ...plan, field: "messages", prompt, marks: conversationMarks(prompt, this.#tokenizer) },
      options,
    );
  }

  async tokenize(text: string): Promise<number[]> {
    if (typeof text !== "string") throw new RequestError("text", `text must be a string, not ${typeof text}`);
    return this.#encodeAll("text", text);
  }

  async tokenizeChat(request: ChatRequest): Promise<number[]> {
    const { text } = await this.#chats.plan(checkRequest(chatRequest, request));
    return this.#encodeAll("messages", text);
  }

  detokenize(tokens: readonly number[]): string {
    return this.#tokenizer.decode(checkTokens("tokens", tokens, this.info.vocabulary));
  }

  activity(): Activity {
    return this.#engine.activity();
  }

  audit(): Promise<Audit> {
    return this.#engine.audit();
  }

  close(): Promise<void> {
    this.#closing ??= this.#engine.close();
    this.#guides?.close();
    this.#chats.close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Text that is far too long is refused before all of it has been tokenised. */
  async #encodePrompt(field: string, text: string): Promise<number[]> {
    const { contextLength } = this.info;
    const least = Math.ceil(this.#tokenizer.plainLength(text) / this.#tokenizer.longestToken);
    if (least > contextLength) throw new ContextError(field, least, contextLength, "at least ");
    const most = contextLength + COUNTED_EXCESS;
    const prompt = await this.#tokenizer.encode(text, most);
    if (prompt.length > most) throw new ContextError(field, prompt.length, contextLength, "at least ");
    return prompt;
  }

  async #encodeAll(field: string, text: string): Promise<number[]> {
    const tokens = await this.#tokenizer.encode(text, MAX_TOKENIZED);
    if (tokens.length <= MAX_TOKENIZED) return tokens;
    throw new RequestError(field, `the text is over ${MAX_TOKENIZED} tokens; send it in parts`);
  }

  async *#generate(job: Job, options: CheckedOptions): Events {
    const { field, prompt, constraints } = job;
    const { contextLength, vocabulary } = this.info;
    const promptTokens = prompt.length;
    const room = contextLength - promptTokens;
    if (promptTokens === 0) throw new RequestError(field, "the prompt is empty; give at least one token");
    if (room < 1) throw new ContextError(field, promptTokens, contextLength);
    if (this.#closing) throw new ModelError(`${this.info.name} is closed; load it again`);
    const bias = checkBias(options.logitBias ?? {}, vocabulary);
    const banned = job.banned && this.#tokenizer.addedId(job.banned);
    if (typeof banned === "number") bias.set(banned, Number.NEGATIVE_INFINITY);
    if (needsGuide(constraints)) this.#guides ??= new Guides(this.#tokenizer, vocabulary, this.#source.stopTokens);
    if (constraints.schema) await this.#guides!.check(constraints.schema);
    options.signal?.throwIfAborted();
    yield { type: "start", promptTokens };

    const request: TokenRequest = {
      ...samplingFor(this.#source, options, job.thinkingOff ?? false),
      prompt,
      bias,
      marks: job.marks,
      maxTokens: Math.min(options.maxTokens ?? room, room),
      stopTokens: options.ignoreEos ? new Set() : this.#source.stopTokens,
      topLogprobs: options.logprobs ?? 0,
    };
    const answer = (choice: number, signal: AbortSignal | undefined): Events => {
      const sampling = { ...request.sampling, seed: request.sampling.seed + choice };
      return this.#answer(job, { ...request, sampling, signal }, options);
    };
    yield* (options.n ?? 1) > 1 ? interleaveChoices(options.n!, options.signal, answer) : answer(0, options.signal);
  }

  async *#answer({ shape, constraints }: Job, request: TokenRequest, options: CheckedOptions): Events {
    using guide = needsGuide(constraints) ? await this.#guides!.start(constraints) : undefined;
    yield* answerEvents(this.#engine.generate({ ...request, grammar: guide }), this.#tokenizer, {
      shape,
      stop: options.stop ?? [],
      logprobs: options.logprobs !== undefined,
      promptTokens: request.prompt.length,
    });
  }
}
