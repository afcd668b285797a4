// Each fault is there for the whole qualification, while the reference is computed too, as it would be in a wrong build.
import { afterEach, expect, test, vi } from "vitest";
import { qualifyModel } from "../src/evidence.ts";
import { ON_DEVICE } from "../src/runtime/segment.ts";
import { KvManager } from "../src/scheduler/kv-manager.ts";
import { writeSlimMoe } from "./support/slim-moe.ts";

/** `kernels` has, by an operation's name, a function that takes the right operation and its arguments. */
const planted = vi.hoisted(() => {
  const state = {
    kernels: {},
    checks: /^$/,
    wrap(module, ...names) {
      const wrapped =
        (name) =>
        (...args) =>
          state.kernels[name] ? state.kernels[name](module[name], ...args) : module[name](...args);
      return { ...module, ...Object.fromEntries(names.map((name) => [name, wrapped(name)])) };
    },
  };
  return state;
});
vi.mock("../../ggml/src/ops/attention.ts", async (right) =>
  planted.wrap(await right(), "attentionPrepare", "pagedAttention"),
);
vi.mock("../../ggml/src/ops/recurrent.ts", async (right) => planted.wrap(await right(), "gatedDelta"));
vi.mock("../../ggml/src/ops/experts.ts", async (right) => planted.wrap(await right(), "mixtureOfExperts"));
vi.mock("../../ggml/src/ops/project.ts", async (right) => planted.wrap(await right(), "project"));
// The operation checks take most of the time, so a test runs only those that it names. Other faults must show end to end.
vi.mock("@luce/ggml/checks", async (original) => {
  const right = await original();
  const runChecks = (device, checks, options) =>
    right.runChecks(device, checks, { ...options, filter: planted.checks });
  return { ...right, runChecks };
});

const model = writeSlimMoe();
const qualify = () => qualifyModel(model, { device: "cpu", threads: 1 });
const ROPE_CHECKS = /^attentionPrepare 2\/1×64 .*1@4095/;
const MIXTURE_CHECKS = /^mixtureOfExperts 3 of 10 /;

afterEach(() => {
  vi.restoreAllMocks();
  Object.assign(planted, { kernels: {}, checks: /^$/ });
});

/** Changes each segment that the KV manager places. */
function inSegments(spoil) {
  const place = KvManager.prototype.place;
  vi.spyOn(KvManager.prototype, "place").mockImplementation(function (segments) {
    const placed = place.call(this, segments);
    return placed.map((segment) => ({ ...segment, ...spoil(segment, placed) }));
  });
}

/** Changes the arguments of Luce's kernel, but not those of the operation's unfused form. */
function inKernel(name, spoil) {
  planted.kernels[name] = (right, batch, ...args) =>
    right(batch, ...(batch.unfusedSegments ? args : spoil(batch, ...args)));
}

test("with no fault, it qualifies", async () => {
  planted.checks = new RegExp(`${ROPE_CHECKS.source}|${MIXTURE_CHECKS.source}`);
  const { failures, operations, agreements } = await qualify();
  expect(failures).toEqual([]);
  expect(new Set(operations.map(({ operation }) => operation))).toEqual(
    new Set(["attentionPrepare", "product scale", "mixtureOfExperts"]),
  );
  expect(agreements).toHaveLength(3);
  for (const { worstKl, klBound } of agreements) expect(worstKl).toBeLessThan(klBound / 10);
});

const [EVERY_WAY, WITH_DRAFTS] = [["512", "16", "drafts"], ["drafts"]];

