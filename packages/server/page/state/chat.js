// A chat is a tree of plain data: editing a question or retrying an answer adds a version, and loses nothing.
/** @import { Message } from "./api.js" */

/**
 * @typedef {object} Answer
 * @property {string} content
 * @property {string} reasoning
 * @property {"unfinished" | "done" | "tokenLimit" | "contextFull" | "stopped" | "failed"} ending
 * @property {string} [error] Why it failed.
 * @property {number} tokens
 * @property {number} firstTokenMs From the request until the first token.
 * @property {number} writingMs From the first token until the latest.
 * @property {number} reasoningMs The part of that which went into reasoning.
 * @property {{ tokens: number, cached: number }} [prompt]
 *
 * @typedef {{ question: string, images?: string[] }} Question Images are data URLs.
 * @typedef {Question & { answer: Answer, next: Fork }} Turn
 * @typedef {{ versions: Turn[], shown: number }} Fork The versions of a turn. At the end of a chat there are none.
 * @typedef {{ id: string, title: string, updatedAt: number, first: Fork }} Chat
 */

const TITLE_CHARACTERS = 80;

/** @returns {Fork} */
const emptyFork = () => ({ versions: [], shown: 0 });

/**
 * @param {string} question
 * @returns {Chat}
 */
export function newChat(question) {
  // `randomUUID` is missing from a page that a phone gets over plain HTTP.
  const id = Array.from(crypto.getRandomValues(new Uint32Array(2)), (word) => word.toString(36)).join("");
  const start = question
    .trim()
    .slice(0, 10 * TITLE_CHARACTERS)
    .replace(/\s+/g, " ");
  return {
    id,
    title: [...start].slice(0, TITLE_CHARACTERS).join("") || "An image",
    updatedAt: Date.now(),
    first: emptyFork(),
  };
}

/**
 * @param {Question} asked
 * @returns {Turn}
 */
export function newTurn({ question, images }) {
  const times = { firstTokenMs: 0, writingMs: 0, reasoningMs: 0 };
  return {
    question,
    images,
    answer: { content: "", reasoning: "", ending: "unfinished", tokens: 0, ...times },
    next: emptyFork(),
  };
}

/**
 * The turns that are shown, in order, each with the fork of which it is a version.
 * @param {Chat} chat
 * @returns {{ fork: Fork, turn: Turn }[]}
 */
export function shownTurns(chat) {
  const path = [];
  let fork = chat.first;
  for (let turn = fork.versions[fork.shown]; turn; turn = fork.versions[fork.shown]) {
    path.push({ fork, turn });
    fork = turn.next;
  }
  return path;
}

/**
 * Where the next question goes.
 * @type {(chat: Chat) => Fork}
 */
export const endOf = (chat) => shownTurns(chat).at(-1)?.turn.next ?? chat.first;

/**
 * @param {Question} asked
 * @returns {Message["content"]}
 */
function contentOf({ question, images = [] }) {
  if (images.length === 0) return question;
  const parts = images.map((url) => /** @type {const} */ ({ type: "image_url", image_url: { url } }));
  return [...parts, { type: "text", text: question }];
}

/**
 * The prompt for the last turn that is shown.
 * @param {Chat} chat
 * @param {string} system
 * @returns {Message[]}
 */
export function promptOf(chat, system) {
  /** @type {Message[]} */
  const messages = system.trim() ? [{ role: "system", content: system }] : [];
  for (const { turn } of shownTurns(chat)) {
    // The reasoning goes back too, so that the server finds the whole earlier turn in its cache.
    const { content, reasoning } = turn.answer;
    messages.push(
      { role: "user", content: contentOf(turn) },
      { role: "assistant", content, reasoning_content: reasoning },
    );
  }
  return messages.slice(0, -1);
}

/**
 * @param {Chat} chat
 * @returns {string}
 */
export function markdownOf(chat) {
  const turns = shownTurns(chat).flatMap(({ turn: { question, images = [], answer } }) => {
    const pictures = images.map((url, index) => `![Image ${index + 1}](${url})`);
    return ["## You", ...pictures, question, "## Assistant", answer.content];
  });
  return `# ${[chat.title, ...turns].join("\n\n")}\n`;
}
