import type { EventEmitter } from "node:events";
import type { ServerResponse } from "node:http";

/** Calls `listener` once, when the response has been sent or its connection is gone. */
export function onClosed(response: ServerResponse, listener: () => void): void {
  // A pipelined response that waits behind another gets no `close` when the connection drops, but its socket does.
  const emitters: EventEmitter[] = [response, response.req.socket];
  const close = (): void => {
    if (emitters.length === 0) return;
    for (const emitter of emitters.splice(0)) emitter.off("close", close);
    listener();
  };
  for (const emitter of emitters) emitter.on("close", close);
}
