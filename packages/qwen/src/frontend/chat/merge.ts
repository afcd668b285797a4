/**
 * Yields the events of several streams in order of arrival, each with its stream's index. When a stream fails or the
 * caller leaves the loop, it aborts `controller`, which the streams must listen to, and waits for them to end.
 */
export async function* mergeStreams<Event>(
  streams: readonly AsyncGenerator<Event, void>[],
  controller: AbortController,
): AsyncGenerator<{ index: number; event: Event }, void> {
  // A queue, since `Promise.race` would add a listener to every idle stream at each event.
  const arrived: { index: number; result: Promise<IteratorResult<Event, void>> }[] = [];
  let arrival = Promise.withResolvers<void>();
  const pull = (index: number): void => {
    const result = streams[index]!.next();
    const arrive = (): void => {
      arrived.push({ index, result });
      arrival.resolve();
    };
    result.then(arrive, arrive);
  };
  try {
    for (const index of streams.keys()) pull(index);
    for (let running = streams.length; running > 0; ) {
      if (arrived.length === 0) {
        arrival = Promise.withResolvers();
        await arrival.promise;
      }
      const { index, result } = arrived.shift()!;
      const next = await result;
      controller.signal.throwIfAborted();
      if (next.done) running--;
      else {
        pull(index);
        yield { index, event: next.value };
      }
    }
  } finally {
    controller.abort();
    await Promise.allSettled(streams.map((stream) => stream.return()));
  }
}
