import type { GenerationEvent, Model } from "@luce/qwen";

export type Events = AsyncGenerator<GenerationEvent, void>;

/** The same model, whose answers pass through `watch`. */
export function watchedModel(model: Model, watch: (events: Events) => Events): Model {
  return {
    info: model.info,
    lost: model.lost,
    complete: (request) => watch(model.complete(request)),
    chat: (request) => watch(model.chat(request)),
    tokenize: (text) => model.tokenize(text),
    tokenizeChat: (request) => model.tokenizeChat(request),
    detokenize: (tokens) => model.detokenize(tokens),
    activity: () => model.activity(),
    audit: () => model.audit(),
    close: () => model.close(),
    [Symbol.asyncDispose]: () => model.close(),
  };
}
