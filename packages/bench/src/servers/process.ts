import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { PORT, type ServerCommand } from "./command.ts";

const OUTPUT_CHARACTERS = 8000;
const OUTPUT_LINES = 25;
const GRACE_MS = 10_000;

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** A server that we started. It leads its own process group, so that whatever it starts is stopped with it. */
export class ServerProcess {
  readonly url: string;
  /** How the process ended, such as "exited with code 1". Undefined while it runs. */
  ending: string | undefined;
  readonly #child: ChildProcess;
  readonly #closed: Promise<void>;
  readonly #killOnExit = (): void => this.#signal("SIGKILL");
  #output = "";

  static async start(command: ServerCommand): Promise<ServerProcess> {
    return new ServerProcess(command, await freePort());
  }

  private constructor({ words, environment }: ServerCommand, port: number) {
    const fill = (word: string): string => word.replaceAll(PORT, String(port));
    const [program, ...args] = words.map(fill);
    const variables = Object.fromEntries(Object.entries(environment).map(([name, value]) => [name, fill(value)]));
    this.url = `http://127.0.0.1:${port}`;
    this.#child = spawn(program!, args, {
      env: { ...process.env, ...variables },
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
    });
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      stream!.setEncoding("utf8").on("data", (text: string) => {
        this.#output = (this.#output + text).slice(-OUTPUT_CHARACTERS);
      });
    }
    this.#child.on("error", (error) => {
      this.ending = `could not be started (${error.message})`;
    });
    // "close" waits for every process that holds the pipes, so it also covers a server behind a wrapper.
    this.#closed = new Promise((resolve) => {
      this.#child.on("close", (code, signal) => {
        this.ending ??= signal ? `was killed by ${signal}` : `exited with code ${code}`;
        resolve();
      });
    });
    process.on("exit", this.#killOnExit);
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  lastOutput(): string {
    return stripVTControlCharacters(this.#output).trimEnd().split("\n").slice(-OUTPUT_LINES).join("\n");
  }

  /** Waits until the process has ended, for at most `milliseconds`. */
  async settle(milliseconds: number): Promise<void> {
    await Promise.race([this.#closed, sleep(milliseconds, undefined, { ref: false })]);
  }

  /** Resolves when the process group is gone, so that the next server finds the device's memory free. */
  async stop(): Promise<void> {
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      this.#signal(signal);
      await this.settle(GRACE_MS);
    }
    this.#child.stdout!.destroy();
    this.#child.stderr!.destroy();
    process.off("exit", this.#killOnExit);
  }

  #signal(signal: NodeJS.Signals): void {
    try {
      if (this.pid) process.kill(-this.pid, signal);
    } catch {
      // The group has no members left.
    }
  }
}
