import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { writeScriptedModel } from "../../qwen/test/support/scripted-model.ts";
import { png, writeSeeingModel } from "../../qwen/test/support/tiny-vision.ts";
import { serveFake } from "./fake-model.ts";
import { executablePath, usePage } from "./page-browser.ts";
import { cue } from "./scripted.ts";

const CODE = 'def less(a, b):\n    return a < b and "<b>"';
const MARKDOWN = [
  "## Sorting\n\nIt is **quick**: $n \\log n$, for $5 or $6.\n\n",
  `\`\`\`python\n${CODE}\n\`\`\`\n\n`,
  "| a |\n| - |\n| 1 |\n\n$$\n\\begin{equation}x\\label{send}\\end{equation}\n$$",
];
const HTML = "<img src=x onerror=alert(1)> <b>bold</b> <script>alert(1)</script> <code><i>x</i>";
const LINKS = "![a chart](/chart.png) [run](javascript:alert(1)) [docs](/docs)";
const SCRIPTS = [
  ["They greet me.", "</think>", "Hello", ", and ", "welcome."],
  ["Again.", "</think>", "Still here."],
  ["Code.", "</think>", ...MARKDOWN],
  ["Markup.", "</think>", `${HTML}\n\n`, LINKS],
];
const HELLO = "Hello, and welcome.";
const [QUESTIONS, ANSWERS] = [".question > p", ".answer > .markdown"];

test("the page's files need no key, and nothing else of the package is served", async () => {
  const { server } = await serveFake({ apiKey: "secret" });
  const status = async (path, headers) => (await fetch(server.url + path, { headers })).status;
  const etag = (await fetch(`${server.url}/page/vendor/marked.js`)).headers.get("etag");
  expect([
    await status("/page/views/engine.js"),
    await status("/page/vendor/marked.js", { "if-none-match": etag }),
  ]).toEqual([200, 304]);
  for (const path of ["/page/none.js", "/page/tsconfig.json", "/page/..%2fdist%2fcli.js"]) {
    expect(await status(path, { "x-api-key": "secret" })).toBe(404);
  }
});

