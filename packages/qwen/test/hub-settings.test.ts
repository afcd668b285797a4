import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { pullModel } from "../src/hub/locate.ts";
import { listen, useHub } from "./support/mock-hub.ts";
import { expectModelError } from "./support/models.ts";
import { writeTinyGguf } from "./support/tiny-gguf.ts";

const files = { "m-Q4_K_M.gguf": readFileSync(await writeTinyGguf("qwen3")) };

/** It forwards plain requests, and records and refuses tunnels. */
async function startProxy() {
  const seen = [];
  const record = ({ url, headers }) => seen.push({ url, login: headers["proxy-authorization"] });
  const proxy = await listen((incoming, response) => {
    record(incoming);
    const relay = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    request(incoming.url, { headers: incoming.headers }, relay).end();
  });
  proxy.server.on("connect", (incoming, socket) => {
    record(incoming);
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  onTestFinished(proxy.close);
  return { url: proxy.url, seen };
}

test.each([
  [true, { HTTP_PROXY: "URL" }],
  [true, { Http_Proxy: "HOST" }],
  [true, { ALL_PROXY: "URL" }],
  [true, { http_proxy: "URL", HTTP_PROXY: "unused", NO_PROXY: "localhost" }],
  [false, { http_proxy: "", HTTP_PROXY: "URL" }],
  [false, { HTTPS_PROXY: "URL" }],
  [false, { HTTP_PROXY: "URL", no_proxy: "localhost, 127.0.0.1" }],
  [false, { HTTP_PROXY: "URL", No_Proxy: "localhost,*" }],
])("an HTTP hub is reached through the proxy (%s) with %j", async (proxied, variables) => {
  const hub = await useHub(files);
  const { url, seen } = await startProxy();
  for (const [name, value] of Object.entries(variables)) {
    vi.stubEnv(name, value.replace("HOST", new URL(url).host).replace("URL", url));
  }
  await pullModel("hf:me/tiny");
  expect(seen).toHaveLength(proxied ? hub.requests + hub.transfers.length : 0);
});

test("an HTTPS hub is reached by a tunnel, with the proxy's login, and never through HTTP_PROXY", async () => {
  const hub = await useHub(files);
  const { url, seen } = await startProxy();
  vi.stubEnv("HF_ENDPOINT", hub.url.replace("http", "https")).stubEnv("HTTP_PROXY", url);
  await expectModelError(pullModel("hf:me/tiny"), /check the connection and try/);
  expect(seen).toEqual([]);
  vi.stubEnv("https_proxy", url.replace("//", "//me:p%40ss@"));
  await expectModelError(pullModel("hf:me/tiny"), /403.*check the connection and the proxy/);
  expect(seen).toEqual([{ url: new URL(hub.url).host, login: `Basic ${btoa("me:p@ss")}` }]);
});

test("the token is HF_TOKEN, or else in the file HF_TOKEN_PATH, or else in HF_HOME", async () => {
  const hub = await useHub(files);
  const expectSent = async (token) => {
    hub.token = token;
    await expect(pullModel("hf:me/tiny")).resolves.toContain("m-Q4_K_M.gguf");
  };
  writeFileSync(join(hub.home, "token"), "at-home\n");
  writeFileSync(join(hub.home, "other"), "elsewhere\r\n");
  await expectSent("at-home");
  vi.stubEnv("HF_TOKEN_PATH", "$HF_HOME/other");
  await expectSent("elsewhere");
  vi.stubEnv("HF_TOKEN", "given");
  await expectSent("given");
});
