import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { sha256 } from "./models.ts";

const isLarge = (path) => /\.(gguf|safetensors)$/.test(path);
const gitHash = (bytes) => createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex");

async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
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
    /** The requests for large files. */
    transfers: [],
  };
  const storage = await listen(({ url, headers: { range, authorization } }, response) => {
    const path = decodeURIComponent(url.slice(1));
    hub.transfers.push({ path, range, authorization });
    const from = hub.honoursRanges && range ? Number(/\d+/.exec(range)[0]) : 0;
    const bytes = hub.files[path].subarray(from);
    hub.send(response.writeHead(from ? 206 : 200, { "content-length": bytes.length }), bytes);
  });
  const listing = () =>
    Object.entries(hub.files).map(([path, bytes]) => ({
      type: "file",
      path,
      size: bytes.length,
      oid: gitHash(bytes),
      ...(isLarge(path) && { lfs: { oid: sha256(bytes), size: bytes.length } }),
    }));
  const api = await listen(({ url, headers }, response) => {
    hub.requests++;
    const route = decodeURIComponent(url.split("?")[0]);
    const path = route.replace(`/me/tiny/resolve/${hub.commit}/`, "");
    if (hub.token && headers.authorization !== `Bearer ${hub.token}`) response.writeHead(401).end();
    else if (route === "/api/models/me/tiny/revision/main") response.end(JSON.stringify({ sha: hub.commit }));
    else if (route === `/api/models/me/tiny/tree/${hub.commit}`) response.end(JSON.stringify(listing()));
    else if (!hub.files[path]) response.writeHead(404).end();
    else if (isLarge(path)) response.writeHead(302, { location: `${storage.url}/${encodeURIComponent(path)}` }).end();
    else response.end(hub.files[path]);
  });
  return Object.assign(hub, { url: api.url, close: () => [api.close(), storage.close()] });
}
