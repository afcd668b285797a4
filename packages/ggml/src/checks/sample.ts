import { Graph } from "../graph.ts";
import { type Choice, Sampler, type SampleSettings } from "../ops/sample.ts";
import { hasKernels } from "../ops/support.ts";
import { compareRows, type Difference, worst } from "./compare.ts";
import type { Random } from "./random.ts";
import type { Check, Outcome, Rig } from "./run.ts";

export interface SampleCase {
  readonly vocabulary: number;
  /** How many times each kind of settings is drawn with. */
  readonly draws: number;
  /** "ties" rounds logits to whole numbers. "NaN" puts NaN or +∞ in every third row. "masked" sets most to −∞. */
  readonly logits?: "ties" | "NaN" | "masked";
  /** The program has more rows than are used. */
  readonly spare?: boolean;
  readonly replayed?: boolean;
}

const neutral = { temperature: 1, topK: 0, topP: 1, minP: 0, uniform: 0, alternatives: 0 };
const kinds: readonly SampleSettings[] = [
  { temperature: 0 },
  { temperature: 0, alternatives: 20 },
  { alternatives: 1 },
  { temperature: 0.7, topK: 3 },
  { topK: 1 },
  { token: 1, alternatives: 2 },
  { topK: 200 },
  { topP: 0.5 },
  { topP: 0.9 },
  { topP: 0 },
  { minP: 0.3 },
  { temperature: 0.6, topK: 20, topP: 0.8, minP: 0.05, alternatives: 5 },
].map((settings) => ({ ...neutral, ...settings }));

/** A few dozen likely tokens, over a tail that holds about a quarter of the probability. */
function randomLogits({ vocabulary, logits }: SampleCase, row: number, random: Random): Float32Array {
  const tail = 5 - Math.log(vocabulary);
  const values = random.floats(vocabulary, tail - 3, tail + 1);
  if (logits === "masked") values.fill(Number.NEGATIVE_INFINITY, 0, vocabulary - 3);
  for (const likely of random.floats(40, 0.5, 3.5)) values[random.below(vocabulary)] = likely;
  if (logits === "NaN" && row % 3 === 1) values[random.below(vocabulary)] = row % 2 ? Number.NaN : Infinity;
  return logits === "ties" ? values.map(Math.round) : values;
}

/** The weight of each token under the settings, straight from their definition. */
function keptWeights(logits: Float32Array, sorted: Float32Array, settings: SampleSettings): Float64Array {
  const { temperature, topK, topP, minP } = settings;
  const weigh = (logit: number): number => Math.exp((logit - sorted[0]!) / temperature);
  let least = sorted[Math.min(topK || sorted.length, sorted.length) - 1]!;
  if (topP < 1) {
    let missing = topP * sorted.reduce((sum, logit) => (logit >= least ? sum + weigh(logit) : sum), 0);
    least = sorted.find((logit) => {
      missing -= weigh(logit);
      return missing <= 0;
    })!;
  }
  return Float64Array.from(logits, (logit) => (logit >= least && weigh(logit) >= minP ? weigh(logit) : 0));
}

/** The right answer for a row, with a draw in the middle of a likely token's share, where rounding can't move it. */
function referenceRow(logits: Float32Array, kind: SampleSettings, random: Random): [SampleSettings, Choice[]] {
  if (logits.some((logit) => !(logit < Infinity)))
    return [kind, new Array(1 + kind.alternatives).fill({ token: 0, logprob: NaN })];
  const sorted = logits.toSorted().reverse();
  const logTotal = Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit), 0));
  const likeliest: number[] = [];
  for (const logit of sorted.subarray(0, 20)) {
    const previous = likeliest.at(-1) ?? -1;
    likeliest.push(logits.indexOf(logit, logits[previous] === logit ? previous + 1 : 0));
  }
  let [token, uniform] = [likeliest[0]!, random.next()];
  if (kind.token !== undefined) {
    // The last token is never masked, so its log-probability is finite.
    token = logits.length - kind.token;
  } else if (kind.temperature > 0) {
    const weights = keptWeights(logits, sorted, kind);
    const sum = (end: number): number => weights.subarray(0, end).reduce((a, b) => a + b, 0);
    const kept = likeliest.filter((candidate) => weights[candidate]! > 0);
    token = kept[random.below(kept.length)]!;
    uniform = (sum(token) + weights[token]! / 2) / sum(weights.length);
  }
  const tokens = [token, ...likeliest.slice(0, kind.alternatives)];
  return [
    { ...kind, uniform, token: kind.token && token },
    tokens.map((token) => ({ token, logprob: logits[token]! - logTotal })),
  ];
}

function compareChoices(label: string, got: Choice[], wanted: Choice[]): Difference {
  const [tokens, right] = [got, wanted].map((choices) => choices.map(({ token }) => token).join(" "));
  if (tokens !== right) return { error: 1, detail: `${label}: tokens ${tokens} in place of ${right}` };
  const [values, expected] = [got, wanted].map((choices) => Float32Array.from(choices, ({ logprob }) => logprob));
  return compareRows(`${label}, log-probabilities`, values!, expected!, wanted.length);
}

async function compareSampler({ device, random }: Rig, test: SampleCase): Promise<Outcome> {
  const { vocabulary, replayed } = test;
  const fused = hasKernels(device, {});
  const limit = kinds.length + (test.spare && fused ? 3 : 0);
  await using programs = new AsyncDisposableStack();
  const compile = (unfusedFor?: SampleSettings[]) => {
    const graph = new Graph(device);
    const [input, extent] = [graph.input("F32", [vocabulary, limit]), graph.extent(limit)];
    const sampler = new Sampler(input, { extent, unfusedFor });
    return { input, extent, sampler, program: programs.use(graph.compile([sampler.result], { replayed })) };
  };
  const shared = fused ? compile() : undefined;

  const differences: Difference[] = [];
  for (let draw = 0; draw < test.draws; draw++) {
    const all = new Float32Array(vocabulary * limit).fill(Number.NaN);
    const rows = random.order(kinds.length).map((kind, row) => {
      const logits = randomLogits(test, row, random);
      all.set(logits, row * vocabulary);
      return referenceRow(logits, kinds[kind]!, random);
    });
    const settings = rows.map(([given]) => given);
    const { input, extent, sampler, program } = shared ?? compile(settings);
    const [result] = await program.run(input.feed(all), extent.feed(rows.length), sampler.feed(settings));
    for (const [row, [given, wanted]] of rows.entries()) {
      const got = Sampler.read(result!, row, given.alternatives);
      differences.push(compareChoices(`row ${row} with ${JSON.stringify(given)}`, got, wanted));
    }
  }
  return { ...worst(differences), route: fused ? "Luce" : "ggml", bound: 1e-8 };
}

export function sampleCheck(test: SampleCase): Check {
  const notes = [`${test.vocabulary} tokens`, test.logits, test.spare && "spare rows", test.replayed && "replayed"];
  return { operation: "sample", shape: notes.filter(Boolean).join(", "), run: (rig) => compareSampler(rig, test) };
}
