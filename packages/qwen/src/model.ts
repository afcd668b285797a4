import { randomInt } from "node:crypto";
import type { ChatRequest, CompletionRequest, GenerationEvent, Logprob, Model, ModelInfo } from "./api.ts";
import type { ModelConfig } from "./description.ts";
import type { Sampling, TokenEngine, TokenLogprob } from "./engine/types.ts";
import { ModelError, RequestError } from "./errors.ts";
import { type CheckedOptions, chatRequest, checkRequest, checkTokens, completionRequest } from "./requests.ts";
import type { OpenedModel } from "./source/types.ts";
import { AnswerText } from "./text/answer.ts";
import { ChatTemplate } from "./text/chat.ts";
import type { Tokenizer } from "./text/tokenizer.ts";

/** For files that recommend nothing: Qwen's advice for thinking, which its templates have on by default. */
const FAMILY_SAMPLING: Record<ModelConfig["architecture"], Omit<Sampling, "seed">> = {
  qwen35: { temperature: 1, topK: 20, topP: 0.95, minP: 0 },
  qwen3: { temperature: 0.6, topK: 20, topP: 0.95, minP: 0 },
  llama: { temperature: 1, topK: 0, topP: 1, minP: 0 },
};

type Events = AsyncGenerator<GenerationEvent, void>;

/** Text and chat in front of an engine that knows only tokens. */
export class TextModel implements Model {
  readonly info: ModelInfo;
  readonly #source: OpenedModel;
  readonly #tokenizer: Tokenizer;
  readonly #template: ChatTemplate;
  readonly #engine: TokenEngine;
  #closing: Promise<void> | undefined;

  constructor(source: OpenedModel, tokenizer: Tokenizer, engine: TokenEngine) {
    const { architecture, vocabulary } = source.description.config;
    this.info = { ...engine.info, name: source.name, architecture, vocabulary };
    this.#source = source;
    this.#tokenizer = tokenizer;
    this.#template = new ChatTemplate(source.chatTemplate, tokenizer);
    this.#engine = engine;
  }

  async *complete(request: CompletionRequest): Events {
    const { prompt, ...options } = checkRequest(completionRequest, request);
    if (typeof prompt !== "string") {
      return yield* this.#generate("prompt", checkTokens("prompt", prompt, this.info.vocabulary), options);
    }
    const tokens = await this.#encodePrompt("prompt", prompt);
    const { addBos, bos } = this.#tokenizer.vocabulary;
    if (addBos && bos !== undefined && tokens[0] !== bos) tokens.unshift(bos);
    yield* this.#generate("prompt", tokens, options);
  }

  async *chat(request: ChatRequest): Events {
    const { messages, ...options } = checkRequest(chatRequest, request);
    yield* this.#generate("messages", await this.#encodePrompt("messages", this.#template.render(messages)), options);
  }

  async tokenize(text: string): Promise<number[]> {
    if (typeof text !== "string") throw new RequestError("text", `text must be a string, not ${typeof text}`);
    return this.#tokenizer.encode(text);
  }

  detokenize(tokens: readonly number[]): string {
    return this.#tokenizer.decode(checkTokens("tokens", tokens, this.info.vocabulary));
  }

  close(): Promise<void> {
    this.#closing ??= this.#engine.close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #tooLong(field: string, size: string): RequestError {
    const message = `the prompt is ${size} and the context is ${this.info.contextLength} tokens`;
    return new RequestError(field, `${message}, which leaves no room for an answer; shorten it or raise the context`);
  }

  /** Text that can't fit however it is tokenised is refused without that work. */
  #encodePrompt(field: string, text: string): Promise<number[]> {
    const limit = this.info.contextLength * this.#tokenizer.longestToken;
    if (text.length > limit) throw this.#tooLong(field, `${text.length} characters`);
    return this.#tokenizer.encode(text);
  }

  #sampling(options: CheckedOptions): Sampling {
    const family = FAMILY_SAMPLING[this.#source.description.config.architecture];
    const pick = (key: keyof typeof family): number => options[key] ?? this.#source.sampling[key] ?? family[key];
    return {
      temperature: pick("temperature"),
      topK: pick("topK"),
      topP: pick("topP"),
      minP: pick("minP"),
      seed: options.seed ?? randomInt(2 ** 47),
    };
  }

  #logprob({ token, logprob }: TokenLogprob): Logprob {
    return { token, logprob, text: this.#tokenizer.decode([token]), bytes: this.#tokenizer.bytes(token) };
  }

  async *#generate(field: string, prompt: number[], options: CheckedOptions): Events {
    const promptTokens = prompt.length;
    const room = this.info.contextLength - promptTokens;
    if (promptTokens === 0) throw new RequestError(field, "the prompt is empty; give at least one token");
    if (room < 1) throw this.#tooLong(field, `${promptTokens} tokens`);
    if (this.#closing) throw new ModelError(`${this.info.name} is closed; load it again`);
    options.signal?.throwIfAborted();
    yield { type: "start", promptTokens };

    const tokens = this.#engine.generate({
      prompt,
      maxTokens: Math.min(options.maxTokens ?? room, room),
      sampling: this.#sampling(options),
      stopTokens: options.ignoreEos ? new Set() : this.#source.stopTokens,
      topLogprobs: options.logprobs ?? 0,
      signal: options.signal ?? undefined,
    });
    const answer = new AnswerText(options.stop ?? []);
    let completionTokens = 0;
    let reason: "stop" | "length" = "length";
    for await (const sampled of tokens) {
      const { token, top, finish } = sampled;
      const silent = finish === "stop" || this.#tokenizer.isControl(token);
      const text = answer.push(silent ? new Uint8Array() : this.#tokenizer.bytes(token), finish !== undefined);
      const logprobs = typeof options.logprobs === "number" && {
        logprobs: { ...this.#logprob(sampled), top: top.map((other) => this.#logprob(other)) },
      };
      completionTokens++;
      yield { type: "text", text, token, ...logprobs };
      if (answer.stopped || finish === "stop") {
        reason = "stop";
        break;
      }
    }
    yield { type: "finish", reason, usage: { promptTokens, cachedTokens: 0, completionTokens } };
  }
}
