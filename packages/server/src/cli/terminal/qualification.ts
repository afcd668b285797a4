// A qualification on the terminal: its progress, and its result as lines.
import {
  type Agreement,
  type CheckResult,
  type Qualification,
  type QualifyOptions,
  qualifyModel,
} from "@luce/qwen/evidence";
import manifest from "../../../package.json" with { type: "json" };
import { LiveLines } from "./live-lines.ts";
import { placementLines } from "./placement.ts";
import { withProgress } from "./progress.ts";

export function qualifyWithProgress(source: string, options: QualifyOptions): Promise<Qualification> {
  const live = new LiveLines();
  let current = "";
  const onStage = (stage: string, done: number, total: number): void => {
    live.show(() => [`${stage}: ${done} of ${total}`]);
    if (!process.stderr.isTTY && stage !== current) console.error(`${stage}…`);
    current = stage;
  };
  return withProgress((listeners) => qualifyModel(source, { ...options, ...listeners, onStage })).finally(() =>
    live.clear(),
  );
}

function table(rows: readonly (readonly string[])[]): string[] {
  const widths = rows[0]!.map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  return rows
    .map((row) => row.map((cell, column) => cell.padEnd(widths[column]!)).join("  "))
    .map((line) => line.trimEnd());
}

function operationTable(results: readonly CheckResult[]): string[] {
  const groups = Map.groupBy(results, ({ operation, route }) => `${operation} ${route}`).values();
  const rows = Array.from(groups, (group) => {
    const closest = group.reduce((a, b) => (b.error / b.bound > a.error / a.bound ? b : a));
    const passed = `${group.filter(({ passed }) => passed).length} of ${group.length}`;
    return [closest.operation, closest.route, passed, closest.error.toExponential(1), closest.bound.toExponential(0)];
  });
  return table([["Operation", "Route", "Passed", "Worst NMSE", "Bound"], ...rows]);
}

function agreementTable(agreements: readonly Agreement[]): string[] {
  const row = (title: string, cell: (agreement: Agreement) => string): string[] => [title, ...agreements.map(cell)];
  const divergence = ({ firstDivergences: [first] }: Agreement): string =>
    first ? `request ${first.request}, token ${first.position}, margin ${first.margin.toFixed(4)}` : "none";
  return table([
    row("End to end", ({ stepSize, drafts }) => (drafts ? "With drafts" : `Steps of ${stepSize}`)),
    row("Exact requests", ({ exactRequests, requests }) => `${exactRequests} of ${requests}`),
    row("Exact tokens", ({ exactTokens, tokens }) => `${exactTokens} of ${tokens}`),
    row("First divergence", divergence),
    row("Largest margin", ({ margin, marginBound }) => `${margin.toFixed(4)} (bound ${marginBound})`),
    row("Deviation", ({ deviation, deviationBound }) => `${deviation.toFixed(4)} (bound ${deviationBound})`),
    row(`KL, ${agreements[0]!.wholeVocabulary ? "all tokens" : "likeliest tokens"}`, ({ kl }) => kl.toExponential(2)),
    row(
      "KL, worst request",
      ({ worstKl, klBound }) =>
        `${worstKl.toExponential(2)} (${klBound ? `bound ${klBound.toExponential()}` : "no bound"})`,
    ),
  ]);
}

export function qualificationLines(result: Qualification): string[] {
  const { model, device, stages = [], reference, operations, agreements, repeatable, failures } = result;
  return [
    ...table([
      ["Luce", `${manifest.version}, Node ${process.version}, ${process.platform} ${process.arch}`],
      ["Model", model],
      ["Device", device],
      ...placementLines(stages).map((line) => ["Stage", line]),
      ["Reference", reference],
    ]),
    "",
    ...operationTable(operations),
    "",
    ...(agreements.length > 0
      ? [...agreementTable(agreements), `Repeats exactly: ${repeatable ? "yes" : "no"}`, ""]
      : []),
    ...failures.map((failure) => `FAILED ${failure}`),
    failures.length > 0 ? "Not qualified." : "Qualified.",
  ];
}
