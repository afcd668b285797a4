/** @import { Activity, ModelInfo } from "@luce/qwen" */
import { call, Refusal } from "./api.js";
import { preferences, setPreferences } from "./preferences.js";
import { Signal } from "./signal.js";

/**
 * @typedef {Activity & { model: ModelInfo }} Report
 * @typedef {"offline" | "loading" | "draining" | "lost" | "needsKey" | "wrongKey"} Trouble
 * @typedef {{ report: Report, trouble?: undefined } | { report?: undefined, trouble: Trouble }} ServerState
 */

const POLL_MS = 500;
const TIMEOUT_MS = 5000;

/** @type {Signal<[ServerState]>} */
export const serverPolled = new Signal();

/** @returns {Promise<ServerState>} */
async function ask() {
  const options = { signal: AbortSignal.timeout(TIMEOUT_MS) };
  const hasKey = preferences().apiKey !== "";
  try {
    const { status } = await (await fetch("health", options)).json();
    if (status === "loading" || status === "draining" || status === "lost") return { trouble: status };
    return { report: await (await call("activity", options)).json() };
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) return { trouble: hasKey ? "wrongKey" : "needsKey" };
    return { trouble: "offline" };
  }
}

/**
 * Polls for as long as the page is open, whatever the answer, so that it recovers when the server does.
 * @returns {Promise<void>}
 */
export async function watchServer() {
  const state = document.hidden ? undefined : await ask();
  setTimeout(watchServer, POLL_MS);
  if (state) serverPolled.emit(state);
}

/**
 * @param {string} apiKey
 * @returns {Promise<void>}
 */
export async function tryKey(apiKey) {
  setPreferences({ apiKey });
  serverPolled.emit(await ask());
}
