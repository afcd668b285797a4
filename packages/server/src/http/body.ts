import { isUtf8 } from "node:buffer";
import { HttpError } from "../protocols/errors.ts";
import { JsonLimits } from "./json-limits.ts";

/** Some 30 times the text of a 262,144-token prompt. */
export const MAX_BODY_BYTES = 32 * 2 ** 20;

export interface Body {
  readonly json: unknown;
  readonly source: string;
}

/**
 * Reads a JSON body, whatever its content type says, since `curl -d` calls it a form. It must arrive within `seconds`.
 * `hold` is given its size so far, and throws if there is no room for that.
 */
export async function readBody(request: Request, seconds: number, hold: (bytes: number) => void): Promise<Body> {
  const late = Promise.withResolvers<never>();
  const message = `the body did not arrive within ${seconds} s; send it faster, or raise --stall-seconds`;
  const timer = setTimeout(() => late.reject(new HttpError(408, "request_timeout", message)), 1000 * seconds);
  const bytes = await Promise.race([readBytes(request, hold), late.promise]).finally(() => clearTimeout(timer));
  if (!isUtf8(bytes)) throw new HttpError(400, "invalid_encoding", "the body is not UTF-8; send it in that encoding");
  // Unlike `toString`, a decoder drops a byte order mark.
  const source = new TextDecoder().decode(bytes);
  try {
    return { json: JSON.parse(source), source };
  } catch (error) {
    throw new HttpError(400, "invalid_json", `the body is not JSON: ${(error as Error).message}`);
  }
}

async function readBytes(request: Request, hold: (bytes: number) => void): Promise<Buffer> {
  requireWithinLimit(Number(request.headers.get("content-length")));
  const chunks: Uint8Array[] = [];
  const limits = new JsonLimits();
  let size = 0;
  // Cancelling the body's stream would close the connection before the refusal is sent.
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    size += chunk.length;
    requireWithinLimit(size);
    hold(size);
    limits.check(chunk);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function requireWithinLimit(bytes: number): void {
  if (bytes <= MAX_BODY_BYTES) return;
  const message = `the body is over the limit of ${MAX_BODY_BYTES / 2 ** 20} MiB; send less`;
  throw new HttpError(413, "request_too_large", message);
}
