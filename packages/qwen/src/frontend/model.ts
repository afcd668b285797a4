import { randomUUID } from "node:crypto";
import type { DeviceError } from "@luce/ggml";
import type { Activity, Audit, ChatRequest, CompletionRequest, GenerationEvent, Model, ModelInfo } from "../api.ts";
import { ContextError, ModelError, RequestError } from "../errors.ts";
import type { OpenedModel } from "../models/types.ts";
import type { Prompt } from "../scheduler/prompt.ts";
import type { TokenEngine, TokenRequest } from "../scheduler/request.ts";
import { interleaveChoices } from "./chat/choices.ts";
import { conversationMarks } from "./chat/prefix-marks.ts";
import { ChatPreparer } from "./chat/preparer.ts";
import { samplingFor } from "./chat/sampling.ts";
import type { Constraints } from "./grammar/constraints.ts";
import { type CompiledConstraints, Grammars } from "./grammar/grammars.ts";
import { ChatImages, imageMarks, withoutImageFiles } from "./images/chat-images.ts";
import { answerEvents } from "./output/events.ts";
import { type AnswerSyntax, PLAIN_TEXT } from "./output/syntax.ts";
import { formatOf } from "./request/formats.ts";
import {
  type CheckedOptions,
  chatRequest,
  checkBias,
  checkRequest,
  checkTokens,
  completionRequest,
} from "./request/validation.ts";
import type { Tokenizer } from "./text/tokenizer.ts";

type Events = AsyncGenerator<GenerationEvent, void>;

/** A prompt is counted exactly up to this many tokens past the context, since clients use the count to trim it. */
const COUNTED_EXCESS = 2 ** 18;
const MAX_TOKENIZED = 2 ** 21;

/** A chat or completion request, once its prompt is tokenized. */
interface TokenizedRequest {
  /** The request's field that the prompt came from. */
  readonly field: string;
  readonly prompt: Prompt;
  readonly syntax: AnswerSyntax;
  readonly constraints: Constraints;
  readonly marks?: readonly number[];
  readonly promptLogprobs?: number | undefined;
  readonly thinkingOff?: boolean;
  /** An added token that the model may not write. */
  readonly bannedToken?: string | undefined;
}

/** The text and chat interface of a `TokenEngine`. */
export class TextModel implements Model {
  readonly info: ModelInfo;
  readonly lost: Promise<DeviceError>;
  readonly #source: OpenedModel;
  readonly #tokenizer: Tokenizer;
  readonly #chats: ChatPreparer;
  readonly #images: ChatImages;
  readonly #engine: TokenEngine;
  readonly #grammars: Grammars;
  #closing: Promise<void> | undefined;

  constructor(
    source: OpenedModel,
    tokenizer: Tokenizer,
    engine: TokenEngine,
    grammars = new Grammars(source, tokenizer),
  ) {
    const { architecture, vocabulary } = source.description.config;
    this.#images = new ChatImages(engine.vision, tokenizer);
    const { maxImageTokens } = this.#images;
    this.info = {
      ...engine.info,
      name: source.name,
      architecture,
      vocabulary,
      ...(maxImageTokens && { maxImageTokens }),
    };
    this.lost = engine.lost;
    this.#source = source;
    this.#tokenizer = tokenizer;
    this.#chats = new ChatPreparer({ source: source.chatTemplate, addedTokens: tokenizer.addedTokens });
    this.#engine = engine;
    this.#grammars = grammars;
  }

