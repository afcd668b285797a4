import assert from "node:assert/strict";
import { test } from "node:test";
import { luce } from "@luce/ai-sdk";
import { Batch, Graph, openDevice } from "@luce/ggml";
import { runChecks, smallChecks } from "@luce/ggml/checks";
import { type Copier, KvLedger, PrefixCache } from "@luce/kv";
import { Pools } from "@luce/kv/attention";
import { type Engine, plan, policyFromEnvironment, resolvePolicy, type Sequence } from "@luce/planner";
import { engineContract } from "@luce/planner/contract";
import { ContextError, type LoadOptions, loadModel, ModelError, RequestError, type Usage } from "@luce/qwen";
import { profileModel } from "@luce/qwen/evidence";
import { folder } from "./tiny-model.ts";

test("@luce/planner puts a decode beside a prompt's slice, and its contract takes a user's engine", async () => {
  const policy = resolvePolicy(policyFromEnvironment({ LUCE_MIXED_PREFILL_TOKENS: "4" }));
  const sequences: Sequence[] = [
    { id: 1, promptLength: 3, computed: 3, known: 4 },
    { id: 2, promptLength: 9, computed: 0, known: 9 },
  ];
  assert.partialDeepStrictEqual(plan({ sequences, pageSize: 4, freePages: 8, freeSlots: 1 }, policy), {
    runs: [
      { id: 1, from: 3, count: 1 },
      { id: 2, from: 0, count: 4 },
    ],
  });

  const sums = new Map<number, number>();
  const engine: Engine = {
    async run(slices) {
      for (const { id, tokens } of slices) for (const token of tokens) sums.set(id, (sums.get(id) ?? 0) + token);
      const logits = (id: number) => Float32Array.from({ length: 10 }, (_, token) => sums.get(id)! % (token + 7));
      return new Map(slices.filter(({ wantLogits }) => wantLogits).map(({ id }) => [id, logits(id)]));
    },
    release: (id) => void sums.delete(id),
  };
  for (const { check } of engineContract({ vocabulary: 10, tolerance: 1e-3 })) {
    assert.equal((await check(engine)).maxDifference, 0);
  }
});

test("@luce/kv reserves all or nothing, and resumes from a stored prefix", () => {
  const ledger = new KvLedger({ pages: 8, pageSize: 4, slots: 2 });
  const copier: Copier = { copyPage() {}, copyState() {} };
  const cache = new PrefixCache(ledger, copier);
  assert.equal(ledger.reserve([{ id: 1, tokens: 8 }]), true);
  assert.equal(ledger.reserve([{ id: 2, tokens: 100 }]), false);
  const tokens = Int32Array.from({ length: 11 }, (_, index) => index);
  cache.store(1, tokens.subarray(0, 8), new Set());
  assert.partialDeepStrictEqual(cache.match(tokens), { cached: 8, sharedPages: 2 });
  cache.resume([{ id: 2, tokens }]);
  assert.deepEqual(ledger.pagesOf(2).slice(0, 2), ledger.pagesOf(1));
  cache.audit();
});

test("@luce/ggml runs a graph and its checks", async () => {
  await using device = await openDevice({ device: "cpu", threads: 1 });
  await using store = await device.allocate({ w: { type: "F32", shape: [2, 3] } });
  await store.tensors.w.write(Float32Array.of(1, 0, 0, 1, 1, 1));
  const graph = new Graph(device);
  const x = graph.input("F32", [2]);
  await using program = graph.compile([graph.use(store.tensors.w).mulMat(x).scale(10)]);
  const [result] = await program.run(x.feed(Float32Array.of(3, 4)));
  assert.deepEqual([...new Float32Array(result)], [30, 40, 70]);

  const checked = await Array.fromAsync(runChecks(device, smallChecks(device), { filter: /^causalConv/, threads: 1 }));
  assert.deepEqual([...new Set(checked.map(({ passed }) => passed))], [true]);
});

test("@luce/kv/attention averages the values so far where all keys are equal", async () => {
  await using device = await openDevice({ device: "cpu", threads: 1 });
  const layers = [{ kind: "attention", headSize: 64, kvHeads: 1, type: "F32" }] as const;
  await using pools = await Pools.allocate(device, layers, { pages: 2, pageSize: 16, slots: 1 });
  const segments = [{ position: 0, length: 2, pages: [1], writeSlot: 0 }];
  const graph = new Graph(device);
  const batch = Batch.fitting(graph, segments, 16);
  const v = graph.input("F32", [64, 1, 2]);
  const rope = { base: 1e6, dimensions: 64, pairing: "halves" } as const;
  await using program = graph.compile([pools.attend(batch, 0, { q: v.scale(0), k: v.scale(0), v, rope })]);
  const [result] = await program.run(batch.feed(segments), v.feed(new Float32Array(128).fill(2, 0, 64).fill(4, 64)));
  const mixed = new Float32Array(result);
  assert.deepEqual([mixed[0], mixed[64]], [2, 3]);
});

test("@luce/qwen completes, chats, caches, profiles and refuses", async () => {
  const options: LoadOptions = {
    ...{ device: "cpu", threads: 1, contextLength: 128, kvTokens: 512, maxSequences: 2, kvType: "F32" },
    ...{ prefixCache: true, speculation: true, fusion: true, planner: { mixedPrefillTokens: 16 } },
  };
  await using model = await loadModel(folder, options);
  assert.partialDeepStrictEqual(model.info, { name: "tiny", architecture: "qwen35", vocabulary: 288 });
  assert.equal(model.detokenize(await model.tokenize("Grüße")), "Grüße");

  const greedy = { temperature: 0, maxTokens: 6, ignoreEos: true };
  const messages = [{ role: "user", content: "Tell me about the harbour. ".repeat(3) }] as const;
  const chat = await Array.fromAsync(model.chat({ messages, ...greedy }));
  const again = await Array.fromAsync(model.complete({ prompt: await model.tokenizeChat({ messages }), ...greedy }));
  const tokens = (events: typeof chat) => events.flatMap((event) => (event.type === "text" ? event.token : []));
  assert.deepEqual(tokens(chat), [265, 53, 55, 55, 255, 169]);
  assert.deepEqual(tokens(again), tokens(chat));
  const usage: Usage = again.find((event) => event.type === "finish")!.usage;
  assert.ok(usage.cachedTokens > 0 && usage.completionTokens === 6);

  const format = { schema: { enum: ["yes"] } };
  const held = await Array.fromAsync(model.chat({ messages: [{ role: "user", content: "Well?" }], format, seed: 1 }));
  assert.equal(JSON.parse(held.map((event) => (event.type === "text" ? event.text : "")).join("")), "yes");
  await model.audit();

  await assert.rejects(model.complete({ prompt: "x".repeat(200) }).next(), ContextError);
  await assert.rejects(model.complete({ prompt: "x", topP: 7 }).next(), RequestError);
  await assert.rejects(loadModel(`${folder}/missing.gguf`), ModelError);
  assert.ok((await profileModel(folder, { ...options, promptTokens: 8, decodes: 1, position: 16 })).length > 0);
});

test("@luce/ai-sdk generates", async () => {
  await using model = await loadModel(folder, { device: "cpu", threads: 1, kvTokens: 256 });
  const { finishReason, usage } = await luce(model).doGenerate({
    prompt: [{ role: "user", content: [{ type: "text", text: "Hello" }] }],
    maxOutputTokens: 3,
    temperature: 0,
    providerOptions: { luce: { minP: 0.1 } },
  });
  assert.deepEqual([finishReason.unified, usage.outputTokens.total], ["length", 3]);
});
