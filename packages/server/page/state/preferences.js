/**
 * @typedef {object} Preferences
 * @property {string} apiKey
 * @property {string} system The system prompt.
 * @property {boolean} think
 * @property {Record<string, number>} sampling By the names that a request has for them.
 * @property {Record<string, boolean>} panels Whether each is open, on a screen that has room for it.
 */

const PREFIX = "luce.v1.";

/** @type {Preferences} */
const DEFAULTS = { apiKey: "", system: "", think: true, sampling: {}, panels: {} };

/**
 * What the browser refused to store, because its storage is full or turned off. It lasts until a reload.
 * @type {Map<string, string>}
 */
const unsaved = new Map();

/**
 * @param {"localStorage" | "sessionStorage"} area
 * @param {string} name
 * @returns {any} Null if there is no such value, or if it is damaged.
 */
function read(area, name) {
  try {
    return JSON.parse(unsaved.get(name) ?? window[area].getItem(PREFIX + name) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {"localStorage" | "sessionStorage"} area
 * @param {string} name
 * @param {unknown} value
 * @returns {void}
 */
function write(area, name, value) {
  const json = JSON.stringify(value);
  try {
    window[area].setItem(PREFIX + name, json);
    unsaved.delete(name);
  } catch {
    unsaved.set(name, json);
  }
}

/**
 * They are read at each use, so that all tabs agree.
 * @returns {Preferences}
 */
export const preferences = () => ({ ...DEFAULTS, ...read("localStorage", "preferences") });

/** @type {(changes: Partial<Preferences>) => void} */
export const setPreferences = (changes) => write("localStorage", "preferences", { ...preferences(), ...changes });

/**
 * A chat's unsent text, which belongs to this tab.
 * @type {(chatId: string) => string}
 */
export const draftOf = (chatId) => read("sessionStorage", `draft.${chatId}`) ?? "";

/** @type {(chatId: string, text: string) => void} */
export const setDraft = (chatId, text) => write("sessionStorage", `draft.${chatId}`, text);