  async *complete(request: CompletionRequest): Events {
    const { prompt: given, promptLogprobs, ...options } = checkRequest(completionRequest, request);
    const isText = typeof given === "string";
    const prompt = isText
      ? await this.#encodePrompt("prompt", given)
      : checkTokens("prompt", given, this.info.vocabulary);
    const { addBos, bos } = this.#tokenizer.vocabulary;
    if (isText && addBos && bos !== undefined && prompt[0] !== bos) prompt.unshift(bos);
    const constraints = { ...PLAIN_TEXT, budget: Infinity, format: formatOf(options), mustCall: false };
    yield* this.#generate(
      { field: "prompt", prompt: { tokens: prompt }, syntax: PLAIN_TEXT, constraints, promptLogprobs },
      options,
    );
  }

  async *chat(request: ChatRequest): Events {
    const options = checkRequest(chatRequest, request);
    const images = await this.#images.open(options.messages);
    const { text, ...prepared } = await this.#chats.prepare(withoutImageFiles(options));
    const prompt = this.#images.promptOf(await this.#encodePrompt("messages", text), images, this.info.contextLength);
    await this.#images.verify(images, options.signal);
    const marks = [...conversationMarks(prompt.tokens, this.#tokenizer), ...imageMarks(prompt)];
    yield* this.#generate({ ...prepared, field: "messages", prompt, marks }, options);
  }

  async tokenize(text: string): Promise<number[]> {
    if (typeof text !== "string") throw new RequestError("text", `text must be a string, not ${typeof text}`);
    return this.#encodeAll("text", text);
  }

  async tokenizeChat(request: ChatRequest): Promise<number[]> {
    const options = checkRequest(chatRequest, request);
    const images = await this.#images.open(options.messages);
    const { text } = await this.#chats.prepare(withoutImageFiles(options));
    return [...this.#images.promptOf(await this.#encodeAll("messages", text), images, MAX_TOKENIZED + 1).tokens];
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
    this.#grammars.close();
    this.#chats.close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Text that is far too long is refused before all of it has been tokenised. */
  async #encodePrompt(field: string, text: string): Promise<number[]> {
    const { contextLength } = this.info;
    const minTokens = Math.ceil(this.#tokenizer.unescapedLength(text) / this.#tokenizer.longestToken);
    if (minTokens > contextLength) throw new ContextError(field, minTokens, contextLength, "at least ");
    const limit = contextLength + COUNTED_EXCESS;
    const prompt = await this.#tokenizer.encode(text, limit);
    if (prompt.length > limit) throw new ContextError(field, prompt.length, contextLength, "at least ");
    return prompt;
  }

  async #encodeAll(field: string, text: string): Promise<number[]> {
    const tokens = await this.#tokenizer.encode(text, MAX_TOKENIZED);
    if (tokens.length <= MAX_TOKENIZED) return tokens;
    throw new RequestError(field, `the text is over ${MAX_TOKENIZED} tokens; send it in parts`);
  }

  async *#generate(tokenized: TokenizedRequest, options: CheckedOptions): Events {
    const { field, prompt, constraints } = tokenized;
    const { contextLength, vocabulary } = this.info;
    const promptTokens = prompt.tokens.length;
    const room = contextLength - promptTokens;
    if (promptTokens === 0) throw new RequestError(field, "the prompt is empty; give at least one token");
    if (room < 1) throw new ContextError(field, promptTokens, contextLength);
    if (this.#closing) throw new ModelError(`${this.info.name} is closed; load it again`, { code: "model_closed" });
    const bias = checkBias(options.logitBias ?? {}, vocabulary);
    const banned = tokenized.bannedToken && this.#tokenizer.addedId(tokenized.bannedToken);
    if (typeof banned === "number") bias.set(banned, Number.NEGATIVE_INFINITY);
    using compiled = await this.#grammars.compile(constraints);
    options.signal?.throwIfAborted();
    yield { type: "start", promptTokens };

    const { n = 1, group = n > 1 ? randomUUID() : undefined } = options;
    const request: TokenRequest = {
      ...samplingFor(this.#source, options, tokenized.thinkingOff ?? false),
      prompt: prompt.deferred ? prompt : prompt.tokens,
      bias,
      group,
      marks: tokenized.marks,
      promptLogprobs: tokenized.promptLogprobs,
      maxTokens: Math.min(options.maxTokens ?? room, room),
      stopTokens: options.ignoreEos ? new Set() : this.#source.stopTokens,
      topLogprobs: options.logprobs ?? 0,
    };
    const answer = (choice: number, signal: AbortSignal | undefined): Events => {
      const sampling = { ...request.sampling, seed: request.sampling.seed + choice };
      return compiled.validate(this.#answer(tokenized, compiled, { ...request, sampling, signal }, options));
    };
    yield* n > 1 ? interleaveChoices(n, this.info.maxSequences, options.signal, answer) : answer(0, options.signal);
  }

  async *#answer(
    { prompt: { tokens: prompt }, syntax }: TokenizedRequest,
    compiled: CompiledConstraints,
    request: TokenRequest,
    options: CheckedOptions,
  ): Events {
    using grammar = await compiled.start();
    if (request.promptLogprobs !== undefined) {
      yield { type: "promptToken", token: prompt[0]!, text: this.#tokenizer.decode([prompt[0]!]) };
    }
    yield* answerEvents(this.#engine.generate({ ...request, grammar }), this.#tokenizer, {
      syntax,
      stop: options.stop ?? [],
      logprobs: options.logprobs !== undefined,
      promptTokens: prompt.length,
    });
  }
}
