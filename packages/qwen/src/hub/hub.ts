// Requests to the hub, for one repository. Only those that read-only mirrors also answer are used.
import { setTimeout } from "node:timers/promises";
import { HubApiError, listFiles } from "@huggingface/hub";
import { z } from "zod";
import type { PullOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import { checked } from "../formats/files.ts";
import type { HubSettings } from "./settings.ts";

export interface RemoteFile {
  readonly commit: string;
  readonly path: string;
  readonly size: number;
  /** SHA-256 of a large file, or Git's SHA-1 of a small one. It names the file's blob in the cache. */
  readonly hash: string;
}

/** The hub gave no answer, or one that says to try later. */
export class HubUnavailable extends ModelError {
  override readonly code = "hub_unavailable";
}

const RETRIES = 5;
const FIRST_WAIT_SECONDS = 0.5;
/** The hub counts requests over five minutes. A longer wait than that is reported instead. */
const MAX_WAIT_SECONDS = 300;

const isTransient = (status: number): boolean => status === 408 || status === 429 || status >= 500;

/** The wait that a reply asks for: `Retry-After` in seconds or as a date, or the end of a 429's `RateLimit` window. */
function secondsAsked({ status, headers }: Response): number | undefined {
  const windowEnd = status === 429 ? /\bt=(\d+)/.exec(headers.get("ratelimit") ?? "")?.[1] : undefined;
  const asked = headers.get("retry-after") ?? windowEnd ?? "";
  const seconds = /^[\d.]+$/.test(asked) ? Number(asked) : Math.ceil((Date.parse(asked) - Date.now()) / 1000);
  return seconds >= 0 ? seconds : undefined;
}

// Both become parts of paths in the cache.
const revision = z.object({ sha: z.string().regex(/^[0-9a-f]{40}$/) });
const filePath = z.string().refine((path) => !path.split(/[/\\]/).includes(".."), "it leads out of the repository");

export class HubRepository {
  readonly name: string;
  readonly #settings: HubSettings;
  readonly #options: PullOptions;
  readonly #retries: number;
  #proxyAgent: Promise<object> | undefined;

  constructor(name: string, settings: HubSettings, options: PullOptions, retries: number = RETRIES) {
    this.name = name;
    this.#settings = settings;
    this.#options = options;
    this.#retries = retries;
  }

  refusal(status: number): ModelError {
    const answer = `${this.#settings.endpoint} answered ${status} for ${this.name}`;
    if (isTransient(status)) return new HubUnavailable(`${answer}; try again later`);
    return new ModelError(`${answer}; check the name, and set HF_TOKEN if the model is private or gated`, {
      code: "model_not_found",
    });
  }

  /** Gives the error to report for whatever a request or its body threw. */
  #failure(cause: unknown): unknown {
    const { endpoint, proxies } = this.#settings;
    if (this.#options.signal?.aborted) return this.#options.signal.reason;
    if (cause instanceof ModelError) return cause;
    if (cause instanceof HubApiError) return this.refusal(cause.statusCode);
    let root = cause as Error;
    while (root.cause instanceof Error) root = root.cause;
    const advice = `check the connection${proxies ? " and the proxy," : ""} and try again`;
    return new HubUnavailable(`can't get ${this.name} from ${endpoint} (${root.message}); ${advice}`, { cause });
  }

  // `fetch` drops the token when a redirect leads to another host.
  #fetch: typeof fetch = async (url, init) => {
    const { endpoint, token, proxies, offline } = this.#settings;
    const { signal, onNotice } = this.#options;
    if (offline) throw new HubUnavailable(`${this.name} is not in the cache; unset HF_HUB_OFFLINE to download it`);
    const headers = new Headers(init?.headers);
    if (token) headers.set("authorization", `Bearer ${token}`);
    // Node's own `fetch` ignores the proxy variables. undici takes a while to import, so only a proxy's users wait.
    this.#proxyAgent ??=
      proxies && import("undici").then((undici) => new undici.EnvHttpProxyAgent({ ...proxies, proxyTunnel: false }));
    const request = { ...init, headers, signal, dispatcher: await this.#proxyAgent } as RequestInit;
    for (let attempt = 0; ; attempt++) {
      const response = await fetch(url, request);
      const seconds = secondsAsked(response) ?? FIRST_WAIT_SECONDS * 2 ** attempt;
      if (!isTransient(response.status) || attempt === this.#retries || seconds > MAX_WAIT_SECONDS) return response;
      await response.body?.cancel();
      onNotice?.(`${endpoint} answered ${response.status}; trying again in ${seconds} s`);
      await setTimeout(seconds * 1000, undefined, { signal });
    }
  };

  async #get(path: string, headers?: Record<string, string>): Promise<Response> {
    const response = await this.#fetch(`${this.#settings.endpoint}/${path}`, { headers });
    if (response.ok) return response;
    await response.body?.cancel();
    throw this.refusal(response.status);
  }

  async #newestCommit(): Promise<string> {
    const response = await this.#get(`api/models/${this.name}/revision/main`);
    return checked(revision, await response.json(), this.#settings.endpoint).sha;
  }

  /** The files of a commit. Default: the newest of the main branch. */
  async list(given?: string): Promise<{ commit: string; files: RemoteFile[] }> {
    try {
      const commit = given ?? (await this.#newestCommit());
      const repo = { type: "model", name: this.name } as const;
      const hubUrl = this.#settings.endpoint;
      const entries = listFiles({ repo, revision: commit, recursive: true, hubUrl, fetch: this.#fetch });
      const files = (await Array.fromAsync(entries))
        .filter(({ type }) => type === "file")
        .map(({ path, size, oid, lfs }) => ({
          commit,
          path: checked(filePath, path, path),
          size,
          hash: lfs?.oid ?? oid ?? "",
        }));
      return { commit, files };
    } catch (cause) {
      throw this.#failure(cause);
    }
  }

  async *#request(file: RemoteFile, from: number, to: number): AsyncGenerator<Uint8Array> {
    try {
      const url = `${this.name}/resolve/${file.commit}/${file.path.split("/").map(encodeURIComponent).join("/")}`;
      const range = `bytes=${from}-${to < file.size ? to - 1 : ""}`;
      const response = await this.#get(url, from > 0 || to < file.size ? { range } : undefined);
      // A server that ignores the range sends the whole file.
      let position = response.status === 206 ? from : 0;
      for await (const bytes of response.body ?? []) {
        if (position + bytes.length > file.size) throw new Error(`${file.path} is longer than its listing says`);
        const wanted = bytes.subarray(Math.max(from - position, 0), to - position);
        if (wanted.length > 0) yield wanted;
        position += bytes.length;
        if (position >= to && to < file.size) return;
      }
      if (position < to) throw new Error(`${file.path} ended after ${position} of ${file.size} bytes`);
    } catch (cause) {
      throw this.#failure(cause);
    }
  }

  /** A range of a file's bytes. A connection that breaks is opened again for as long as each try gets further. */
  async *read(file: RemoteFile, from: number, to: number = file.size): AsyncGenerator<Uint8Array> {
    for (let position = from; position < to; ) {
      const start = position;
      try {
        for await (const bytes of this.#request(file, start, to)) {
          position += bytes.length;
          yield bytes;
        }
      } catch (error) {
        if (!(error instanceof HubUnavailable) || position === start) throw error;
      }
    }
  }
}
