import { createHash, timingSafeEqual } from "node:crypto";
import type { Model } from "@luce/qwen";
import { Hono, type MiddlewareHandler } from "hono";
import { countTokens, messages } from "../anthropic/messages.ts";
import { chatCompletions } from "../openai/chat.ts";
import { completions } from "../openai/completions.ts";
import { PAGE_FILES, pageFile } from "../page.ts";
import { responses } from "../responses/responses.ts";
import { anthropicError, HttpError, openAiError } from "./errors.ts";
import { detokenize, tokenize } from "./tokens.ts";

export function createApp(model: Model, apiKey: string | undefined): Hono {
  const { name, contextLength } = model.info;
  const created = Math.floor(Date.now() / 1000);
  const card = { id: name, object: "model", created, owned_by: "luce", max_model_len: contextLength };
  const app = new Hono();

  app.get("/health", (c) => c.json({ status: "ok" }));
  for (const [route, file] of Object.entries(PAGE_FILES)) app.get(route, () => pageFile(file));
  if (apiKey !== undefined) app.use(requireKey(apiKey));
  app.get("/v1/models", (c) => c.json({ object: "list", data: [card] }));
  app.post("/v1/completions", (c) => completions(model, c.req.raw));
  app.post("/v1/chat/completions", (c) => chatCompletions(model, c.req.raw));
  app.post("/v1/responses", (c) => responses(model, c.req.raw));
  app.post("/v1/messages", (c) => messages(model, c.req.raw));
  app.post("/v1/messages/count_tokens", (c) => countTokens(model, c.req.raw));
  app.post("/tokenize", (c) => tokenize(model, c.req.raw));
  app.post("/detokenize", (c) => detokenize(model, c.req.raw));
  app.get("/activity", (c) => c.json({ model: model.info, ...model.activity() }));
  app.all("*", (c) => {
    const known = app.routes.filter(({ method, path }) => method !== "ALL" && !path.startsWith("/page/"));
    const routes = known.map(({ method, path }) => `${method} ${path}`);
    throw new HttpError(404, "unknown_url", `there is no ${c.req.method} ${c.req.path}; try ${routes.join(", ")}`);
  });

  app.onError((error, c) => {
    // Nobody is left to read an answer, and leaving is no fault of ours to log.
    if (c.req.raw.signal.aborted) return new Response(null, { status: 499 });
    const { path } = c.req;
    const params =
      path === "/v1/responses" ? { messages: "input", format: "text.format" } : { format: "response_format" };
    const { status, body } = path.startsWith("/v1/messages")
      ? anthropicError(error)
      : openAiError(error, params as Record<string, string>);
    return Response.json(body, { status });
  });
  return app;
}

function requireKey(apiKey: string): MiddlewareHandler {
  // Digests have one length, so the comparison takes the same time whatever is offered.
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  const expected = digest(apiKey);
  return (c, next) => {
    const offered = [/^Bearer +(.+)$/i.exec(c.req.header("authorization") ?? "")?.[1], c.req.header("x-api-key")];
    if (offered.some((key) => timingSafeEqual(digest(key ?? ""), expected))) return next();
    throw new HttpError(401, "invalid_api_key", 'the API key is missing or wrong; send "Authorization: Bearer <key>"');
  };
}
