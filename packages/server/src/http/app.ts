import { createHash, timingSafeEqual } from "node:crypto";
import type { Model } from "@luce/qwen";
import { Hono, type MiddlewareHandler } from "hono";
import { chatCompletions } from "../openai/chat.ts";
import { completions } from "../openai/completions.ts";
import { describeError, HttpError } from "./errors.ts";

export function createApp(model: Model, apiKey: string | undefined): Hono {
  const { name, contextLength } = model.info;
  const created = Math.floor(Date.now() / 1000);
  const card = { id: name, object: "model", created, owned_by: "luce", max_model_len: contextLength };
  const app = new Hono();

  app.get("/health", (c) => c.json({ status: "ok" }));
  if (apiKey !== undefined) app.use(requireKey(apiKey));
  app.get("/v1/models", (c) => c.json({ object: "list", data: [card] }));
  app.post("/v1/completions", (c) => completions(model, c.req.raw));
  app.post("/v1/chat/completions", (c) => chatCompletions(model, c.req.raw));
  app.all("*", (c) => {
    const routes = app.routes.filter(({ method }) => method !== "ALL").map(({ method, path }) => `${method} ${path}`);
    throw new HttpError(404, "unknown_url", `there is no ${c.req.method} ${c.req.path}; try ${routes.join(", ")}`);
  });

  app.onError((error, c) => {
    // Nobody is left to read an answer, and leaving is no fault of ours to log.
    if (c.req.raw.signal.aborted) return new Response(null, { status: 499 });
    const { status, body } = describeError(error);
    return Response.json(body, { status });
  });
  return app;
}

function requireKey(apiKey: string): MiddlewareHandler {
  // Digests have one length, so the comparison takes the same time whatever is offered.
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  const expected = digest(apiKey);
  return (c, next) => {
    const offered = /^Bearer +(.+)$/i.exec(c.req.header("authorization") ?? "")?.[1] ?? "";
    if (timingSafeEqual(digest(offered), expected)) return next();
    throw new HttpError(401, "invalid_api_key", 'the API key is missing or wrong; send "Authorization: Bearer <key>"');
  };
}
