// A mixture of experts. `native/ops/experts.h` describes the GPU's nodes.
import { ensure, ensureInteger } from "../errors.ts";
import { Tensor } from "../tensor.ts";
import { expertTileRows } from "../tuning/table.ts";
import { byteSize } from "../types.ts";
import { type Activation, halveSwiglu, roundRows } from "./activation.ts";
import { bitsOf, type FeedForwardWeights, feedForward, isPackedTensor, type ProjectOptions } from "./project.ts";
import {
  expertFormOf,
  hasExpertKernels,
  type InputForm,
  inputForms,
  maxExperts,
  specOf,
  takesLoneRowExperts,
} from "./route.ts";
import { aligned } from "./support.ts";

/** Where the experts that a device lacks are. `ExpertCache.use` makes it. */
export interface MissingExperts {
  /** @internal All experts, in the host's memory. */
  readonly all: FeedForwardWeights;
  /** @internal I32 [experts + 1]: each one's place on the device, or −1, and then the share of the others to fetch. */
  readonly places: Tensor;
  /** @internal I32 [experts + 1] */
  readonly uses: Tensor;
  /** @internal */
  readonly mailbox: Tensor;
}

/** Stacks of matrices: `gate` and `up` are [width, hidden, experts], and `down` is [hidden, width, experts]. */
export interface Experts extends FeedForwardWeights {
  /** With it, the stacks hold only some of the experts. */
  readonly missing?: MissingExperts;
}

export interface Mixture {
  /** F32 [width, experts] */
  readonly router: Tensor;
  /** How many experts each row picks. */
  readonly picks: number;
  readonly experts: Experts;
  /** An expert for every row, weighted by σ(`weight` · input). `weight` is F32 [width]. */
  readonly shared?: FeedForwardWeights & { readonly weight: Tensor };
}

/** How many jobs have their experts widened at a time, for a stack that is not packed. */
const widenedJobs = 32;
export const matrices = ["gate", "up", "down"] as const;

function allPacked(weights: FeedForwardWeights): boolean {
  return matrices.every((name) => isPackedTensor(weights[name]));
}

function withSharedExpert(input: Activation, { shared }: Mixture, options: ProjectOptions): Tensor | undefined {
  const { residual, extent, precise } = options;
  if (!shared) return residual;
  const weighted = feedForward(input, shared, { extent, precise }).mul(shared.weight.mulMat(input.compute()).sigmoid());
  return residual ? weighted.add(residual) : weighted;
}

function unfusedMixture(input: Activation, mixture: Mixture, options: ProjectOptions): Tensor {
  const { router, picks, experts } = mixture;
  const { width, rows } = input;
  const x = input.compute();
  const logits = router.mulMat(x);
  const chosen = new Tensor(x.graph, "I32", logits.shape, { op: "rank", sources: [logits] }).slice(0, 0, picks).dense();
  const weights = logits.reshape(1, router.shape[1], rows).derive("getRows", [1, picks, rows], [chosen]);
  const product = (stack: Tensor, by: Tensor): Tensor =>
    stack.derive("mulMatId", [stack.shape[1], picks, rows], [by, chosen]);
  const [gate, up] = [experts.gate, experts.up].map((stack) => product(stack, x.reshape(width, 1, rows)));
  const results = product(experts.down, gate!.derive("swiglu", gate!.shape, [up!]))
    .mul(weights.reshape(picks, rows).softmax().reshape(1, picks, rows))
    .reshape(width * picks, rows);
  const terms = Array.from({ length: picks }, (_, pick) => results.slice(0, pick * width, width));
  const base = withSharedExpert(input, mixture, options);
  return [...(base ? [base] : []), ...terms].reduce((sum, term) => sum.add(term)).dense();
}

function routingWords(rows: number, entriesPerRow: number, experts: number): number {
  return 4 + maxExperts + rows * (7 * entriesPerRow + experts + 1);
}

/** Each job has its expert as it is gathered, and in F16. */
function wideningBytes({ type, shape: [columns, rows] }: Tensor, jobs: number): number {
  return jobs * (byteSize(type, [columns, rows]) + byteSize("F16", [columns, rows]));
}

type MatrixName = (typeof matrices)[number];

/** The forms of a product by these matrices, for the routed experts and for the shared one, if both are tiled. */
function formsOf(
  experts: Experts,
  shared: FeedForwardWeights | undefined,
  names: readonly MatrixName[],
  rows: number,
): [InputForm, InputForm] | undefined {
  const [routed, ofShared] = [experts, shared ?? experts].map((weights) =>
    expertFormOf(
      experts.gate.graph.device,
      names.map((name) => specOf(weights[name])),
      rows,
    ),
  );
  return routed && ofShared && [routed, ofShared];
}

