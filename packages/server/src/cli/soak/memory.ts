// Whether the process or the device keeps more and more memory.
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { Model } from "@luce/qwen";

/** Memory in bytes after `requests` have ended. `host` is the RSS of the whole process, clients included. */
export interface MemorySample {
  readonly requests: number;
  readonly host: number;
  readonly heap: number;
  readonly device: number;
}

/** The bytes by which memory may grow in the second half of a run, when allocators and caches have settled. */
const MAX_GROWTH = { host: 96 * 2 ** 20, heap: 16 * 2 ** 20, device: 64 * 2 ** 20 };

/** It audits the pools too, and rejects if that fails. */
export async function sampleMemory(model: Model, requests: number): Promise<MemorySample> {
  const { deviceBytes: device } = await model.audit();
  setFlagsFromString("--expose-gc");
  runInNewContext("gc()");
  const { rss: host, heapUsed: heap } = process.memoryUsage();
  return { requests, host, heap, device };
}

export function memoryLeaks(memory: readonly MemorySample[]): string[] {
  const [middle, last] = [memory[Math.floor((memory.length - 1) / 2)], memory.at(-1)];
  return (["host", "heap", "device"] as const).flatMap((place) => {
    const growth = last && middle ? last[place] - middle[place] : 0;
    return growth > MAX_GROWTH[place] ? `${place} memory grew by ${Math.round(growth / 2 ** 20)} MiB` : [];
  });
}
