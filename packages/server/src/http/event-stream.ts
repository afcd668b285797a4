import { describeError } from "./errors.ts";

/** Sends each chunk as a server-sent event, as fast as the client reads. A failure is the last event. */
export function eventStream(chunks: AsyncIterator<object, void>, signal: AbortSignal): Response {
  const body = new ReadableStream<Uint8Array>({
    async pull(controller): Promise<void> {
      const send = (data: string): void => controller.enqueue(Buffer.from(`data: ${data}\n\n`));
      try {
        const { done, value } = await chunks.next();
        if (!done) return send(JSON.stringify(value));
        send("[DONE]");
      } catch (error) {
        if (signal.aborted) return;
        send(JSON.stringify(describeError(error).body));
      }
      controller.close();
    },
  });
  return new Response(body, {
    headers: {
      "content-type": "text/event-stream; charset=utf-8",
      "cache-control": "no-cache",
      // Without these the adapter waits to see whether the body is short, and nginx buffers it.
      "transfer-encoding": "chunked",
      "x-accel-buffering": "no",
    },
  });
}
