import { byId, call, element } from "./api.js";

/** @typedef {import("@luce/qwen").StepRecord} StepRecord */
/** @typedef {import("@luce/qwen").Activity & { model: import("@luce/qwen").ModelInfo }} Activity */

const POLL_MS = 400;
/** Rates are over this many polls. */
const WINDOW = 5;
const ROWS = 24;

/** @type {{ time: number, totals: Activity["totals"] }[]} */
const samples = [];

/** @type {(value: number) => string} */
const whole = (value) => Math.round(value).toLocaleString("en");

/**
 * A row for each step, newest first. A run of steps that only decode as many rows is one row, with its mean time.
 * @param {readonly StepRecord[]} steps
 * @returns {HTMLElement[]}
 */
function stepRows(steps) {
  /** @type {(StepRecord & { count: number })[]} */
  const runs = [];
  for (const step of steps.toReversed()) {
    const last = runs.at(-1);
    if (last?.decodes === step.decodes && last.prompts.length + step.prompts.length === 0) {
      runs[runs.length - 1] = { ...last, count: last.count + 1, milliseconds: last.milliseconds + step.milliseconds };
    } else runs.push({ ...step, count: 1 });
  }
  return runs.slice(0, ROWS).map(({ prompts, decodes, milliseconds, count }) => {
    const slices = prompts.map(({ id, tokens }) => {
      const slice = element("span", { title: `Request ${id}` }, whole(tokens));
      Object.assign(slice.style, { flexGrow: tokens, background: `oklch(0.5 0.13 ${id * 137.5})` });
      return slice;
    });
    const cells = [
      element("div", { className: "slices" }, ...slices),
      whole(decodes),
      (milliseconds / count).toFixed(1),
      whole(count),
    ];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  });
}

/**
 * @param {Activity} activity
 * @returns {void}
 */
function show({ model, running, waiting, heldTokens, cache, totals, steps }) {
  if (samples.push({ time: performance.now(), totals }) > WINDOW) samples.shift();
  const seconds = (samples.at(-1).time - samples[0].time) / 1000;
  /** @type {(name: keyof Activity["totals"]) => string} */
  const rate = (name) => whole(seconds && Math.max(0, totals[name] - samples[0].totals[name]) / seconds);
  const promptTokens = totals.cachedTokens + totals.computedTokens;
  const texts = {
    status: `${model.name} on ${model.device}, context ${whole(model.contextLength)}`,
    "output-rate": rate("outputTokens"),
    "prompt-rate": rate("computedTokens"),
    running: `${running} of ${model.maxSequences}`,
    waiting: whole(waiting),
    "pool-text": `${whole(heldTokens)} of ${whole(model.kvTokens)} tokens held by running requests`,
    "cache-text": `Hits: ${whole(totals.cacheHits)} of ${whole(totals.requests)} requests, ${whole(totals.cachedTokens)} of ${whole(promptTokens)} prompt tokens. Entries: ${cache.entries}, with ${cache.onHost} on the host.`,
  };
  for (const [id, text] of Object.entries(texts)) if (byId(id).textContent !== text) byId(id).textContent = text;
  byId("pool").value = heldTokens / model.kvTokens;
  byId("cache").value = promptTokens && totals.cachedTokens / promptTokens;
  byId("steps").replaceChildren(...stepRows(steps));
}

/** @returns {Promise<void>} */
async function poll() {
  try {
    if (!document.hidden) show(await (await call("activity")).json());
  } catch (error) {
    byId("status").textContent = error.message;
  }
  setTimeout(poll, POLL_MS);
}

poll();
