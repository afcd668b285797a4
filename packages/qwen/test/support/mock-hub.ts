import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { sha256 } from "./models.ts";
import { scratchFolder } from "./tiny-models.ts";

const isLarge = (path) => /\.(gguf|safetensors)$/.test(path);
const hashes = new WeakMap();

function hashesOf(bytes) {
  const git = () => createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
  if (!hashes.has(bytes)) hashes.set(bytes, { git: git(), lfs: sha256(bytes) });
  return hashes.get(bytes);
}

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    server,
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}

/** A hub on loopback with the one repository `me/tiny`. Like the real one, it sends large files from another host. */
export async function startHub(files) {
  const hub = {
    files,
    commit: "1".repeat(40),
    /** If set, requests need it. */
    token: undefined,
    honoursRanges: true,
    /** May be replaced, to send a large file badly. */
    send: (response, bytes) => response.end(bytes),
    requests: 0,
    /** Statuses with their headers, which answer the next requests whose path matches `failing`. */
    failures: [],
    failing: /./,
    /** The requests for large files up to their end. Those for a header alone are not among them. */
    transfers: [],
  };
  const storage = await listen(({ url, headers: { range, authorization } }, response) => {
    const path = decodeURIComponent(url.slice(1));
    const [, from = 0, last] = /(\d+)-(\d+)?/.exec(range ?? "") ?? [];
    const partial = hub.honoursRanges && range;
    const bytes = partial ? hub.files[path].subarray(Number(from), last && Number(last) + 1) : hub.files[path];
    response.writeHead(partial ? 206 : 200, { "content-length": bytes.length });
    if (last) return response.end(bytes);
    hub.transfers.push({ path, range, authorization });
    hub.send(response, bytes);
  });
  const listing = () =>
    Object.entries(hub.files).map(([path, bytes]) => ({
      type: "file",
      path,
      size: bytes.length,
      oid: hashesOf(bytes).git,
      ...(isLarge(path) && { lfs: { oid: hashesOf(bytes).lfs, size: bytes.length } }),
    }));
  const api = await listen(({ url, headers }, response) => {
    hub.requests++;
    const route = decodeURIComponent(url.split("?")[0]);
    const path = route.replace(`/me/tiny/resolve/${hub.commit}/`, "");
    if (hub.failures.length > 0 && hub.failing.test(route)) response.writeHead(...hub.failures.shift()).end();
    else if (hub.token && headers.authorization !== `Bearer ${hub.token}`) response.writeHead(401).end();
    else if (route === "/api/models/me/tiny/revision/main") response.end(JSON.stringify({ sha: hub.commit }));
    else if (route === `/api/models/me/tiny/tree/${hub.commit}`) response.end(JSON.stringify(listing()));
    else if (!hub.files[path]) response.writeHead(404).end();
    else if (isLarge(path)) response.writeHead(302, { location: `${storage.url}/${encodeURIComponent(path)}` }).end();
    else response.end(hub.files[path]);
  });
  return Object.assign(hub, { url: api.url, close: () => [api.close(), storage.close()] });
}

/** Starts a hub for one test, and points the environment at it and at an empty cache in `hub.home`. */
export async function useHub(files) {
  const hub = Object.assign(await startHub(files), { home: scratchFolder() });
  for (const name of Object.keys(process.env)) if (/^(HF_|HUGGING)|_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv("HF_HOME", hub.home).stubEnv("HF_ENDPOINT", `${hub.url}/`);
  onTestFinished(() => {
    hub.close();
    vi.unstubAllEnvs();
  });
  return hub;
}

/** The file with filler after it, so that it is longer than what is read for its header. */
export const padded = (bytes, filler = 0) => Buffer.concat([bytes, Buffer.alloc(2 ** 24, filler)]);

export const filesOf = (folder) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]));

export const filesUnder = (folder) =>
  readdirSync(folder, { recursive: true }).filter((path) => statSync(join(folder, path)).isFile());