describe.runIf(executablePath)("the page", () => {
  const visit = usePage(() => writeScriptedModel(SCRIPTS));

  test("chats by keyboard, gives each answer's speed, and explains the engine", async () => {
    const { page, send, textsOf, settled } = await visit();
    await textsOf("#status").toEqual(["scripted on CPU"]);
    expect(await page.locator("#attach").isVisible()).toBe(false);
    await send("Hello there, I have been looking forward to this chat");
    await textsOf(ANSWERS).toEqual([HELLO]);
    await settled();
    await page.keyboard.type(`More${cue(1)}`);
    await page.keyboard.press("Tab");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await textsOf(ANSWERS).toEqual([HELLO, "Still here."]);
    expect(await page.evaluate(() => document.activeElement.id)).toBe("question");
    await textsOf(".speed").toEqual([
      expect.stringMatching(
        /^[\d.,]+\stokens\/s · 6\stokens · first\safter\s[\d.]+\sm?s · prompt\s\d+\s\(0\scached\)$/,
      ),
      expect.stringMatching(/\([1-9]\d+\scached\)$/),
    ]);
    await page.getByText("Thought for").first().click();
    await textsOf("details .markdown p").toEqual(["They greet me."]);
    await textsOf("#cache-text").toEqual([expect.stringMatching(/^[1-9]\d+ of \d+ prompt tokens/)]);
    await textsOf(".bars .reading").not.toHaveLength(0);
    await textsOf("#legend li").toHaveLength(2);
  });

  test("shows Markdown, and copies code and answers", async () => {
    const { page, send, textsOf, button, soon, settled } = await visit();
    await send(cue(2));
    await textsOf(".markdown :is(h2, strong, .hljs-title, td)").toEqual(["Sorting", "quick", "less", "1"]);
    await settled();
    await textsOf(".markdown math").toEqual([expect.stringMatching(/^n.*log.*n$/), "x"]);
    expect(await page.locator(ANSWERS).textContent()).toContain("for $5 or $6.");
    const clipboard = () => soon(() => page.evaluate(() => navigator.clipboard.readText()));
    await button("Copy code").click();
    await clipboard().toBe(CODE);
    // That is how the page finds itself on a phone that gets it over plain HTTP.
    await page.evaluate(() => Object.defineProperty(window, "isSecureContext", { value: false }));
    await button("Copy answer").click();
    await clipboard().toBe(MARKDOWN.join(""));
  });

  test("keeps HTML as text, and fetches no image", async () => {
    const { page, send, textsOf } = await visit();
    await send(`${HTML}${cue(3)}`);
    await textsOf(`${ANSWERS} p`).toEqual([HTML, "Image: a chart run docs"]);
    await textsOf(QUESTIONS).toEqual([`${HTML}${cue(3)}`]);
    expect(await page.locator(":is(#turns, #chats) :is(img, b, i, script, code)").count()).toBe(0);
    const links = await page.locator("#turns a").evaluateAll((all) => all.map((link) => link.getAttribute("href")));
    expect(links).toEqual(["/chart.png", null, "/docs"]);
  });

  test("keeps chats through a new chat, a reload and a deletion, and shares them with other tabs", async () => {
    const { page, url, box, send, textsOf, button, settled, soon } = await visit();
    await send("First");
    await textsOf(ANSWERS).toEqual([HELLO]);
    await button("New chat").click();
    await send(`Second${cue(1)}`);
    await textsOf(ANSWERS).toEqual(["Still here."]);
    await settled();
    await box.fill("not sent yet");
    await page.reload();
    await textsOf(ANSWERS).toEqual(["Still here."]);
    expect(await box.inputValue()).toBe("not sent yet");
    await page.getByLabel("Search chats").fill("WELCOME");
    await textsOf("#chats a").toEqual(["First"]);
    await page.getByRole("link", { name: "First" }).click();
    await textsOf(ANSWERS).toEqual([HELLO]);

    const other = await page.context().newPage();
    await other.goto(url);
    const otherList = () => soon(() => other.locator("#chats a").allTextContents());
    await otherList().toEqual([`Second${cue(1)}`, "First"]);
    const [download] = await Promise.all([page.waitForEvent("download"), button("Download as Markdown").click()]);
    expect(await text(await download.createReadStream())).toBe(
      `# First\n\n## You\n\nFirst\n\n## Assistant\n\n${HELLO}\n`,
    );
    await button("Delete chat").click();
    await otherList().toEqual([`Second${cue(1)}`]);
    await button("Undo").click();
    await other.reload();
    await otherList().toHaveLength(2);
    await other.close();
  });

  test("opens the chats and settings that release 0.2.0 stored", async () => {
    const { page, url, send, textsOf, button, requests } = await visit();
    const stored = JSON.parse(readFileSync(new URL("../../../promises/samples/page.json", import.meta.url), "utf8"));
    await page.goto(`${url}/health`);
    await page.evaluate(async (stored) => {
      Object.assign(localStorage, stored.localStorage);
      indexedDB.deleteDatabase("luce");
      const request = indexedDB.open("luce", 1);
      request.onupgradeneeded = () => {
        const store = request.result.createObjectStore("chats", { keyPath: "id" });
        for (const chat of stored.chats) store.put(chat);
      };
      await new Promise((resolve) => request.addEventListener("success", resolve));
      request.result.close();
    }, stored);
    await page.goto(url);
    await page.getByRole("link", { name: "First" }).click();
    await textsOf(`${QUESTIONS}, ${ANSWERS}`).toEqual(["Second", HELLO]);
    await button("Previous version").click();
    await send(`More${cue(1)}`);
    await textsOf(ANSWERS).toEqual([HELLO, "Still here."]);
    const messages = ["Be brief.", "First", HELLO, `More${cue(1)}`].map((content) => ({ content }));
    expect(requests).toMatchObject([{ messages, temperature: 0 }]);
  });

  test("sends the settings, says when the token limit cut an answer, and keeps each version", async () => {
    const { page, send, textsOf, button, requests } = await visit();
    await button("Settings").click();
    await page.getByLabel("System prompt").fill("Be brief.");
    await page.getByLabel("Temperature").fill("0");
    await page.getByLabel("Token limit").fill("3");
    await button("Save").click();
    await page.reload();
    await send("Hi");
    await textsOf(".ending").toEqual([expect.stringContaining("reached the token limit. Raise")]);
    const messages = [
      { role: "system", content: "Be brief." },
      { role: "user", content: "Hi" },
    ];
    expect(requests).toMatchObject([{ messages, temperature: 0, maxTokens: 3, topK: undefined, thinking: true }]);

    await button("Settings").click();
    await button("Clear all").click();
    await button("Save").click();
    await button("Retry").click();
    await textsOf(ANSWERS).toEqual([HELLO]);
    await button("Edit").click();
    await page.getByLabel("Edited question").fill(`Other${cue(1)}`);
    await page.keyboard.press("Enter");
    await textsOf(`${ANSWERS}, .versions`).toEqual(
      ["Still here.", "3 / 3"].map((part) => expect.stringContaining(part)),
    );
    expect(requests.at(-1).messages).toEqual([{ role: "user", content: `Other${cue(1)}` }]);
    await button("Previous version").click();
    await textsOf(`${QUESTIONS}, ${ANSWERS}`).toEqual(["Hi", HELLO]);
  });

  test("puts a question that is too long back into the box, and says when an answer fills the context", async () => {
    const { page, box, send, textsOf, soon, settled } = await visit();
    const long = "word ".repeat(500);
    for (const before of [[], ["Hi"]]) {
      for (const question of before) await send(question);
      await settled();
      await send(long);
      await textsOf("#notice p").toEqual([expect.stringMatching(/too long.*2,?048/)]);
      await soon(() => box.inputValue()).toBe(long);
      await textsOf(`#chats a, ${QUESTIONS}`).toEqual([...before, ...before]);
    }
    const overhead = Number(/prompt\s(\d+)/.exec(await page.locator(".speed").textContent())[1]) - "Hi".length;
    await page.getByRole("button", { name: "New chat" }).click();
    await send("x".repeat(2048 - overhead - 3));
    await textsOf(".ending").toEqual([expect.stringContaining("limit of the model's context")]);
  });

  test("takes a double click as one message, answers two chats at once, and stops one", async () => {
    const { page, box, send, textsOf, button, requests, soon } = await visit();
    await box.fill("hang on");
    await button("Send").dblclick({ delay: 30 });
    await textsOf(ANSWERS).toEqual(["Hello"]);
    await button("New chat").click();
    await send(cue(1));
    await textsOf(ANSWERS).toEqual(["Still here."]);
    expect([requests.length, requests[0].signal.aborted]).toEqual([2, false]);
    await page.goBack();
    await button("Stop").click();
    await textsOf(".ending").toEqual(["You stopped this answer."]);
    await soon(() => requests[0].signal.aborted).toBe(true);
  });

  test("keeps what was written of an answer through a reload", async () => {
    const { page, send, textsOf } = await visit();
    await send("hang on");
    await textsOf(ANSWERS).toEqual(["Hello"]);
    await page.reload();
    await textsOf(`${ANSWERS}, .ending`).toEqual(["Hello", expect.stringMatching(/not finished|broke off/)]);
  });

  test("says when the server is gone or loading, and recovers", async () => {
    const { box, send, textsOf, soon, stopServer, restartServer } = await visit();
    await send("hang on");
    await textsOf(ANSWERS).toEqual(["Hello"]);
    await textsOf("#running").toHaveLength(1);
    await stopServer();
    await textsOf(".ending").toEqual([expect.stringContaining("broke off")]);
    await textsOf("#trouble-text").toEqual([expect.stringContaining("not answering")]);
    await textsOf("#running, #steps").toEqual([]);
    await send("Anyone?");
    await soon(() => box.inputValue()).toBe("Anyone?");

    const loaded = Promise.withResolvers();
    await restartServer(loaded.promise);
    await textsOf("#trouble-text").toEqual([expect.stringContaining("loading")]);
    loaded.resolve();
    await textsOf("#trouble-text, #running").toEqual(["0"]);
    await box.press("Enter");
    await textsOf(ANSWERS).toEqual(["Hello", HELLO]);
  });

  test("says that a key is wrong, and remembers the right one", async () => {
    const { page, textsOf, button } = await visit({ apiKey: "secret" });
    await textsOf("#trouble-text").toEqual(["This server needs its API key."]);
    await page.getByLabel("API key").fill("guess");
    await button("Connect").click();
    await textsOf("#trouble-text").toEqual([expect.stringContaining("wrong")]);
    await page.getByLabel("API key").fill("secret");
    await button("Connect").click();
    await page.reload();
    await textsOf("#status, #trouble-text").toEqual(["scripted on CPU"]);
  });

  test("fits a phone, with its panels over the chat", async () => {
    const device = { viewport: { width: 360, height: 640 }, isMobile: true, hasTouch: true };
    const { page, box, textsOf, button } = await visit({ device });
    await box.fill(`${"long".repeat(30)}${cue(2)}`);
    await button("Send").tap();
    await textsOf(".markdown h2").toEqual(["Sorting"]);
    const widths = await page.locator("html, #scroller").evaluateAll((all) => all.map((one) => one.scrollWidth));
    expect(Math.max(...widths)).toBe(360);
    await button("Engine").tap();
    await textsOf("#legend").toHaveLength(1);
    await page.touchscreen.tap(5, 300);
    await button("Chats").tap();
    await page.locator("#chats a").tap();
    await textsOf(".panel").toEqual([]);
  });
});

