import { HttpError } from "../protocols/errors.ts";
import { JsonLimits } from "./json-limits.ts";

/** Some 30 times the text of a 262,144-token prompt. */
const MAX_BODY_MIB = 32;

/** Reads a JSON body, whatever its content type says, since `curl -d` calls it a form. */
export async function readJson(request: Request): Promise<unknown> {
  requireWithinLimit(Number(request.headers.get("content-length")));
  const chunks: Uint8Array[] = [];
  const limits = new JsonLimits();
  let size = 0;
  // Cancelling the body's stream would close the connection before the 413 is sent.
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    size += chunk.length;
    requireWithinLimit(size);
    limits.check(chunk);
    chunks.push(chunk);
  }
  try {
    return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)));
  } catch (error) {
    throw new HttpError(400, "invalid_json", `the body is not JSON: ${(error as Error).message}`);
  }
}

function requireWithinLimit(bytes: number): void {
  if (bytes <= MAX_BODY_MIB * 2 ** 20) return;
  throw new HttpError(413, "request_too_large", `the body is over the limit of ${MAX_BODY_MIB} MiB; send less`);
}
