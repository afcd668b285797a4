import { setMaxListeners } from "node:events";
import { access, constants, mkdir, rm } from "node:fs/promises";
import { BenchError } from "./errors.ts";
import { FileHasher } from "./evidence/hasher.ts";
import { describeMachine } from "./evidence/machine.ts";
import { redactor } from "./evidence/redact.ts";
import { type Evidence, FORMAT, type Method, type Run, VERSION } from "./evidence/schema.ts";
import { type EvidenceFile, writeEvidence } from "./evidence/store.ts";
import { compareOutputs, summarise } from "./evidence/summary.ts";
import { filesAt, mappedFiles, namedFiles } from "./evidence/used-files.ts";
import { drive, type Outcome } from "./load/drive.ts";
import { SHORT_WARM_UP, type Workload } from "./load/workloads.ts";
import { type BenchmarkOptions, checkedMethod, checkedSides, connectionOf } from "./options.ts";
import { Random } from "./random.ts";
import { describeRun } from "./report/format.ts";
import type { Side } from "./servers/side.ts";

export interface BenchmarkResult extends EvidenceFile {
  /** What ended the benchmark early. The evidence has the runs until then. */
  failure?: Error;
}

/** After a failed request, how long to wait for the server to exit, so that a crash is reported as the cause. */
const CRASH_MS = 300;

class Benchmark {
  readonly #options: BenchmarkOptions;
  readonly #method: Method;
  readonly #sides: Side[];
  readonly #signal: AbortSignal;
  readonly #redact: (text: string) => string;
  readonly #hasher = new FileHasher();
  readonly #startedAt = new Date().toISOString();
  readonly #machine = describeMachine();
  readonly #starts: NonNullable<Evidence["starts"]> = [];
  readonly #runs: Run[] = [];
  readonly #agreements: Evidence["agreements"] = [];
  /** By workload, the outputs of the side that went first in the current pair. */
  readonly #firstOfPair = new Map<Workload, Outcome>();
  #saved: EvidenceFile | undefined;

