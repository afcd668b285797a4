import type { Progress, PullOptions } from "@luce/qwen";
import { LiveLines } from "./live-lines.ts";

const VERBS: Record<Progress["stage"], string> = { download: "Downloading", quantize: "Quantizing", load: "Loading" };
const BAR_CELLS = 24;

type Listeners = Required<Pick<PullOptions, "onProgress" | "onNotice">>;

/** Shows the work's notices and progress on stderr: a bar on a terminal, and otherwise a line at each quarter. */
export async function withProgress<T>(work: (listeners: Listeners) => Promise<T>): Promise<T> {
  const live = new LiveLines();
  const logged = new Map<string, number>();
  const onNotice = (message: string): void => {
    live.clear();
    console.error(`note: ${message}`);
  };
  const onProgress = ({ stage, name, doneBytes, totalBytes }: Progress): void => {
    const task = `${VERBS[stage]} ${name}`;
    const share = totalBytes > 0 ? Math.min(1, doneBytes / totalBytes) : 0;
    const amount = `${Math.floor(share * 100)}% of ${size(totalBytes)}`;
    const bar = "█".repeat(Math.floor(share * BAR_CELLS)).padEnd(BAR_CELLS, "░");
    live.show(() => [`${bar} ${amount}  ${task}`]);
    const quarter = Math.floor(share * 4);
    if (!process.stderr.isTTY && logged.get(task) !== quarter) console.error(`${task}: ${amount}`);
    logged.set(task, quarter);
  };
  try {
    return await work({ onProgress, onNotice });
  } finally {
    live.clear();
  }
}

export function size(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${Math.round(bytes / 1e6)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}
