// The page in Chromium, against the real engine and server. `.ci/run` installs Chromium; elsewhere the tests run if it
// is on the path.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { loadModel, type Model } from "@luce/qwen";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { startServer } from "../src/index.ts";

export const executablePath = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);

/** Records the chat requests. An answer to a question with "hang" in it stalls after three tokens. */
function observed(model, requests) {
  async function* chat(request) {
    requests.push(request);
    let tokens = 0;
    for await (const event of model.chat(request)) {
      yield event;
      if (event.type === "text" && ++tokens === 3 && request.messages.at(-1).content.includes("hang")) {
        if (!request.signal.aborted) await once(request.signal, "abort");
        request.signal.throwIfAborted();
      }
    }
  }
  const member = (name) => (typeof model[name] === "function" ? model[name].bind(model) : model[name]);
  return new Proxy(model, { get: (_, name) => (name === "chat" ? chat : member(name)) });
}

/** A tab that records in `faults` its errors, and every request for anything but its own server. */
async function openTab(browser, options) {
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  context.setDefaultTimeout(20_000);
  const tab = { page: await context.newPage(), url: "", faults: [] };
  context.on("request", (request) => new URL(request.url()).origin === tab.url || tab.faults.push(request.url()));
  context.on("weberror", (error) => tab.faults.push(error.error()));
  context.on("console", (line) => line.text().includes("Content Security Policy") && tab.faults.push(line.text()));
  return tab;
}

/** Each visit has a new server. The model is shared, and so is the tab, which is slow to start, but for a `device`. */
export function usePage(writeModel) {
  let model: Model;
  let browser: Browser;
  let desktop: Awaited<ReturnType<typeof openTab>>;
  beforeAll(async () => {
    model = await loadModel(await writeModel(), { device: "cpu", threads: 1, contextLength: 2048 });
    const args = ["--disable-gpu", "--disable-quic"];
    browser = await chromium.launch({ executablePath, args });
    desktop = await openTab(browser);
  });
  afterAll(() => Promise.all([browser?.close(), model?.close()]));

  return async function visit({ apiKey, device, defaults } = {}) {
    const requests = [];
    const served = observed(model, requests);
    let server = await startServer(served, { port: 0, apiKey, defaults });
    const { url } = server;
    const tab = device ? await openTab(browser, device) : desktop;
    const { page } = Object.assign(tab, { url });
    onTestFinished(async () => {
      // A later server may get the same port, and with it this origin's storage.
      await page.evaluate(() => void [localStorage.clear(), sessionStorage.clear(), indexedDB.deleteDatabase("luce")]);
      await Promise.all([page.goto("about:blank"), server.close()]);
      expect(tab.faults.splice(0)).toEqual([]);
    });

    await page.goto(url);
    const box = page.getByRole("textbox", { name: "Message" });
    const soon = (read) => expect.poll(read, { timeout: 20_000 });
    return {
      ...{ page, url, box, requests, soon },
      button: (name) => page.getByRole("button", { name, exact: true }),
      textsOf: (selector) =>
        soon(async () =>
          (await page.locator(selector).filter({ visible: true }).allTextContents()).map((text) => text.trim()),
        ),
      settled: () => page.locator("#stop").waitFor({ state: "hidden" }),
      async send(text) {
        await box.fill(text);
        await box.press("Enter");
      },
      stopServer: () => server.close(),
      /** The model is loading until `loaded` resolves. */
      async restartServer(loaded) {
        server = await startServer(
          loaded.then(() => served),
          { port: Number(new URL(url).port), apiKey },
        );
      },
    };
  };
}
