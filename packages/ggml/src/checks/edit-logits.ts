import { Graph } from "../graph.ts";
import { LogitEditor, LogitEdits, type RowEdits } from "../ops/edit-logits.ts";
import { hasKernels } from "../ops/support.ts";
import { compareRows, worst } from "./compare.ts";
import type { Random } from "./random.ts";
import type { Check, Outcome, Rig } from "./run.ts";

const rows = 12;
/** Logits are clamped to this, so that masked ones compare equal whether they are −∞ or only very low. */
const banned = -50;

/** Random edits for a row, and its logits after them, straight from the definition. */
function randomRow(
  logits: Float32Array,
  row: number,
  random: Random,
): { given: RowEdits; last: number; wanted: number[] } {
  const { length } = logits;
  const tokens = (count: number): number[] => Array.from({ length: count }, () => random.below(length));
  const penalties = { repetition: row % 2 ? 1.3 : 1, presence: 1.5, frequency: row % 3 ? 0.25 : -0.5 };
  const [prompt, answer] = [tokens(length >> 4), tokens(row === 1 ? 0 : Math.min(length, 3000))];
  const bias = new Map(tokens(5).map((token, index) => [token, index ? index - 2.5 : Number.NEGATIVE_INFINITY]));
  const last = [answer[0], prompt[0], tokens(1)[0], [...bias.keys()][1]][row % 4]!;
  const countsLast = row < 8;
  const allowed = row % 3 === 2 ? new Int32Array(Math.ceil(length / 32)).map(() => random.below(2 ** 32)) : undefined;
  const edits = row < rows - 2 ? new LogitEdits(penalties, bias, prompt) : undefined;
  for (const token of answer) edits?.count(token);

  const counts = Map.groupBy(countsLast ? [...answer, last] : answer, (token) => token);
  const inPrompt = new Set(prompt);
  const wanted = Array.from(logits, (logit, token) => {
    if (allowed && !(allowed[Math.floor(token / 32)]! & (1 << (token % 32)))) return banned;
    if (!edits) return logit;
    const count = counts.get(token)?.length ?? 0;
    const scaled = count || inPrompt.has(token) ? logit * penalties.repetition ** -Math.sign(logit) : logit;
    return Math.max(
      banned,
      scaled + (bias.get(token) ?? 0) - count * penalties.frequency - (count && penalties.presence),
    );
  });
  return { given: { edits, countsLast, allowed }, last, wanted };
}

async function compareEditor({ device, random }: Rig, vocabulary: number): Promise<Outcome> {
  const logits = random.floats(vocabulary * rows, -4, 4);
  const cases = Array.from({ length: rows }, (_, row) =>
    randomRow(logits.subarray(row * vocabulary, (row + 1) * vocabulary), row, random),
  );
  const edits = cases.map(({ given }) => given);
  const wanted = Float32Array.from(cases.flatMap(({ wanted }) => wanted));
  const fused = hasKernels(device, {});
  const differences = (fused ? [undefined, edits] : [edits]).map(async (unfusedFor) => {
    const graph = new Graph(device);
    const lastTokens = graph.constant(Float32Array.from(cases.map(({ last }) => last)), [1, rows]);
    const editor = new LogitEditor(graph.constant(logits, [vocabulary, rows]), lastTokens, { unfusedFor });
    await using program = graph.compile([editor.logits]);
    const got = new Float32Array((await program.run(editor.feed(edits)))[0]!).map((logit) => Math.max(logit, banned));
    return compareRows(unfusedFor ? "unfused, row" : "row", got, wanted, vocabulary);
  });
  return { ...worst(await Promise.all(differences)), route: fused ? "Luce" : "ggml", bound: 1e-12 };
}

export function editLogitsCheck(vocabulary: number): Check {
  return { operation: "editLogits", shape: `${vocabulary} tokens`, run: (rig) => compareEditor(rig, vocabulary) };
}
