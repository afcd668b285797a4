import { type IncomingMessage, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { text } from "node:stream/consumers";

export type Request = {
  max_tokens: number;
  ignore_eos: boolean;
  /** The JSON Schema of a list of objects. */
  schema?: object;
} & ({ prompt: string | number[] } | { messages: { role: string; content?: string | object[] | null }[] });

export interface Endpoint {
  /** Without `/v1` or a final slash. */
  url: string;
  apiKey?: string;
  model?: string;
  /** A request fails when the server has sent nothing for this long. */
  silenceSeconds: number;
  signal?: AbortSignal;
}

/** One streamed event that carried output. */
export interface Piece {
  /** On the clock of `performance.now()`. */
  time: number;
  text: string;
  /** Only from servers that know `return_token_ids`. */
  tokenIds?: number[];
}

export interface Completion {
  sentAt: number;
  endedAt: number;
  pieces: Piece[];
  promptTokens: number;
  cachedTokens: number;
  outputTokens: number;
}

interface Choice {
  text?: string | null;
  delta?: { content?: string | null; reasoning_content?: string | null; reasoning?: string | null };
  token_ids?: number[] | null;
}

interface StreamEvent {
  choices?: Choice[] | null;
  error?: { message?: string } | string | null;
  usage?: {
    prompt_tokens: number;
    completion_tokens: number;
    prompt_tokens_details?: { cached_tokens?: number | null } | null;
  } | null;
}

/**
 * A GET, or with a body a POST. It is not `fetch`, which gives up on a prefill that is silent for five minutes.
 * Each request has its own connection, so none fails because the server was closing an idle one.
 */
export function send({ url, apiKey, silenceSeconds, signal }: Endpoint, path: string, body?: object) {
  return new Promise<IncomingMessage>((resolve, reject) => {
    const request = (url.startsWith("https:") ? secureRequest : plainRequest)(url + path, {
      method: body ? "POST" : "GET",
      headers: { "content-type": "application/json", ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
      agent: false,
      timeout: silenceSeconds * 1000,
      signal,
    });
    let response: IncomingMessage | undefined;
    request.on("timeout", () => (response ?? request).destroy(new Error(`no answer for ${silenceSeconds} s`)));
    request.on("error", reject);
    request.on("response", (message) => {
      response = message;
      resolve(message);
    });
    request.end(body && JSON.stringify(body));
  });
}

async function* streamEvents(response: IncomingMessage): AsyncGenerator<[StreamEvent, time: number]> {
  let unfinished = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const time = performance.now();
    const lines = (unfinished + chunk).split("\n");
    unfinished = lines.pop()!;
    for (const line of lines) if (/^data: ?\{/.test(line)) yield [JSON.parse(line.slice("data:".length)), time];
  }
}

function textOf({ text, delta }: Choice): string {
  return text ?? (delta?.reasoning_content ?? delta?.reasoning ?? "") + (delta?.content ?? "");
}

/** Streams one greedy completion. It throws unless the server produced all that was asked for. */
export async function complete(
  endpoint: Endpoint,
  { schema, ...request }: Request,
  sentAt: number,
): Promise<Completion> {
  const response = await send(endpoint, "messages" in request ? "/v1/chat/completions" : "/v1/completions", {
    ...request,
    // In a completion, llama-server reads only the first of these, and vLLM only the second.
    json_schema: schema,
    response_format: schema && { type: "json_schema", json_schema: { name: "answer", schema } },
    model: endpoint.model,
    temperature: 0,
    stream: true,
    stream_options: { include_usage: true },
    return_token_ids: true,
  });
  if (response.statusCode !== 200) throw new Error(`HTTP ${response.statusCode}: ${await text(response)}`);
  const pieces: Piece[] = [];
  let usage: StreamEvent["usage"];
  for await (const [{ choices, error, ...event }, time] of streamEvents(response)) {
    if (error) throw new Error(typeof error === "string" ? error : (error.message ?? JSON.stringify(error)));
    usage = event.usage ?? usage;
    const choice = choices?.[0] ?? {};
    const piece = { time, text: textOf(choice), tokenIds: choice.token_ids ?? undefined };
    if (piece.text || piece.tokenIds?.length) pieces.push(piece);
  }
  if (!Number.isInteger(usage?.prompt_tokens) || !Number.isInteger(usage?.completion_tokens)) {
    throw new Error("the stream ended without token counts; the server must honour stream_options.include_usage");
  }
  const { prompt_tokens: promptTokens, completion_tokens: outputTokens, prompt_tokens_details: details } = usage!;
  if (request.ignore_eos && outputTokens !== request.max_tokens) {
    throw new Error(`asked for ${request.max_tokens} tokens, got ${outputTokens}; check the context and ignore_eos`);
  }
  if (schema && !/^\s*\[\s*\{/.test(pieces.map((piece) => piece.text).join(""))) {
    throw new Error("the answer ignores its schema; the server must honour json_schema or response_format");
  }
  const cachedTokens = details?.cached_tokens ?? 0;
  return { sentAt, endedAt: performance.now(), pieces, promptTokens, cachedTokens, outputTokens };
}
