// What the engine is doing, in words that need no knowledge of it.
/** @import { StepRecord } from "@luce/qwen" */
/** @import { Report } from "../state/server.js" */
import { byId, element, setText } from "../dom.js";
import { serverPolled } from "../state/server.js";
import { counted, duration, figure, whole } from "../text/format.js";

/** Rates are over the polls of this long. */
const WINDOW_MS = 2500;
const MAX_LINES = 12;

/** @type {{ time: number, totals: Report["totals"] }[]} */
let samples = [];

/**
 * Newest first. Steps in a row that only write, to as many answers, become one line with their total time.
 * @param {readonly StepRecord[]} steps
 * @returns {(StepRecord & { count: number })[]}
 */
function mergeLikeSteps(steps) {
  /** @type {(StepRecord & { count: number })[]} */
  const lines = [];
  for (const step of steps.toReversed()) {
    const last = lines.at(-1);
    if (last?.decodes === step.decodes && last.prompts.length + step.prompts.length === 0) {
      lines[lines.length - 1] = { ...last, count: last.count + 1, milliseconds: last.milliseconds + step.milliseconds };
    } else lines.push({ ...step, count: 1 });
  }
  return lines.slice(0, MAX_LINES);
}

/**
 * @param {readonly StepRecord[]} steps
 * @returns {HTMLElement[]}
 */
function stepRows(steps) {
  const lines = mergeLikeSteps(steps);
  const widest = Math.max(
    ...lines.map(({ prompts, decodes }) => prompts.reduce((sum, { tokens }) => sum + tokens, decodes)),
  );
  /** @type {(className: string, count: number, title: string) => HTMLElement} */
  const bar = (className, count, title) => {
    const span = element("span", { className, title }, whole(count));
    span.style.flexBasis = `${(100 * count) / widest}%`;
    return span;
  };
  return lines.map(({ prompts, decodes, milliseconds, count }) => {
    const bars = [
      ...(decodes > 0 ? [bar("writing", decodes, `Wrote to ${counted(decodes, "answer")}`)] : []),
      ...prompts.map(({ id, tokens }) => bar("reading", tokens, `Read ${counted(tokens, "token")} of request ${id}`)),
    ];
    const cells = [element("div", { className: "bars" }, ...bars), duration(milliseconds / count), whole(count)];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  });
}

/**
 * @param {string} id
 * @param {number} part
 * @param {number} total
 * @param {(share: string) => string} sentence
 * @returns {void}
 */
function showShare(id, part, total, sentence) {
  byId(id, HTMLProgressElement).value = total && part / total;
  setText(byId(`${id}-text`), sentence(`${whole(part)} of ${whole(total)}`));
}

/**
 * @param {Report} report
 * @returns {void}
 */
function show({ model, running, waiting, heldTokens, totals, steps }) {
  const latest = { time: performance.now(), totals };
  samples = [...samples.filter(({ time }) => latest.time - time < WINDOW_MS), latest];
  const oldest = samples[0] ?? latest;
  const seconds = (latest.time - oldest.time) / 1000;
  /** @type {(name: keyof Report["totals"]) => string} */
  const rate = (name) => figure(seconds && Math.max(0, totals[name] - oldest.totals[name]) / seconds);
  setText(byId("output-rate"), rate("outputTokens"));
  setText(byId("prompt-rate"), rate("computedTokens"));
  setText(byId("running"), whole(running));
  setText(byId("max-running"), whole(model.maxSequences));
  setText(byId("waiting"), whole(waiting));

  const { cachedTokens, computedTokens, acceptedTokens, draftedTokens } = totals;
  const longest = `One chat can be ${whole(model.contextLength)} tokens long.`;
  showShare("pool", heldTokens, model.kvTokens, (share) => `Running requests hold ${share} tokens. ${longest}`);
  showShare(
    "cache",
    cachedTokens,
    cachedTokens + computedTokens,
    (share) => `${share} prompt tokens did not have to be read again.`,
  );
  showShare(
    "drafts",
    acceptedTokens,
    draftedTokens,
    (share) => `${share} guessed tokens were right, and saved a step each.`,
  );
  byId("drafts-part").hidden = draftedTokens === 0;
  byId("steps").replaceChildren(...stepRows(steps));
}

/** @returns {void} */
export function mountEngine() {
  serverPolled.listen(({ report }) => {
    // Old figures would pass for live ones.
    byId("engine-figures").hidden = !report;
    byId("engine-absent").hidden = Boolean(report);
    if (report) show(report);
    else samples = [];
  });
}