test.each([
  [
    "a new sequence reads the stale state in its slot",
    () => {
      // A slot that nobody has written holds anything, which would make this test vary.
      const written = new Set();
      inSegments(({ writeSlot }) => (written.has(writeSlot) ? { readSlot: writeSlot } : void written.add(writeSlot)));
    },
    ["16", "drafts"],
  ],
  [
    "a decode row's position is off by one",
    () =>
      inSegments(({ inPrompt, position, length }) => {
        const shifted = Int32Array.from({ length: 3 * length }, (_, at) => position + (at % length) + 1);
        return inPrompt ? {} : { ropePositions: shifted };
      }),
    EVERY_WAY,
  ],
  [
    "one of a long sequence's 33 pages is another sequence's",
    () =>
      inSegments(({ id, inPrompt, pages }, all) => {
        const other = all.find((segment) => segment.id !== id && segment.pages.length > 2);
        return !inPrompt && other && pages.length === 33 ? { pages: pages.with(1, other.pages[1]) } : {};
      }),
    EVERY_WAY,
  ],
  [
    "the last accepted draft is not replayed into the state",
    () => inSegments(({ replay }) => replay?.count > 3 && { replay: { ...replay, count: replay.count - 1 } }),
    WITH_DRAFTS,
  ],
  [
    "a short last slice of a long prompt starts from an empty state",
    () =>
      inSegments(({ inPrompt, draws, length, position }) => {
        return inPrompt && draws.length > 0 && length <= 16 && position > 200 ? { readSlot: undefined } : {};
      }),
    ["16"],
  ],
  [
    "a single decode row gets a wrong token",
    () =>
      inSegments(({ id, position, tokens: [token, ...drafts] }) => {
        return id === 20 && position === 2100 && token === ON_DEVICE ? { tokens: [0, ...drafts] } : {};
      }),
    ["512", "16"],
  ],
  [
    "attention's scale is wrong by 2%",
    () => inKernel("pagedAttention", (_, pools, q) => [pools, q.scale(1.02)]),
    EVERY_WAY,
  ],
  [
    "attention of decode rows misses the keys over 2,048 back",
    () => inKernel("pagedAttention", ({ size }, pools, q) => [pools, q, size.prompts ? {} : { window: 2048 }]),
    EVERY_WAY,
  ],
  [
    "DeltaNet's decay is wrong by 2% in decode steps",
    () =>
      inKernel("gatedDelta", ({ size }, pool, inputs) => [
        pool,
        size.prompts ? inputs : { ...inputs, a: inputs.a.scale(1.02) },
      ]),
    EVERY_WAY,
  ],
])("it fails end to end if %s", async (_, plant, ways) => {
  plant();
  const { failures, agreements } = await qualify();
  const failed = agreements
    .filter(({ passed }) => !passed)
    .map(({ drafts, stepSize }) => `${drafts ? "drafts" : stepSize}`);
  expect(failed).toEqual(expect.arrayContaining(ways));
  expect(failures).toContainEqual(expect.stringContaining("further from the reference"));
});

test("it fails if RoPE's base is wrong by 0.1%", async () => {
  planted.checks = ROPE_CHECKS;
  inKernel("attentionPrepare", (_, pools, { rope, ...inputs }) => [
    pools,
    { ...inputs, rope: { ...rope, base: 1.001 * rope.base } },
  ]);
  const { failures } = await qualify();
  expect(failures).toContainEqual(expect.stringMatching(/^attentionPrepare 2\/1×64 .*: error \S+ over/));
});

// On the CPU the reference has these two operations in common with the device, so only their own checks can tell.
test("it fails if each row's last expert is dropped", async () => {
  planted.checks = MIXTURE_CHECKS;
  planted.kernels.mixtureOfExperts = (right, input, mixture, options) =>
    right(input, { ...mixture, picks: mixture.picks - 1 }, options);
  const { failures } = await qualify();
  expect(failures).toContainEqual(expect.stringMatching(/^mixtureOfExperts 3 of 10 .*: error \S+ over 5e-3/));
});

test("it fails if the scale of products of a few rows is wrong by 2%", async () => {
  planted.kernels.project = (right, input, ...args) =>
    right(input, ...args).map((x) => (input.rows > 1 && input.rows <= 8 ? x.scale(1.02) : x));
  const { failures } = await qualify();
  expect(failures).toContainEqual(expect.stringMatching(/^product scale .*F32 with 8 rows, whose scale is 1.0200/));
});
