import { once } from "node:events";
import { expect, test } from "vitest";
import { mergeStreams } from "../../src/index.ts";

async function* streamOf(...events) {
  yield* events;
}

test("each stream's events keep their order, and a busy stream holds up no other", async () => {
  const merged = mergeStreams([streamOf(1, 2, 3), streamOf(), streamOf("a", "b")], new AbortController());
  const events = await Array.fromAsync(merged, ({ index, event }) => `${index}:${event}`);
  expect(events).toEqual(["0:1", "2:a", "0:2", "2:b", "0:3"]);
});

test.each(["fails", "is left"])("when one stream %s, a waiting one has ended before the loop does", async (how) => {
  const controller = new AbortController();
  let ended = false;
  async function* waiting() {
    try {
      yield await once(controller.signal, "abort");
    } finally {
      ended = true;
    }
  }
  async function* failing() {
    yield 1;
    throw new Error("broken");
  }
  const merged = mergeStreams([waiting(), failing()], controller);
  expect((await merged.next()).value).toEqual({ index: 1, event: 1 });
  if (how === "fails") await expect(merged.next()).rejects.toThrow("broken");
  else await merged.return();
  expect(ended).toBe(true);
});
