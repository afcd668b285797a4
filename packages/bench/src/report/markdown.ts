import type { Evidence } from "../evidence/schema.ts";
import type { EvidenceFile } from "../evidence/store.ts";
import { counted, describeChange, figure, figureUnit, headline } from "./format.ts";
import { startSeconds, type WorkloadResult, workloadResults } from "./results.ts";

type Cell = [heading: string, value: string];

const SHORT_HASH = 12;

function plain(text: string): string {
  return text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>|&~$]/g, "\\$&");
}

function codeBlock(text: string): string {
  const longestRun = Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  const fence = "`".repeat(longestRun + 1);
  return `${fence}text\n${text}\n${fence}`;
}

function describeOutputs({ by, compared, matched, firstParting }: WorkloadResult["outputs"]): string {
  if (compared === 0) return "not compared";
  if (!firstParting) return `all ${compared} match (${by})`;
  const { pair, request, token } = firstParting;
  return `${matched} of ${compared} match (${by}); first part at token ${token + 1} (pair ${pair + 1}, request ${request + 1})`;
}

function row(result: WorkloadResult, { evidence, sha256 }: EvidenceFile): Cell[] {
  const { workload, sides, pairs, failedRequests } = result;
  const isComparison = sides.length === 2;
  const both = (key: "firstTokenMs" | "gap99Ms"): string => sides.map((side) => figure(side[key])).join(" → ");
  const planned = evidence.method.pairs;
  const shortfall = pairs < planned ? ` of ${planned}` : "";
  const failures = failedRequests > 0 ? ` (${counted(failedRequests, "request")} failed)` : "";
  const compared = (cell: Cell): Cell[] => (isComparison ? [cell] : []);
  return [
    ["Workload", plain(workload.name)],
    ["Figure", figureUnit(workload)],
    ...sides.map((side, index): Cell => [plain(evidence.sides[index]!.name), headline(workload, side)]),
    ...compared(["Ratio (95% interval)", describeChange(result.change)]),
    ["TTFT, ms", both("firstTokenMs")],
    ["gap99, ms", both("gap99Ms")],
    ...compared(["Outputs", describeOutputs(result.outputs)]),
    [isComparison ? "Pairs" : "Runs", `${pairs}${shortfall}${failures}`],
    ["Evidence", `\`${sha256.slice(0, SHORT_HASH)}\``],
  ];
}

function describeMachine({ gpus, cpu, cores, memoryGiB, system }: Evidence["machine"]): string {
  return plain([...gpus, `${cpu}, ${counted(cores, "core")}`, `${memoryGiB} GiB`, system].join("; "));
}

function table(files: EvidenceFile[]): string {
  const rows = files.flatMap((file) => workloadResults(file.evidence).map((result) => row(result, file)));
  const line = (cells: string[]): string => `| ${cells.join(" | ")} |`;
  const headings = rows[0]!.map(([heading]) => heading);
  const body = rows.map((cells) => line(cells.map(([, value]) => value)));
  return [line(headings), line(headings.map(() => "---")), ...body].join("\n");
}

function describeStarts(evidence: Evidence): string | false {
  const times = evidence.sides.flatMap(({ name }, side) => {
    const seconds = startSeconds(evidence, side);
    return seconds === null ? [] : `${figure(seconds)} s (${plain(name)})`;
  });
  return times.length > 0 && `ready after ${times.join(" and ")}`;
}

function setup({ evidence, sha256 }: EvidenceFile): string {
  const { method, sides, files, note, incomplete, startedAt } = evidence;
  const facts = [
    startedAt.slice(0, 10),
    sides.length === 2 && (method.order === "abba" ? "A-B-B-A" : "interleaved"),
    `warm-up ${method.warmUp}`,
    method.keepUp && "servers kept up",
    describeStarts(evidence),
    ...files
      .filter(({ role }) => role === "model")
      .map((file) => `${plain(file.name)} (${file.sha256 ? `\`${file.sha256.slice(0, SHORT_HASH)}\`` : "not hashed"})`),
    note && plain(note),
    incomplete && `**incomplete:** ${plain(incomplete)}`,
  ];
  const servers = sides.map(({ name, server }) => `# ${name}\n${server}`).join("\n");
  return `Evidence \`${sha256.slice(0, SHORT_HASH)}\`: ${facts.filter(Boolean).join("; ")}.\n\n${codeBlock(servers)}`;
}

/** A table for each machine and pair of names, with a row for each workload, then how each file was made. */
export function markdownReport(files: EvidenceFile[]): string {
  const groups = Map.groupBy(files, ({ evidence }) =>
    JSON.stringify([evidence.machine, evidence.sides.map(({ name }) => name)]),
  );
  const sections = [...groups.values()].flatMap((group) => [
    table(group),
    `Medians of the runs, timed by a client on: ${describeMachine(group[0]!.evidence.machine)}.`,
    ...group.map(setup),
  ]);
  return `${sections.join("\n\n")}\n`;
}