  constructor(options: BenchmarkOptions) {
    this.#options = options;
    this.#method = checkedMethod(options);
    this.#sides = checkedSides(options);
    // A signal of our own, since every request in flight listens to it.
    this.#signal = AbortSignal.any(options.signal ? [options.signal] : []);
    setMaxListeners(0, this.#signal);
    const servers = options.sides.map(({ server }) => server);
    this.#redact = redactor(servers, options.apiKey);
  }

  async run(): Promise<BenchmarkResult> {
    await this.#prepare();
    let failure: Error | undefined;
    try {
      // Starts are timed, so nothing else may read the disk or use a core meanwhile.
      await Promise.all([this.#hashFiles(), this.#machine]);
      await this.#runPairs();
    } catch (error) {
      failure = error instanceof Error ? error : new BenchError(String(error));
    }
    const stopped = Promise.all(this.#sides.map((side) => side.stop()));
    const measured = this.#runs.some((run) => !run.warmUp);
    if (measured) await this.#hashFiles();
    await Promise.all([stopped, this.#hasher.close()]);
    if (!measured) throw failure;
    // Only the error's first line goes into the evidence: the rest is the server's own output.
    return { ...(await this.#save(failure ? failure.message.split("\n")[0]! : null)), failure };
  }

  async #prepare(): Promise<void> {
    const { directory, files = [] } = this.#options;
    for (const path of files) {
      const found = await filesAt(path);
      if (found.length === 0) throw new BenchError(`${path} is neither a file nor a folder of weights; check the path`);
      await this.#hasher.add(found);
    }
    for (const [index, { command }] of this.#sides.entries()) {
      if (command) await this.#hasher.add(await namedFiles(command.words), index);
    }
    await mkdir(directory, { recursive: true });
    await access(directory, constants.W_OK);
  }

  async #runPairs(): Promise<void> {
    const { pairs, order, keepUp } = this.#method;
    for (let pair = 0; pair < pairs; pair++) {
      this.#firstOfPair.clear();
      for (const side of order === "abba" && pair % 2 ? this.#sides.toReversed() : this.#sides) {
        if (!side.endpoint) await this.#startAndWarmUp(side, pair);
        for (const workload of this.#options.workloads) {
          this.#compare(workload, pair, await this.#measure(side, workload, pair, false));
          // The evidence is saved after each run, so even SIGKILL loses only the current one.
          await this.#save("stopped before its last run");
        }
        // Some libraries are loaded only on first use.
        await this.#recordMappedFiles(side);
        if (side.command && !keepUp) await side.stop();
      }
    }
  }

  async #startAndWarmUp(side: Side, pair: number): Promise<void> {
    const { onLine, onStatus, workloads } = this.#options;
    this.#signal.throwIfAborted();
    if (side.command) onLine?.(`${side.name}: starting`);
    const startedAt = performance.now();
    const onWait = (seconds: number) => onStatus?.(`${side.name}: not ready after ${seconds.toFixed(0)} s`);
    await side.start(connectionOf(this.#options, this.#signal), onWait);
    const seconds = Number(((performance.now() - startedAt) / 1000).toFixed(3));
    if (side.command) this.#starts.push({ side: this.#sides.indexOf(side), pair, seconds });
    onLine?.(`${side.name}: ready after ${seconds.toFixed(1)} s`);
    await this.#recordMappedFiles(side);
    for (const workload of { short: [SHORT_WARM_UP], full: workloads, none: [] }[this.#method.warmUp]) {
      await this.#measure(side, workload, pair, true);
    }
  }

  async #measure(side: Side, workload: Workload, pair: number, warmUp: boolean): Promise<Outcome> {
    const { onLine, onStatus } = this.#options;
    const { seed, pairs, tokenRange } = this.#method;
    const label = `[${pair + 1}/${pairs}] ${side.name} ${warmUp ? `warm-up (${workload.name})` : workload.name}`;
    // The seed leaves out the side, so both get the same prompts, which no other pair or warm-up has cached.
    const random = new Random(seed, workload.name, pair, Number(warmUp));
    onStatus?.(label);
    const outcome = await drive(side.endpoint!, workload, tokenRange, random, (done, total) =>
      onStatus?.(`${label}: ${done} of ${total} requests`),
    );
    const place = { workload: workload.name, pair, side: this.#sides.indexOf(side), warmUp };
    const run = { ...place, ...summarise(outcome, this.#redact) };
    this.#runs.push(run);
    onLine?.(`${label}: ${describeRun(run, workload)}`);
    if (run.failed > 0) await this.#diagnose(side, run);
    return outcome;
  }

  /** Reports failed requests. It ends the benchmark only if the server has exited or failed its whole warm-up. */
  async #diagnose(side: Side, run: Run): Promise<void> {
    await side.process?.settle(CRASH_MS);
    if (side.process?.ending)
      throw side.failure(`${side.process.ending} during ${run.warmUp ? "its warm-up" : run.workload}`);
    const failure = side.failure(`failed ${run.failed} of ${run.requests} requests: ${run.errors.join("; ")}`);
    if (run.workload === SHORT_WARM_UP.name && run.warmUp && run.failed === run.requests) throw failure;
    this.#options.onLine?.(failure.message);
  }

  #compare(workload: Workload, pair: number, outcome: Outcome): void {
    const first = this.#firstOfPair.get(workload);
    if (first) this.#agreements.push({ workload: workload.name, pair, ...compareOutputs(first, outcome) });
    else this.#firstOfPair.set(workload, outcome);
  }

  async #recordMappedFiles(side: Side): Promise<void> {
    if (side.process?.pid) await this.#hasher.add(await mappedFiles(side.process.pid), this.#sides.indexOf(side));
  }

  async #hashFiles(): Promise<void> {
    const { hash = true, onStatus } = this.#options;
    if (!hash) return;
    await this.#hasher.work((status) => {
      onStatus?.(status);
      return !this.#signal.aborted;
    });
  }

  async #save(incomplete: string | null): Promise<EvidenceFile> {
    const { directory, sides, workloads, note } = this.#options;
    const previous = this.#saved;
    this.#saved = await writeEvidence(directory, {
      format: FORMAT,
      version: VERSION,
      startedAt: this.#startedAt,
      incomplete: incomplete && this.#redact(incomplete),
      note: note && this.#redact(note),
      machine: await this.#machine,
      method: this.#method,
      sides: sides.map(({ name, server }) => ({ name, server: this.#redact(server) })),
      workloads,
      files: this.#hasher.records,
      starts: this.#starts,
      runs: this.#runs,
      agreements: this.#agreements,
    });
    if (previous && previous.path !== this.#saved.path) await rm(previous.path, { force: true });
    return this.#saved;
  }
}

/**
 * Measures one server or compares two, and writes an evidence file. It throws only if nothing was measured; after
 * the first run, a failure comes back beside the evidence.
 */
export async function runBenchmark(options: BenchmarkOptions): Promise<BenchmarkResult> {
  return new Benchmark(options).run();
}
