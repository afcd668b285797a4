import { readdir, readFile, readlink, stat } from "node:fs/promises";
import { join } from "node:path";
import type { FileRecord } from "./schema.ts";

export type UsedFile = [path: string, role: FileRecord["role"]];

const WEIGHTS = /\.(gguf|safetensors)$/i;
/** Flags whose file is a secret or is being written. */
const UNHASHED_FLAG = /^-.*(key|token|log|trace)(-file)?$/;

/** A file, or the weights in a folder. Anything else gives nothing. */
export async function filesAt(path: string): Promise<UsedFile[]> {
  const info = await stat(path).catch(() => undefined);
  if (info?.isFile()) return [[path, WEIGHTS.test(path) ? "model" : "input"]];
  const names = info?.isDirectory() ? await readdir(path).catch(() => []) : [];
  return names.filter((name) => WEIGHTS.test(name)).map((name) => [join(path, name), "model"]);
}

/** The files that a command names: its model, its script, its template. */
export async function namedFiles([program, ...args]: string[]): Promise<UsedFile[]> {
  const words = args.flatMap((word) => (word.startsWith("-") ? word.split(/=(.*)/s, 2) : [word]));
  const paths = words.filter((_, index) => !UNHASHED_FLAG.test(words[index - 1] ?? ""));
  const programFiles = (await filesAt(program!)).map(([path]): UsedFile => [path, "executable"]);
  return [...programFiles, ...(await Promise.all(paths.map(filesAt))).flat()];
}

async function filesOfProcess(pid: string, group: number): Promise<UsedFile[]> {
  const status = await readFile(`/proc/${pid}/stat`, "utf8");
  // After the name, which can hold anything, come the state, the parent and the group.
  if (Number(status.slice(status.lastIndexOf(")") + 2).split(" ")[2]) !== group) return [];
  const files: UsedFile[] = [[await readlink(`/proc/${pid}/exe`), "executable"]];
  const maps = await readFile(`/proc/${pid}/maps`, "utf8");
  for (const [, permissions, path] of maps.matchAll(/^\S+ (\S+) \S+ \S+ \S+ +(\/.*)$/gm)) {
    if (WEIGHTS.test(path!)) files.push([path!, "model"]);
    else if (permissions!.includes("x")) files.push([path!, "library"]);
  }
  return files;
}

/** The code and weights that the processes of a group have mapped. It reads /proc, so it finds none off Linux. */
export async function mappedFiles(group: number): Promise<UsedFile[]> {
  const pids = (await readdir("/proc").catch(() => [])).filter((name) => /^\d+$/.test(name));
  const files: UsedFile[] = [];
  // A process can end while it is being read.
  for (const pid of pids) files.push(...(await filesOfProcess(pid, group).catch(() => [])));
  return files;
}
