import type { StreamReply } from "../protocols/reply.ts";

/** Clients and proxies give up on a silent stream, and a long prompt or a long queue is silent. */
const KEEP_ALIVE_MS = 10_000;

/** Sends each chunk as a server-sent event, as fast as the client reads. */
export function eventStream({ chunks, named, failure }: StreamReply, signal: AbortSignal): Response {
  const frame = (chunk: object): string =>
    `${named ? `event: ${Reflect.get(chunk, "type")}\n` : ""}data: ${JSON.stringify(chunk)}\n\n`;
  let keepAlive: NodeJS.Timeout | undefined;
  const body = new ReadableStream<Uint8Array>({
    cancel: (): void => clearInterval(keepAlive),
    async pull(controller): Promise<void> {
      const send = (text: string): void => controller.enqueue(Buffer.from(text));
      keepAlive = setInterval(() => send(": waiting\n\n"), KEEP_ALIVE_MS);
      try {
        const { done, value } = await chunks.next();
        if (!done) return send(frame(value));
        if (!named) send("data: [DONE]\n\n");
      } catch (error) {
        if (signal.aborted) return;
        send(frame(failure(error)));
      } finally {
        clearInterval(keepAlive);
      }
      controller.close();
    },
  });
  return new Response(body, {
    headers: {
      "content-type": "text/event-stream; charset=utf-8",
      "cache-control": "no-cache",
      // Without these headers Hono's Node adapter waits to see whether the body is short, and nginx buffers it.
      "transfer-encoding": "chunked",
      "x-accel-buffering": "no",
    },
  });
}
