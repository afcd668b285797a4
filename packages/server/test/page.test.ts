// The page at /, in Chromium. `.ci/run` installs that; elsewhere the test runs if it is on the path.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { cue, serveScripted } from "./scripted.ts";

const executablePath = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);

test.runIf(executablePath)("it chats, shows the engine, keeps text as text and asks only its own server", async () => {
  const markup = "<img src=x onerror=alert(1)> <b>bold</b>";
  const scripts = [
    ["They greet me.", "</think>", "Hello. ", markup],
    ["Again.", "</think>", "Still here."],
  ];
  const { url } = await serveScripted(scripts, { apiKey: "secret" });
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const [origins, errors] = [new Set(), []];
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  page.on("pageerror", (error) => errors.push(error));
  const textOf = (selector) => expect.poll(() => page.locator(selector).allTextContents(), { timeout: 20_000 });

  await page.goto(url);
  await page.getByLabel("API key").fill("secret");
  await textOf("#status").toEqual([expect.stringContaining("scripted on CPU")]);
  await page.getByLabel("Message").fill(`Hello there, ${markup}`);
  await page.getByRole("button", { name: "Send" }).click();
  await textOf(".assistant > *").toEqual([
    "ReasoningThey greet me.",
    `Hello. ${markup}`,
    expect.stringMatching(/, 0 cached; 5 written/),
  ]);
  await page.getByLabel("Message").fill(`More ${cue(1)}`);
  await page.keyboard.press("Enter");
  await textOf(".assistant:last-child > :not(details)").toEqual([
    "Still here.",
    expect.stringMatching(/, [1-9]\d+ cached/),
  ]);

  await textOf("#cache-text").toEqual([expect.stringMatching(/^Hits: 1 of 2 requests/)]);
  await textOf(".slices span").toHaveLength(2);
  expect(await page.locator("#turns img, #turns b").count()).toBe(0);
  expect([[...origins], errors]).toEqual([[url], []]);
});