function groupedMixture(input: Activation, mixture: Mixture, options: ProjectOptions): Tensor {
  const { router, picks, experts } = mixture;
  const { graph } = router;
  const { width, rows } = input;
  const { missing } = experts;
  const hidden = experts.gate.shape[1];
  const sharedIsGrouped = mixture.shared && allPacked(mixture.shared) && mixture.shared.gate.shape[1] === hidden;
  const shared = sharedIsGrouped ? mixture.shared : undefined;
  const residual = sharedIsGrouped ? options.residual : withSharedExpert(input, mixture, options);
  const entries = rows * (picks + Number(Boolean(shared)));
  const extent = options.extent ?? graph.extent(rows);
  const index = graph.extentIndex(extent, rows);
  const node = (op: string, type: string, shape: number[], sources: (Tensor | undefined)[], ...params: number[]) =>
    new Tensor(graph, type, shape, { op, sources, params: [index, ...params], effect: op === "askHost" });
  // The CPU computes a share of the missing experts only in small steps. In large ones, fetching them is faster.
  // It rounds differently, so an exact device always fetches.
  const onHost = missing && !graph.device.exact && rows <= missing.mailbox.shape[1] ? missing : undefined;
  const [firstForms, secondForms] = [matrices.slice(0, 2), matrices.slice(2)].map((names) =>
    options.precise ? undefined : formsOf(experts, shared, names, rows),
  );
  const tiled = firstForms && secondForms;

  const halves = input.halve(index);
  const routing = node(
    "route",
    "I32",
    [routingWords(rows, entries / rows, router.shape[1])],
    [halves, router, shared?.weight, graph.countOf(extent), missing?.places, missing?.uses],
    picks,
    Number(Boolean(onHost)),
    missing ? 0 : expertTileRows(graph.device.kernels!.capability, experts.gate),
    Number(Boolean(tiled)),
  );
  if (onHost) node("askHost", "F32", [1], [routing, halves, onHost.mailbox]);
  const base = residual && aligned(residual.dense());
  const allStacks = [experts, ...(shared ? [shared] : [])].flatMap((weights) => matrices.map((name) => weights[name]));
  if (!missing && takesLoneRowExperts(graph.device, allStacks.map(specOf), rows, entries)) {
    const firsts = [experts.gate, experts.up, shared?.gate, shared?.up];
    const values = node("loneRowHidden", "F32", [hidden, entries], [routing, halves, ...firsts]);
    return node("loneRowResults", "F32", [width, 1], [routing, values, base, experts.down, shared?.down]);
  }
  const stores = (name: MatrixName): (Tensor | undefined)[] => {
    const { type, shape } = experts[name];
    const room = Math.max(1, router.shape[1] - shape[2]);
    const all = missing?.all[name];
    const fetches = all && isPackedTensor(experts[name]);
    const fetched = fetches ? node("fetchExperts", type, [shape[0], shape[1], room], [routing, all]) : all;
    return [experts[name], shared?.[name], fetched];
  };
  const product = (x: Tensor, ...names: MatrixName[]): Tensor => {
    const stacks = names.map((name) => experts[name]);
    const isPlain = (stack: Tensor): boolean => !isPackedTensor(stack);
    const jobs = Math.min(entries, widenedJobs);
    const bytes = stacks.filter(isPlain).reduce((sum, stack) => sum + wideningBytes(stack, jobs), 0);
    const sources = [routing, x, bytes ? graph.scratch(bytes) : undefined, ...names.flatMap(stores)];
    const shape = [stacks.length * stacks[0]!.shape[1], entries];
    return node("expertProduct", "F16", shape, sources, bitsOf(stacks, isPlain), jobs);
  };
  const tiledProduct = (x: Tensor, [form, sharedForm]: [InputForm, InputForm], ...names: MatrixName[]): Tensor => {
    const height = experts[names[0]!].shape[1];
    const fetchedFactors = missing && graph.scratch(2 * names.length * height * router.shape[1]);
    const rounded = roundRows(x, index, form, { entries: { routing, count: entries, sharedForm } });
    const sources = [routing, rounded, fetchedFactors, ...names.flatMap(stores)];
    return node(
      "tiledExpertProduct",
      "BF16",
      [height, entries],
      sources,
      ...[form, sharedForm].map((each) => inputForms.indexOf(each)),
    );
  };
  const gated = tiled ? undefined : halveSwiglu(product(halves, "gate", "up"), halves, index);
  const results = tiled
    ? tiledProduct(tiledProduct(halves, firstForms, "gate", "up"), secondForms, "down")
    : product(gated!, "down");
  const host = onHost ? [onHost.mailbox, ...matrices.map((name) => onHost.all[name])] : [];
  return node("combineExperts", "F32", [width, rows], [routing, results, gated, base, ...host]);
}

/**
 * Each row picks the experts with the largest router logits, and adds up their feed-forward results, weighted by the
 * softmax of those logits. Where `hasExpertKernels` holds, all of it stays on the device and can be replayed.
 */
export function mixtureOfExperts(input: Activation, mixture: Mixture, options: ProjectOptions = {}): Tensor {
  const { router, picks, experts, shared } = mixture;
  const { width, rows } = input;
  const count = router.expect("the router", "F32", [width, router.shape[1]]).shape[1];
  const [, hidden, held] = experts.gate.shape;
  ensureInteger("the picks of a row", picks, 1, count);
  ensure(experts.missing || held === count, () => `the router is for ${count} experts, but there are ${held}`);
  const expectShapes = (weights: FeedForwardWeights, units: number, planes: number): void => {
    for (const name of matrices) {
      const shape = name === "down" ? [units, width] : [width, units];
      weights[name].expect(`the experts' ${name}`, weights[name].type, [...shape, planes]);
    }
  };
  expectShapes(experts, hidden, held);
  if (shared) expectShapes(shared, shared.gate.shape[1], 1);
  shared?.weight.expect("the shared expert's weight", "F32", [width]);
  options.residual?.expect("the residual", "F32", [width, rows]);
  const stacks = matrices.map((name) => experts[name]);
  const grouped =
    stacks.every((stack) => specOf(stack).productOnly) &&
    count <= maxExperts &&
    router.isDense &&
    hasExpertKernels(router.graph.device, stacks, picks);
  if (grouped) return groupedMixture(input, mixture, options);
  ensure(
    !experts.missing && !stacks.some(isPackedTensor),
    () => "Luce's kernels don't take these experts, so they can't be productOnly",
  );
  return unfusedMixture(input, mixture, options);
}
