// Requests to the hub, for one repository. Only those that read-only mirrors also answer are used.
import { HubApiError, listFiles } from "@huggingface/hub";
import { z } from "zod";
import { ModelError } from "../errors.ts";
import { checked } from "../formats/files.ts";
import type { HubSettings } from "./settings.ts";

export interface RemoteFile {
  readonly path: string;
  readonly size: number;
  /** SHA-256 of a large file, or Git's SHA-1 of a small one. It names the file's blob in the cache. */
  readonly hash: string;
}

/** The hub gave no answer, or one that says to try later. */
export class HubUnavailable extends ModelError {}

// Both become parts of paths in the cache.
const revision = z.object({ sha: z.string().regex(/^[0-9a-f]{40}$/) });
const filePath = z.string().refine((path) => !path.split(/[/\\]/).includes(".."), "it leads out of the repository");

export class HubRepository {
  readonly name: string;
  readonly #settings: HubSettings;
  readonly #signal: AbortSignal | undefined;

  constructor(name: string, settings: HubSettings, signal: AbortSignal | undefined) {
    this.name = name;
    this.#settings = settings;
    this.#signal = signal;
  }

  refusal(status: number): ModelError {
    const answer = `${this.#settings.endpoint} answered ${status} for ${this.name}`;
    if (status === 429 || status >= 500) return new HubUnavailable(`${answer}; try again later`);
    return new ModelError(`${answer}; check the name, and set HF_TOKEN if the model is private or gated`);
  }

  /** Gives the error to report for whatever a request or its body threw. */
  failure(cause: unknown): unknown {
    if (this.#signal?.aborted) return this.#signal.reason;
    if (cause instanceof ModelError) return cause;
    if (cause instanceof HubApiError) return this.refusal(cause.statusCode);
    const { message } = ((cause as Error).cause ?? cause) as Error;
    const advice = "check the connection and try again";
    return new HubUnavailable(`can't get ${this.name} from ${this.#settings.endpoint} (${message}); ${advice}`, {
      cause,
    });
  }

  // `fetch` drops the token when a redirect leads to another host.
  #fetch: typeof fetch = (url, init) => {
    const headers = new Headers(init?.headers);
    if (this.#settings.token) headers.set("authorization", `Bearer ${this.#settings.token}`);
    return fetch(url, { ...init, headers, signal: this.#signal });
  };

  async #get(path: string, headers?: Record<string, string>): Promise<Response> {
    const response = await this.#fetch(`${this.#settings.endpoint}/${path}`, { headers });
    if (response.ok) return response;
    await response.body?.cancel();
    throw this.refusal(response.status);
  }

  /** The newest commit of the main branch, and its files. */
  async list(): Promise<{ commit: string; files: RemoteFile[] }> {
    const { endpoint, offline } = this.#settings;
    if (offline) throw new HubUnavailable(`${this.name} is not in the cache; unset HF_HUB_OFFLINE to download it`);
    try {
      const { sha } = checked(
        revision,
        await (await this.#get(`api/models/${this.name}/revision/main`)).json(),
        endpoint,
      );
      const repo = { type: "model", name: this.name } as const;
      const entries = listFiles({ repo, revision: sha, recursive: true, hubUrl: endpoint, fetch: this.#fetch });
      const files = (await Array.fromAsync(entries))
        .filter(({ type }) => type === "file")
        .map(({ path, size, oid, lfs }) => ({
          path: checked(filePath, path, path),
          size,
          hash: lfs?.oid ?? oid ?? "",
        }));
      return { commit: sha, files };
    } catch (cause) {
      throw this.failure(cause);
    }
  }

  /** A file's bytes from `from` on with status 206, or all of them with status 200. */
  content(commit: string, path: string, from: number): Promise<Response> {
    const url = `${this.name}/resolve/${commit}/${path.split("/").map(encodeURIComponent).join("/")}`;
    return this.#get(url, from > 0 ? { range: `bytes=${from}-` } : undefined);
  }
}
