import { RequestError } from "@luce/qwen";

/** A refusal that is about HTTP, and not about a field. */
export class HttpError extends Error {
  override readonly name = "HttpError";
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

interface ErrorReply {
  status: number;
  body: { error: { message: string; type: string; param: string | null; code: string | null } };
}

/** The one place where an error becomes OpenAI's error body. One that is not the client's fault is logged too. */
export function describeError(error: unknown): ErrorReply {
  if (error instanceof HttpError) return reply(error.status, error.message, null, error.code);
  if (error instanceof RequestError) {
    const param = error.field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    return reply(400, error.message, param || null, null);
  }
  console.error(error);
  return reply(500, error instanceof Error ? error.message : String(error), null, null);
}

function reply(status: number, message: string, param: string | null, code: string | null): ErrorReply {
  const type = status < 500 ? "invalid_request_error" : "server_error";
  return { status, body: { error: { message, type, param, code } } };
}