describe.runIf(executablePath)("the page of a model that can see", () => {
  const visit = usePage(writeSeeingModel);

  test("takes images by its button, a paste and a drop, keeps them in the chat, and returns a refused one", async () => {
    const { page, box, send, button, requests, soon, textsOf, settled } = await visit({ defaults: { maxTokens: 4 } });
    const images = await Promise.all([png(256, 256, 0), png(320, 224, 1)]);
    const count = (selector) => soon(() => page.locator(selector).count());
    const sent = () => requests.at(-1).messages.flatMap(({ images = [] }) => images.map(({ data }) => data));
    const hand = (type, buffer, mimeType = "image/png") =>
      box.evaluate(
        (target, [type, bytes, mimeType]) => {
          const data = new DataTransfer();
          data.items.add(
            new File([Uint8Array.from(atob(bytes), (char) => char.charCodeAt(0))], "handed", { type: mimeType }),
          );
          const options = { clipboardData: data, dataTransfer: data, bubbles: true, cancelable: true };
          target.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
        },
        [type, buffer.toString("base64"), mimeType],
      );

    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Add images").click()]);
    await chooser.setFiles(images.map((buffer) => ({ name: "a.png", mimeType: "image/png", buffer })));
    await button("Remove image 2").click();
    await hand("paste", images[1]);
    await hand("drop", images[0], "application/pdf");
    await textsOf("#notice p").toEqual(["“handed” is not a PNG, JPEG, WebP or GIF image."]);
    await count("#attachments img").toBe(2);
    await send("What are these?");
    await textsOf(".speed").toEqual([expect.stringMatching(/prompt\s1\d\d/)]);
    await settled();
    expect(sent()).toEqual(images.map((image) => image.toString("base64")));
    await count("#attachments img").toBe(0);

    await page.reload();
    await soon(() =>
      page.locator(".question img").evaluateAll((all) => all.map((image) => image.naturalWidth)),
    ).toEqual([256, 320]);
    await button("Add images").waitFor();
    await hand("drop", images[0].subarray(0, 900));
    await count("#attachments img").toBe(1);
    await send("");
    await textsOf("#notice p").toEqual([expect.stringContaining("image 3 of 3 is damaged")]);
    await count("#attachments img").toBe(1);
  });
});
