import { expect, test } from "vitest";
import { markdownReport, standardWorkload, svgChart } from "../src/index.ts";

/** Evidence whose runs had these speeds, by side and pair. */
function file(workload, speeds, names = ["old", "new"], changes = {}) {
  const runs = speeds.flatMap((ofSide, side) =>
    ofSide.map((speed, pair) => ({
      ...{ workload, side, pair, warmUp: false, failed: 0, promptTokens: 2000, outputTokens: 1000 },
      ...{ seconds: 1000 / speed, firstTokenMs: { p50: 10 * (side + 1) + pair }, gapMs: { p99: 5 } },
    })),
  );
  const evidence = {
    startedAt: "2026-01-02T03:04:05.000Z",
    incomplete: null,
    machine: { cpu: "A CPU", cores: 2, memoryGiB: 8, gpus: ["A GPU"], system: "Linux" },
    method: { pairs: speeds[0].length, order: "abba", warmUp: "short" },
    sides: speeds.map((_, side) => ({ name: names[side], server: `serve-${side} {port}` })),
    workloads: [standardWorkload(workload)],
    files: [],
    runs: [{ ...runs[0], warmUp: true, seconds: 1e6 }, ...runs],
    agreements: [{ workload, pair: 1, by: "ids", compared: 8, parted: [[4, 16]] }],
    ...changes,
  };
  return { sha256: "ab".repeat(32), evidence };
}

// The intervals of these speeds are in statistics.test.ts.
const FASTER = [
  [169.2, 171.8, 166.4, 170.1],
  [341.5, 339.9, 352.1, 344],
];
const SAME = [
  [21, 20.1, 22.3, 21.7, 20.9, 21.2],
  [21.4, 19.7, 22.9, 20.8, 21.3, 21.1],
];

test("files of one machine share a table of medians, ratios and outputs", () => {
  const outputs = "7 of 8 match (ids); first part at token 17 (pair 2, request 5)";
  const report = markdownReport([file("chat32", FASTER), file("prefill1k", SAME)]);
  expect(report.split("\n").slice(0, 4)).toEqual([
    "| Workload | Figure | old | new | Ratio (95% interval) | TTFT, ms | gap99, ms | Outputs | Pairs | Evidence |",
    `|${" --- |".repeat(10)}`,
    `| chat32 | output tokens/s | 170 | 343 | 2.03× (1.94–2.13) | 11.5 → 21.5 | 5.00 → 5.00 | ${outputs} | 4 | \`abababababab\` |`,
    expect.stringContaining("| prefill1k | prompt tokens/s | 42.2 | 42.4 | 1.00× (0.97–1.03), not established |"),
  ]);
  expect(report).toContain("A GPU; A CPU, 2 cores");
  expect(report).toContain("# old\nserve-0 {port}\n# new\nserve-1 {port}");
});

test("one server has a table of its own, and a short benchmark says so", () => {
  const cut = file("decode", [[5, 6], [7]], undefined, { incomplete: "interrupted" });
  const report = markdownReport([file("decode", [[3, 1, 2]]), cut]);
  expect(report).toContain("| decode | output tokens/s | 2.00 | 11.0 | 5.00 | 3 |");
  expect(report).toMatch(/1\.40× \(one pair\), not established .*\| 1 of 2 \|.*\*\*incomplete:\*\* interrupted/s);
});

test("turns32k is judged by the time to the first token, and a shorter one is a ratio above 1", () => {
  const turns = file("turns32k", [[1], [1000]]);
  expect(markdownReport([turns])).toContain("| turns32k | ms to the first token | 10.0 | 20.0 | 0.50× (one pair)");
  expect(svgChart([turns])).toContain(">20.0 new</text>");
});

test("the report has each server's median time until ready", () => {
  const starts = [7, 16, 9, 15].map((seconds, index) => ({ side: index % 2, pair: index >> 1, seconds }));
  expect(markdownReport([file("decode", FASTER, undefined, { starts })])).toContain(
    "ready after 8.00 s (old) and 15.5 s (new)",
  );
});

test("the chart's bars are in the paired ratio", () => {
  const svg = svgChart([file("chat32", FASTER)]);
  const width = (style) => Number(new RegExp(`width="([\\d.]+)" height="\\d+" class="${style}"`).exec(svg)[1]);
  expect(width("candidate") / width("baseline")).toBeCloseTo(2.033, 2);
  expect(svg).toContain(">2.03× (1.94–2.13)</text>");
});

test("names can't break the table or the chart, and neither can a side with no runs", () => {
  const files = [file("decode", FASTER, ["a|b", "<c&d>"]), file("decode", [[1], []])];
  expect(markdownReport(files)).toContain("| a\\|b | \\<c\\&d\\> |");
  expect(svgChart(files)).toContain("&#60;c&#38;d&#62;");
  expect(markdownReport(files) + svgChart(files)).not.toMatch(/NaN|undefined/);
});
