// Requests take turns, from the public calls down to a tiny model on the CPU.
import { expect, test } from "vitest";
import { collect, loadModel } from "../../src/index.ts";
import { seededIntegers, writeTinyModel } from "../support/tiny-models.ts";

const folder = writeTinyModel("hybrid");
const load = (options) =>
  loadModel(folder, { device: "cpu", threads: 1, kvType: "F32", kvTokens: 1024, maxSequences: 4, ...options });
const greedy = { temperature: 0, ignoreEos: true };

function promptOf(length, seed = length) {
  const next = seededIntegers(seed);
  return Array.from({ length }, () => next() % 256);
}

/** Reads streams in the background. `until` resolves once a statement about the events so far holds. */
function watch(...streams) {
  const events = [];
  let check = () => {};
  const read = async (stream) => {
    for await (const event of stream) {
      events.push(event);
      check();
    }
  };
  return {
    events,
    done: Promise.all(streams.map(read)),
    count: (type) => events.filter((event) => event.type === type).length,
    until: (holds) => new Promise((resolve) => (check = () => holds() && resolve())),
  };
}

const tokensOf = (events, choice) => events.filter((e) => e.type === "text" && e.choice === choice).map((e) => e.token);

test("a request with 128 choices in every slot lets a short one in at once, and holds no more than can run", async () => {
  await using model = await load();
  const controller = new AbortController();
  const prompt = promptOf(100);
  const asked = { prompt, maxTokens: 60, temperature: 1, seed: 1, ignoreEos: true };
  const large = watch(model.complete({ ...asked, n: 128, signal: controller.signal }));
  await large.until(() => model.activity().running === 4);
  expect(model.activity().waiting).toBe(0);

  // It shares a beginning with the choices, of which the cache has no snapshot.
  await collect(model.complete({ prompt: [...prompt.slice(0, 80), 1, 2], maxTokens: 2, ...greedy }));
  expect(large.count("finish")).toBe(0);
  expect(model.activity().totals.preemptions).toBe(1);

  await large.until(() => large.count("finish") >= 5);
  controller.abort();
  await expect(large.done).rejects.toThrow();
  const alone = watch(model.complete({ ...asked, seed: 1 + 3 }));
  await alone.done;
  expect(tokensOf(large.events, 3)).toEqual(tokensOf(alone.events));
  await model.audit();
});

test("all choices come, however few can run at once", async () => {
  await using model = await load({ maxSequences: 3 });
  const all = watch(model.complete({ prompt: promptOf(20), maxTokens: 1, n: 128, ...greedy }));
  await all.done;
  expect(new Set(all.events.filter(({ type }) => type === "finish").map(({ choice }) => choice)).size).toBe(128);
});

test("with one slot, a later request waits for one call of a group, and not for all", async () => {
  await using model = await load({ maxSequences: 1 });
  const call = (seed) => model.complete({ prompt: promptOf(10, seed), maxTokens: 20, group: "batch", ...greedy });
  const batch = watch(...[1, 2, 3, 4].map(call));
  await batch.until(() => batch.count("text") > 0);
  await collect(model.complete({ prompt: [1, 2], maxTokens: 1, ...greedy }));
  expect(batch.count("finish")).toBe(1);
  await batch.done;
});

test("long prompts that wait for pages hold up no short one, which still gets its cached prefix", async () => {
  await using model = await load({ kvTokens: 512, planner: { maxConcurrentPrefills: 2 } });
  const cached = promptOf(40);
  await collect(model.complete({ prompt: cached, maxTokens: 1, ...greedy }));
  const holder = watch(model.complete({ prompt: promptOf(130), maxTokens: 60, ...greedy }));
  await holder.until(() => holder.count("text") > 0);
  const prompts = [1, 2, 3].map((seed) => promptOf(330, seed));
  const long = watch(...prompts.map((prompt) => model.complete({ prompt, maxTokens: 1, ...greedy })));
  await holder.until(() => model.activity().waiting === 3);

  const { usage } = await collect(model.complete({ prompt: cached, maxTokens: 1, ...greedy }));
  await collect(model.complete({ prompt: prompts[0].slice(0, 100), maxTokens: 1, ...greedy }));
  expect(usage.cachedTokens).toBe(39);
  expect([holder.count("finish"), long.count("text")]).toEqual([0, 0]);
  await Promise.all([holder.done, long.done]);
  expect(long.count("finish")).toBe(3);
});
