import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { BenchError } from "../errors.ts";
import { type Endpoint, send } from "../load/client.ts";
import { parseCommand, type ServerCommand } from "./command.ts";
import { ServerProcess } from "./process.ts";

const POLL_MS = 100;
const PROBE_SECONDS = 5;

export interface Connection extends Omit<Endpoint, "url"> {
  healthPath: string;
  startSeconds: number;
}

/** One of the servers under test: a URL that is already up, or a command to start and stop. */
export class Side {
  readonly name: string;
  readonly url: string | undefined;
  readonly command: ServerCommand | undefined;
  process: ServerProcess | undefined;
  /** Set while the server is ready. */
  endpoint: Endpoint | undefined;

  constructor({ name, server }: { name: string; server: string }) {
    this.name = name;
    if (!/^\s*https?:\/\//i.test(server)) this.command = parseCommand(server);
    else if (URL.canParse(server)) this.url = new URL(server).href.replace(/(\/v1)?\/*$/, "");
    else throw new BenchError(`the URL of ${name} is not valid; write it like http://127.0.0.1:8080`);
  }

  async start(connection: Connection, onWait: (seconds: number) => void): Promise<void> {
    if (this.command) this.process = await ServerProcess.start(this.command);
    const endpoint = { ...connection, url: this.url ?? this.process!.url };
    const probe = { ...endpoint, silenceSeconds: PROBE_SECONDS };
    const startedAt = performance.now();
    while (!(await this.#isReady(probe, connection.healthPath))) {
      const seconds = (performance.now() - startedAt) / 1000;
      if (seconds > connection.startSeconds) {
        throw this.failure(`was not ready after ${connection.startSeconds} s; raise the start timeout`);
      }
      onWait(seconds);
      await sleep(POLL_MS);
    }
    this.endpoint = { ...endpoint, model: connection.model ?? (await onlyModel(probe)) };
  }

  async stop(): Promise<void> {
    await this.process?.stop();
    this.process = this.endpoint = undefined;
  }

  /** An error whose first line says what happened, followed by what the server last printed. */
  failure(what: string): BenchError {
    const output = this.process?.lastOutput();
    return new BenchError(`${this.name} ${what}${output ? `\nIts last output:\n${output}` : ""}`);
  }

  async #isReady(probe: Endpoint, healthPath: string): Promise<boolean> {
    const answer = await send(probe, healthPath).catch((error: NodeJS.ErrnoException) => error);
    probe.signal?.throwIfAborted();
    if (this.process?.ending) throw this.failure(`${this.process.ending} before it was ready`);
    if (answer instanceof Error) {
      if (this.url)
        throw this.failure(`does not answer (${answer.code ?? answer.message}); start it, or check its URL`);
      return false;
    }
    const status = answer.destroy().statusCode!;
    if (status === 200 || status >= 500) return status === 200;
    throw this.failure(`answers ${healthPath} with HTTP ${status}; check the health path and the API key`);
  }
}

/** Some servers insist on a model's name, so send it when there is no doubt about it. */
async function onlyModel(endpoint: Endpoint): Promise<string | undefined> {
  const listing = await send(endpoint, "/v1/models")
    .then(json)
    .catch(() => undefined);
  const models = (listing as { data?: { id?: string }[] } | undefined)?.data;
  return models?.length === 1 ? models[0]?.id : undefined;
}
