import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Model } from "@luce/qwen";
import { isLoopback } from "./access.ts";
import { Admission } from "./admission.ts";
import { createApp } from "./app.ts";
import { Metrics } from "./metrics.ts";

export const DEFAULTS = { host: "127.0.0.1", port: 8080, maxQueue: 1024, stallSeconds: 120 };
/** Longer than clients keep an idle connection, so that they never send on one that we are closing. */
const KEEP_ALIVE_MS = 120_000;

export interface ServerOptions {
  /** Default: 127.0.0.1. */
  host?: string;
  /** Default: 8080. Zero takes any free port. */
  port?: number;
  /** If set, every route but /health, /metrics and the page needs `Authorization: Bearer <apiKey>`, or `x-api-key`. */
  apiKey?: string;
  /** Requests beyond the model's `maxSequences` that may wait. Further ones get a 429. Default: 1024. */
  maxQueue?: number;
  /** A client that leaves its response unread for this long is cut off. Default: 120. */
  stallSeconds?: number;
  /** Names besides its own that a server on loopback answers to, such as a reverse proxy's. */
  allowHosts?: readonly string[];
  /** Origins whose pages may call the server, such as "http://localhost:3000", or "*". Default: none. */
  corsOrigins?: readonly string[];
}

export interface RunningServer extends AsyncDisposable {
  /** Such as "http://127.0.0.1:8080". */
  readonly url: string;
  /** Answers new requests and /health with 503, and resolves when the requests in flight have ended. */
  drain(): Promise<void>;
  /** Stops listening and cancels the requests in flight. The model stays open. */
  close(): Promise<void>;
}

/** Given a promise of a model, the server answers 503 until it resolves. The caller must handle its rejection. */
export async function startServer(model: Model | Promise<Model>, options: ServerOptions = {}): Promise<RunningServer> {
  const { host = DEFAULTS.host, port = DEFAULTS.port, apiKey, allowHosts = [], corsOrigins = [] } = options;
  const { maxQueue = DEFAULTS.maxQueue, stallSeconds = DEFAULTS.stallSeconds } = options;
  // Node takes an empty host for every interface, and an unset shell variable is all it takes to give one.
  if (host === "") throw new RangeError("the host is empty; give an address, such as 0.0.0.0 for every interface");
  if (apiKey === "") throw new RangeError("the API key is empty; give a key, or leave the option out");
  if (!(maxQueue >= 0)) throw new RangeError(`maxQueue is ${maxQueue}; give a number from 0`);
  if (!(stallSeconds > 0 && stallSeconds <= 86_400)) {
    throw new RangeError(`stallSeconds is ${stallSeconds}; give a number above 0, up to a day`);
  }
  const named = { allowHosts: allowHosts.map(hostnameOf), corsOrigins: corsOrigins.map(originOf) };

  const admission = new Admission(maxQueue, stallSeconds);
  const metrics = new Metrics();
  Promise.resolve(model).then(
    (loaded) => admission.open(metrics.instrument(loaded)),
    () => {},
  );
  const server = createServer({ noDelay: true, keepAliveTimeout: KEEP_ALIVE_MS });
  await once(server.listen(port, host), "listening");
  const bound = server.address() as AddressInfo;
  const onLoopback = isLoopback(bound.address);
  const app = createApp(admission, metrics, { ...named, apiKey, onLoopback });
  server.on("request", getRequestListener(app.fetch, { overrideGlobalObjects: false }));

  const close = (): Promise<void> =>
    new Promise((resolve) => {
      server.close(() => resolve());
      server.closeAllConnections();
    });
  const address = bound.family === "IPv6" ? `[${bound.address}]` : bound.address;
  const url = `http://${address}:${bound.port}`;
  return { url, drain: () => admission.drain(), close, [Symbol.asyncDispose]: close };
}

function hostnameOf(given: string): string {
  const hostname = URL.parse(given.includes("://") ? given : `http://${given}`)?.hostname;
  if (hostname) return hostname;
  throw new RangeError(`"${given}" is no host's name; give one such as llm.example.com`);
}

/** The origin as a browser sends it. `URL.origin` is "null" for the custom schemes of editors and desktop apps. */
function originOf(given: string): string {
  if (given === "*") return given;
  const url = URL.parse(given);
  if (url?.host) return `${url.protocol}//${url.host}`;
  throw new RangeError(`"${given}" is no origin; give one such as http://localhost:3000, or *`);
}
