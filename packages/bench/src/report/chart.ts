import type { EvidenceFile } from "../evidence/store.ts";
import { describeChange, figureUnit, headline } from "./format.ts";
import { type WorkloadResult, workloadResults } from "./results.ts";

const WIDTH = 860;
const MARGIN = 16;
const BARS_LEFT = 210;
const BARS_WIDTH = 260;
const BAR_HEIGHT = 16;
const ROW_HEIGHT = 54;
const HEADER_HEIGHT = 44;
const NAME_CHARACTERS = 26;

/** The chart brings its own background, so it is legible on any page, whichever scheme the viewer picks. */
const STYLE = `
text{font:13px system-ui,sans-serif;fill:#1f2328}.page{fill:#fff;stroke:#d1d9e0}.quiet{fill:#59636e}
.strong{font-weight:600}.baseline{fill:#8c959f}.candidate{fill:#0969da}.interval{stroke:#1f2328;fill:none}
@media(prefers-color-scheme:dark){text{fill:#f0f6fc}.page{fill:#0d1117;stroke:#3d444d}.quiet{fill:#9198a1}
.baseline{fill:#6e7681}.candidate{fill:#4493f8}.interval{stroke:#f0f6fc}}`;

function escaped(content: string): string {
  // XML has no way to write control characters or unpaired surrogates.
  return content.replace(/[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu, " ").replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

function shortened(name: string): string {
  const characters = [...name];
  return characters.length > NAME_CHARACTERS ? `${characters.slice(0, NAME_CHARACTERS - 1).join("")}…` : name;
}

function text(x: number, y: number, content: string, style = "", anchor = "start"): string {
  return `<text x="${x.toFixed(1)}" y="${y}" class="${style}" text-anchor="${anchor}">${escaped(content)}</text>`;
}

interface Row extends WorkloadResult {
  names: string[];
}

/** Bar lengths, with the baseline's as 1. The candidate's is the paired ratio, to which the interval belongs. */
function lengths({ sides, change }: Row): number[] {
  return sides[0]!.tokensPerSecond === null ? [] : change ? [1, change.ratio] : [1];
}

function drawRow(row: Row, top: number, longest: number): string[] {
  const x = (length: number): number => BARS_LEFT + (BARS_WIDTH * Math.min(length, longest)) / longest;
  const { change, sides, names, workload } = row;
  const bars = lengths(row).flatMap((length, side) => {
    const y = top + side * (BAR_HEIGHT + 3);
    const style = side === sides.length - 1 ? "candidate" : "baseline";
    const interval = side === 1 ? change?.interval?.map(x) : undefined;
    const label = `${headline(workload, sides[side]!)} ${shortened(names[side]!)}`;
    return [
      `<rect x="${BARS_LEFT}" y="${y}" width="${(x(length) - BARS_LEFT).toFixed(1)}" height="${BAR_HEIGHT}" class="${style}"/>`,
      ...(interval
        ? [`<path d="M${interval[0]!.toFixed(1)} ${y + 4}v8m0 -4H${interval[1]!.toFixed(1)}m0 -4v8" class="interval"/>`]
        : []),
      text((interval?.[1] ?? x(length)) + 6, y + 13, label),
    ];
  });
  const [ratio = "", verdict = ""] = change ? describeChange(change).split(", ") : [];
  return [
    text(MARGIN, top + 13, shortened(workload.name), "strong"),
    text(MARGIN, top + 31, figureUnit(workload), "quiet"),
    ...(bars.length > 0 ? bars : [text(BARS_LEFT, top + 13, "no run without failures", "quiet")]),
    text(WIDTH - MARGIN, top + 13, ratio, change?.established ? "strong" : "quiet", "end"),
    text(WIDTH - MARGIN, top + 31, verdict, "quiet", "end"),
  ];
}

/** A bar for each side of each workload, relative to the baseline, with the 95% interval as a whisker. */
export function svgChart(files: EvidenceFile[]): string {
  const rows = files.flatMap(({ evidence }) =>
    workloadResults(evidence).map((result): Row => ({ ...result, names: evidence.sides.map(({ name }) => name) })),
  );
  // The wide interval of very few pairs is cut off rather than left to squash the bars.
  const longest = 1.15 * Math.max(1, ...rows.flatMap(lengths));
  const height = HEADER_HEIGHT + rows.length * ROW_HEIGHT;
  const isComparison = rows.some(({ sides }) => sides.length === 2);
  const measure = rows.some(({ workload }) => workload.byFirstToken) ? "Speed" : "Throughput";
  const title = isComparison ? `${measure} relative to the baseline, with 95% intervals` : measure;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    `<title>${title}</title><style>${STYLE}</style>`,
    `<rect x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="6" class="page"/>`,
    text(MARGIN, 26, title, "strong"),
    ...rows.flatMap((row, index) => drawRow(row, HEADER_HEIGHT + index * ROW_HEIGHT, longest)),
    "</svg>\n",
  ].join("\n");
}
