/** A model that can't be found, read or run. */
export class ModelError extends Error {
  override readonly name = "ModelError";
}

/** A request that can't be served as it is. No other request is affected. */
export class RequestError extends Error {
  override readonly name = "RequestError";
  /** The field at fault, as the request spells it. */
  readonly field: string;

  constructor(field: string, message: string) {
    super(message);
    this.field = field;
  }
}

/** A prompt that leaves no room for an answer. Nothing of it is dropped: the caller decides what to shorten. */
export class ContextError extends RequestError {
  /** A lower bound, if the text is far too long. */
  readonly promptTokens: number;
  readonly contextLength: number;

  /** @internal */
  constructor(field: string, promptTokens: number, contextLength: number, hedge = "") {
    const sizes = `the prompt is ${hedge}${promptTokens} tokens and the context is ${contextLength} tokens`;
    super(field, `${sizes}, which leaves no room for an answer; shorten it or raise the context`);
    this.promptTokens = promptTokens;
    this.contextLength = contextLength;
  }
}
