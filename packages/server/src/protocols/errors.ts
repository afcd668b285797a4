import { ContextError, DeviceError, RequestError } from "@luce/qwen";

/** An error with its own HTTP status, for causes other than a request's field. */
export class HttpError extends Error {
  override readonly name = "HttpError";
  readonly status: number;
  readonly code: string;
  /** Set if the same request may succeed after this wait. */
  readonly retrySeconds: number | undefined;
  /** The field at fault, if one is. */
  readonly field: string;

  constructor(
    status: number,
    code: string,
    message: string,
    { retrySeconds, field = "" }: { retrySeconds?: number; field?: string } = {},
  ) {
    super(message);
    this.status = status;
    this.code = code;
    this.retrySeconds = retrySeconds;
    this.field = field;
  }
}

interface ErrorReply<Body> {
  status: number;
  body: Body;
}

interface OpenAiError {
  error: { message: string; type: string; param: string | null; code: string | null };
}

const ANTHROPIC_TYPES: Record<number, string> = {
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  408: "timeout_error",
  413: "request_too_large",
  429: "rate_limit_error",
  500: "api_error",
  503: "overloaded_error",
};

/** Maps an error to its status and message, and logs it if it is unexpected. */
function describe(error: unknown): { status: number; message: string } {
  if (error instanceof HttpError) return error;
  if (error instanceof RequestError) return { status: 400, message: error.message };
  // A lost device fails every request, so it is not logged here: whoever awaits `Model.lost` reports it once.
  if (error instanceof DeviceError && error.kind === "lost") return { status: 503, message: error.message };
  console.error(error);
  return { status: 500, message: error instanceof Error ? error.message : String(error) };
}

/** `params` maps the library's field names to a route's, where snake case alone does not give them. */
export function openAiError(error: unknown, params: Record<string, string> = {}): ErrorReply<OpenAiError> {
  const { status, message } = describe(error);
  const field = error instanceof RequestError || error instanceof HttpError ? error.field : "";
  const param = params[field] ?? field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const code =
    error instanceof ContextError ? "context_length_exceeded" : error instanceof HttpError ? error.code : null;
  const type = status === 429 ? "rate_limit_error" : status < 500 ? "invalid_request_error" : "server_error";
  return { status, body: { error: { message, type, param: param || null, code } } };
}

export function anthropicError(error: unknown): ErrorReply<{ type: "error"; error: object; request_id: null }> {
  const { status, message: usual } = describe(error);
  // Anthropic's clients parse the counts out of this exact wording, and then compact their history.
  const message =
    error instanceof ContextError
      ? `prompt is too long: ${error.promptTokens} tokens > ${error.contextLength - 1} maximum`
      : usual;
  const type = ANTHROPIC_TYPES[status] ?? "invalid_request_error";
  return { status, body: { type: "error", error: { type, message }, request_id: null } };
}
