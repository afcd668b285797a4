import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { cors } from "hono/cors";
import { matchedRoutes } from "hono/route";
import type { Call } from "../protocols/call.ts";
import { chatCompletions, renderChat } from "../protocols/chat/chat.ts";
import { detokenize, tokenize } from "../protocols/chat/tokenize.ts";
import { completions } from "../protocols/completions/completions.ts";
import { anthropicError, HttpError, openAiError } from "../protocols/errors.ts";
import { countTokens, messages } from "../protocols/messages/messages.ts";
import { getModel, type Listing, listModels } from "../protocols/models.ts";
import type { Reply } from "../protocols/reply.ts";
import { renderResponse, responses } from "../protocols/responses/responses.ts";
import { deleteResponse, getResponse } from "../protocols/responses/stored.ts";
import { keepSpelling } from "../protocols/spelling.ts";
import { type Store, sharedStore } from "../protocols/store.ts";
import { checkHostAndOrigin, requireKey } from "./access.ts";
import type { Admission } from "./admission.ts";
import { readBody } from "./body.ts";
import { onClosed } from "./closing.ts";
import { eventStream } from "./event-stream.ts";
import { fetchingImages } from "./image-urls.ts";
import type { Metrics } from "./metrics.ts";
import type { Settings } from "./options.ts";
import { isPagePath, pageRoutes } from "./page.ts";
import { passedOverNotices } from "./passed-over.ts";
import { CLIENT_LEFT, RequestMeter } from "./request-meter.ts";
import { watchedModel } from "./watch.ts";

interface Env {
  Bindings: HttpBindings;
  /** `owner` is the place of the request's key among the server's keys. */
  Variables: { meter: RequestMeter; owner: number | undefined };
}

const POST_ROUTES: Record<string, (call: Call) => Promise<Reply>> = {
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

/** Probes and the page ask for these all the time, which would drown the log. */
const UNLOGGED = new Set(["/health", "/metrics", "/activity"]);

export function createApp(admission: Admission, metrics: Metrics, settings: Settings, onLoopback: boolean): Hono<Env> {
  const { apiKeys, allowHosts, corsOrigins, imageHosts, defaults, onRequest } = settings;
  const created = new Date();
  const onPassedOver = passedOverNotices(settings.onNotice);
  const stores = sharedStore(settings.responseMemory);
  const storeOf = (c: Context<Env>): Store => stores(c.var.owner ?? 0);
  const listing = (c: Context<Env>): Listing => ({ info: admission.model.info, created, anthropic: isAnthropic(c) });
  const app = new Hono<Env>();

  app.use(async (c, next) => {
    const meter = new RequestMeter();
    c.set("meter", meter);
    if (onRequest && !UNLOGGED.has(c.req.path) && !isPagePath(c.req.path)) {
      const route = matchedRoutes(c).find(({ method }) => method !== "ALL")?.path ?? "/*";
      const { outgoing } = c.env;
      onClosed(outgoing, () => onRequest(meter.record(route.replace("{.+}", ""), outgoing)));
    }
    await next();
    if (c.req.method === "POST") metrics.count(c.res.status);
  });
  if (onLoopback) app.use(checkHostAndOrigin(allowHosts, corsOrigins));
  if (corsOrigins.length > 0) {
    app.use(cors({ origin: corsOrigins.includes("*") ? "*" : [...corsOrigins], exposeHeaders: ["retry-after"] }));
  }
  app.get("/health", (c) => c.json({ status: admission.health }, admission.health === "ok" ? 200 : 503));
  app.get("/metrics", () => metrics.response());
  app.route("/", pageRoutes());

  if (apiKeys.length > 0) app.use(requireKey(apiKeys));
  app.get("/v1/models", (c) => respond(c, listModels(listing(c))));
  // A model's name may hold slashes.
  app.get("/v1/models/:id{.+}", (c) => respond(c, getModel(listing(c), c.req.param("id"))));
  for (const [route, handle] of Object.entries(POST_ROUTES)) {
    app.post(route, async (c) => {
      const { raw } = c.req;
      const hold = admission.admit(c.env.outgoing);
      const body = await readBody(raw, settings.stallSeconds, hold);
      keepSpelling(body);
      const watched = watchedModel(admission.model, (events) => c.var.meter.watch(events));
      const fetching = fetchingImages(watched, {
        hosts: imageHosts,
        seconds: settings.imageFetchSeconds,
        hold: (bytes) => hold(body.source.length + bytes),
      });
      const model = imageHosts.length > 0 ? { ...watched, ...fetching } : watched;
      return respond(
        c,
        await handle({ ...body, model, signal: raw.signal, defaults, imageHosts, store: storeOf(c), onPassedOver }),
      );
    });
  }
  app.get("/v1/responses/:id", (c) => respond(c, getResponse(storeOf(c), c.req.param("id"))));
  app.delete("/v1/responses/:id", (c) => respond(c, deleteResponse(storeOf(c), c.req.param("id"))));
  app.get("/activity", (c) => c.json({ model: admission.model.info, ...admission.model.activity() }));
  app.all("*", (c) => {
    const known = app.routes.filter(({ method, path }) => method !== "ALL" && !path.startsWith("/page/"));
    const routes = known.map(({ method, path }) => `${method} ${path.replace("{.+}", "")}`);
    throw new HttpError(404, "unknown_url", `there is no ${c.req.method} ${c.req.path}; try ${routes.join(", ")}`);
  });
  return app.onError(errorResponse);
}

/** Both vendors have `/v1/models`, where only a header tells their clients apart. */
function isAnthropic({ req }: Context<Env>): boolean {
  return req.path.startsWith("/v1/models") ? !!req.header("anthropic-version") : req.path.startsWith("/v1/messages");
}

function respond(c: Context<Env>, reply: Reply): Response {
  if ("json" in reply) {
    const text = typeof reply.json === "string" ? reply.json : JSON.stringify(reply.json);
    return new Response(text, { headers: { "content-type": "application/json" } });
  }
  const failure = (error: unknown): object => {
    c.var.meter.fail(error);
    return reply.failure(error);
  };
  return eventStream({ ...reply, failure }, c.req.raw.signal);
}

function errorResponse(error: Error, c: Context<Env>): Response {
  const { path, raw } = c.req;
  // The client has disconnected, which is no server error to log.
  if (raw.signal.aborted) return new Response(null, { status: CLIENT_LEFT });
  c.var.meter.fail(error);
  const params: Record<string, string> = path.startsWith("/v1/responses")
    ? { messages: "input", format: "text.format" }
    : { format: "response_format" };
  const { status, body } = isAnthropic(c) ? anthropicError(error) : openAiError(error, params);
  const wait = error instanceof HttpError && error.retrySeconds;
  // After an upload that stalled, the connection can carry no other request.
  const headers = { ...(wait && { "retry-after": `${wait}` }), ...(status === 408 && { connection: "close" }) };
  return Response.json(body, { status, headers });
}
