import type { HttpBindings } from "@hono/node-server";
import type { Model } from "@luce/qwen";
import { type Context, Hono } from "hono";
import { cors } from "hono/cors";
import { chatCompletions, renderChat } from "../protocols/chat/chat.ts";
import { detokenize, tokenize } from "../protocols/chat/tokenize.ts";
import { completions } from "../protocols/completions/completions.ts";
import { anthropicError, HttpError, openAiError } from "../protocols/errors.ts";
import { countTokens, messages } from "../protocols/messages/messages.ts";
import type { Reply } from "../protocols/reply.ts";
import { renderResponse, responses } from "../protocols/responses/responses.ts";
import { checkHostAndOrigin, requireKey } from "./access.ts";
import type { Admission } from "./admission.ts";
import { readJson } from "./body.ts";
import { eventStream } from "./event-stream.ts";
import type { Metrics } from "./metrics.ts";
import { PAGE_FILES, pageFile } from "./page.ts";

export interface Access {
  readonly apiKey: string | undefined;
  readonly onLoopback: boolean;
  readonly allowHosts: readonly string[];
  readonly corsOrigins: readonly string[];
}

const POST_ROUTES: Record<string, (model: Model, json: unknown, signal: AbortSignal) => Promise<Reply>> = {
  "/v1/completions": completions,
  "/v1/chat/completions": chatCompletions,
  "/v1/chat/completions/render": renderChat,
  "/v1/responses": responses,
  "/v1/responses/render": renderResponse,
  "/v1/messages": messages,
  "/v1/messages/count_tokens": countTokens,
  "/tokenize": tokenize,
  "/detokenize": detokenize,
};

export function createApp(admission: Admission, metrics: Metrics, access: Access): Hono<{ Bindings: HttpBindings }> {
  const { apiKey, onLoopback, allowHosts, corsOrigins } = access;
  const created = Math.floor(Date.now() / 1000);
  const app = new Hono<{ Bindings: HttpBindings }>();

  app.use(async (c, next) => {
    await next();
    if (c.req.method === "POST") metrics.count(c.res.status);
  });
  if (onLoopback) app.use(checkHostAndOrigin(allowHosts, corsOrigins));
  if (corsOrigins.length > 0) {
    app.use(cors({ origin: corsOrigins.includes("*") ? "*" : [...corsOrigins], exposeHeaders: ["retry-after"] }));
  }
  app.get("/health", (c) => c.json({ status: admission.health }, admission.health === "ok" ? 200 : 503));
  app.get("/metrics", () => metrics.response());
  for (const [route, file] of Object.entries(PAGE_FILES)) app.get(route, () => pageFile(file));

  if (apiKey !== undefined) app.use(requireKey(apiKey));
  app.get("/v1/models", (c) => {
    const { name: id, contextLength: max_model_len } = admission.model.info;
    return c.json({ object: "list", data: [{ id, object: "model", created, owned_by: "luce", max_model_len }] });
  });
  for (const [route, handle] of Object.entries(POST_ROUTES)) {
    app.post(route, async (c) => {
      admission.admit(c.env.outgoing);
      const { signal } = c.req.raw;
      const reply = await handle(admission.model, await readJson(c.req.raw), signal);
      return "json" in reply ? Response.json(reply.json) : eventStream(reply, signal);
    });
  }
  app.get("/activity", (c) => c.json({ model: admission.model.info, ...admission.model.activity() }));
  app.all("*", (c) => {
    const known = app.routes.filter(({ method, path }) => method !== "ALL" && !path.startsWith("/page/"));
    const routes = known.map(({ method, path }) => `${method} ${path}`);
    throw new HttpError(404, "unknown_url", `there is no ${c.req.method} ${c.req.path}; try ${routes.join(", ")}`);
  });
  return app.onError(errorResponse);
}

function errorResponse(error: Error, { req: { path, raw } }: Context): Response {
  // The client has disconnected, which is no server error to log. 499 is nginx's status for that.
  if (raw.signal.aborted) return new Response(null, { status: 499 });
  const params: Record<string, string> = path.startsWith("/v1/responses")
    ? { messages: "input", format: "text.format" }
    : { format: "response_format" };
  const { status, body } = path.startsWith("/v1/messages") ? anthropicError(error) : openAiError(error, params);
  const wait = error instanceof HttpError && error.retrySeconds;
  return Response.json(body, { status, headers: wait ? { "retry-after": `${wait}` } : {} });
}
