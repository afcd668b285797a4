import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Model } from "@luce/qwen";
import { createApp } from "./app.ts";

export const DEFAULT_HOST = "127.0.0.1";
export const DEFAULT_PORT = 8080;
/** Longer than clients keep an idle connection, so that they never send on one that we are closing. */
const KEEP_ALIVE_MS = 120_000;

export interface ServerOptions {
  /** Default: 127.0.0.1. */
  host?: string;
  /** Default: 8080. Zero takes any free port. */
  port?: number;
  /** If set, every route but /health and the page needs `Authorization: Bearer <apiKey>`, or `x-api-key`. */
  apiKey?: string;
}

export interface RunningServer extends AsyncDisposable {
  /** Such as "http://127.0.0.1:8080". */
  readonly url: string;
  /** Stops listening and cancels the requests in flight. The model stays open. */
  close(): Promise<void>;
}

export async function startServer(model: Model, options: ServerOptions = {}): Promise<RunningServer> {
  const { host = DEFAULT_HOST, port = DEFAULT_PORT, apiKey } = options;
  // Node takes an empty host for every interface, and an unset shell variable is all it takes to give one.
  if (host === "") throw new RangeError("the host is empty; give an address, such as 0.0.0.0 for every interface");
  if (apiKey === "") throw new RangeError("the API key is empty; give a key, or leave the option out");
  const listener = getRequestListener(createApp(model, apiKey).fetch, { overrideGlobalObjects: false });
  const server = createServer({ noDelay: true, keepAliveTimeout: KEEP_ALIVE_MS }, listener);
  await once(server.listen(port, host), "listening");

  const bound = server.address() as AddressInfo;
  const close = (): Promise<void> =>
    new Promise((resolve) => {
      server.close(() => resolve());
      server.closeAllConnections();
    });
  const address = bound.family === "IPv6" ? `[${bound.address}]` : bound.address;
  return { url: `http://${address}:${bound.port}`, close, [Symbol.asyncDispose]: close };
}
