// Steps and their packing, in the Trace Event format that Perfetto and chrome://tracing open.
import { once } from "node:events";
import { createWriteStream, type WriteStream } from "node:fs";
import { finished } from "node:stream/promises";
import { isSlice, type Segment } from "../runtime/segment.ts";

/** Milliseconds, as `performance.now()` gives them. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

const PROCESSES = { engine: 1, requests: 2 };
const THREADS = { host: 1, device: 2 };

export class Trace {
  readonly #file: WriteStream;

  private constructor(file: WriteStream) {
    this.#file = file;
    const names = [
      ...Object.entries(PROCESSES).map(([name, pid]) => ({ name: "process_name", pid, args: { name } })),
      ...Object.entries(THREADS).map(([name, tid]) => ({ name: "thread_name", pid: 1, tid, args: { name } })),
    ];
    file.write(`[${names.map((event) => JSON.stringify({ ...event, ph: "M" })).join(",\n")}`);
  }

  static async open(path: string): Promise<Trace> {
    // A later failure to write must not stop the engine; `close` reports it.
    const file = createWriteStream(path).on("error", () => {});
    await once(file, "open");
    return new Trace(file);
  }

  #write(name: string, pid: number, tid: number, { start, end }: Span, args: object): void {
    const ts = Math.round(1000 * start);
    this.#file.write(`,\n${JSON.stringify({ name, ph: "X", pid, tid, ts, dur: Math.round(1000 * end) - ts, args })}`);
  }

  plan(span: Span, preempted: readonly number[], freePages: number): void {
    this.#write("plan", PROCESSES.engine, THREADS.host, span, { preempted, freePages });
  }

  /** The step goes on the device's track, and each of its segments on that request's. */
  step(name: string, span: Span, segments: readonly Segment[]): void {
    const prompts = segments.filter(isSlice).map(({ length }) => length);
    this.#write(name, PROCESSES.engine, THREADS.device, span, { prompts, decodes: segments.length - prompts.length });
    for (const segment of segments) {
      const { id, position: from, length: rows } = segment;
      this.#write(isSlice(segment) ? "prefill" : "decode", PROCESSES.requests, id, span, { from, rows });
    }
  }

  close(): Promise<void> {
    return finished(this.#file.end("]\n"));
  }
}
