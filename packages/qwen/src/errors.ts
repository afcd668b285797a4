/** A model that can't be found, read or run. */
export class ModelError extends Error {
  override readonly name = "ModelError";
  /** "hub_unavailable" is worth another try. */
  readonly code: "model_not_found" | "hub_unavailable" | "model_closed" | "model_unusable";

  constructor(message?: string, options: ErrorOptions & { code?: ModelError["code"] } = {}) {
    super(message, options);
    this.code = options.code ?? "model_unusable";
  }
}

/** A request that can't be served as it is. No other request is affected. */
export class RequestError extends Error {
  override readonly name = "RequestError";
  /** The field at fault, as the request spells it. */
  readonly field: string;
  readonly code: "invalid_request" | "context_length_exceeded" | "conversation_busy";

  constructor(field: string, message: string, code: RequestError["code"] = "invalid_request") {
    super(message);
    this.code = code;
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
    super(
      field,
      `${sizes}, which leaves no room for an answer; shorten it or raise the context`,
      "context_length_exceeded",
    );
    this.promptTokens = promptTokens;
    this.contextLength = contextLength;
  }
}

/** An option of `loadModel` that is out of range. */
export function optionError(message: string): RangeError {
  return Object.assign(new RangeError(message), { code: "invalid_argument" });
}
