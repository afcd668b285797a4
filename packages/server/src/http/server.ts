import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Model } from "@luce/qwen";
import { isLoopback } from "./access.ts";
import { Admission } from "./admission.ts";
import { createApp } from "./app.ts";
import { Metrics } from "./metrics.ts";
import { type ServerOptions, settingsOf } from "./options.ts";

/** Longer than clients keep an idle connection, so that they never send on one that we are closing. */
const KEEP_ALIVE_MS = 120_000;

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
  const settings = settingsOf(options);
  const admission = new Admission(settings);
  const metrics = new Metrics();
  Promise.resolve(model).then(
    (loaded) => admission.open(metrics.instrument(loaded)),
    () => {},
  );
  const server = createServer({ noDelay: true, keepAliveTimeout: KEEP_ALIVE_MS });
  await once(server.listen(settings.port, settings.host), "listening");
  const bound = server.address() as AddressInfo;
  const app = createApp(admission, metrics, settings, isLoopback(bound.address));
  server.on("request", getRequestListener(app.fetch, { overrideGlobalObjects: false }));

  const close = async (): Promise<void> => {
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    // Node reports the server closed before its requests hear of it, and a model closed in between would fail them.
    await Promise.all([closed, admission.drain()]);
  };
  const address = bound.family === "IPv6" ? `[${bound.address}]` : bound.address;
  const url = `http://${address}:${bound.port}`;
  return { url, drain: () => admission.drain(), close, [Symbol.asyncDispose]: close };
}
