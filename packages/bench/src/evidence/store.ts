import { createHash } from "node:crypto";
import { readFile, stat, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { BenchError } from "../errors.ts";
import { type Evidence, evidenceSchema, FORMAT, READABLE_VERSIONS, VERSION } from "./schema.ts";

const MAX_FILE_BYTES = 256 * 2 ** 20;

export interface EvidenceFile {
  path: string;
  sha256: string;
  evidence: Evidence;
}

const digest = (data: string | Buffer): string => createHash("sha256").update(data).digest("hex");

/** JSON with one record a line: small, and still readable in a diff. */
function serialise(evidence: Evidence): string {
  const fields = Object.entries(evidence).flatMap(([key, value]) => {
    if (value === undefined) return [];
    const records = Array.isArray(value) ? value.map((record) => `\n${JSON.stringify(record)}`) : undefined;
    return `"${key}":${records ? `[${records}\n]` : JSON.stringify(value)}`;
  });
  return `{\n${fields.join(",\n")}\n}\n`;
}

export async function writeEvidence(directory: string, contents: Evidence): Promise<EvidenceFile> {
  // Parsing drops whatever the format doesn't name, such as the user's prompts.
  const evidence = evidenceSchema.parse(contents);
  const text = serialise(evidence);
  const sha256 = digest(text);
  const path = join(directory, `${sha256}.json`);
  await writeFile(path, text);
  return { path, sha256, evidence };
}

/** Describes how the runs differ from those that the method plans, if they do. */
function inconsistency({ runs, sides, workloads, method, incomplete }: Evidence): string | undefined {
  const timed = runs.filter((run) => !run.warmUp);
  const names = new Set(workloads.map(({ name }) => name));
  if (timed.some((run) => !names.has(run.workload) || run.side >= sides.length || run.pair >= method.pairs)) {
    return "has a run that its method does not plan";
  }
  if (new Set(timed.map((run) => `${run.pair} ${run.side} ${run.workload}`)).size < timed.length) {
    return "has a run twice";
  }
  const planned = method.pairs * sides.length * names.size;
  return incomplete === null && timed.length < planned ? `has ${timed.length} of its ${planned} runs` : undefined;
}

function parseJson(bytes: Buffer): { format?: unknown; version?: unknown } | null {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return null;
  }
}

/** Reads an evidence file, and throws unless its name holds its hash, its format is valid and no run is missing. */
export async function readEvidence(path: string): Promise<EvidenceFile> {
  const info = await stat(path);
  const bytes = info.isFile() && info.size <= MAX_FILE_BYTES ? await readFile(path) : Buffer.alloc(0);
  const contents = parseJson(bytes);
  if (contents?.format !== FORMAT) throw new BenchError(`${path} is not an evidence file, or is cut short`);
  if (!READABLE_VERSIONS.some((version) => version === contents.version)) {
    throw new BenchError(
      `${path} has format version ${contents.version}, and this reads up to ${VERSION}; upgrade Luce`,
    );
  }
  const sha256 = digest(bytes);
  if (!basename(path).includes(sha256)) {
    const cause = bytes.includes("\r\n") ? "its line ends were changed to CRLF" : "it was edited or renamed";
    throw new BenchError(`${path} is not named by its SHA-256, ${sha256}: ${cause}; restore the original`);
  }
  const { data: evidence, error } = evidenceSchema.safeParse(contents);
  if (error)
    throw new BenchError(`${path} is malformed at ${error.issues[0]!.path.join(".")}: ${error.issues[0]!.message}`);
  const problem = inconsistency(evidence);
  if (problem) throw new BenchError(`${path} ${problem}`);
  return { path, sha256, evidence };
}
