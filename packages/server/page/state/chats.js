// All chats, and what the user can do to them. The address's fragment names the open one, so Back and reload work.
/** @import { Chat, Fork, Question } from "./chat.js" */
import { writeAnswer } from "./answer.js";
import { eraseChat, storeChat, storedChats, storedElsewhere } from "./archive.js";
import { endOf, newChat, newTurn } from "./chat.js";
import { notices, Signal } from "./signal.js";

/** How often an answer is stored while it is written. */
const STORE_MS = 1000;

/** @type {Map<string, Chat>} */
const chats = new Map();
/**
 * The chats that are being answered. Several may be at once.
 * @type {Map<Chat, AbortController>}
 */
const answering = new Map();

/** @type {Signal<[]>} */
export const chatsChanged = new Signal();
/** @type {Signal<[]>} */
export const chatOpened = new Signal();
/** @type {Signal<[Chat]>} */
export const answerGrew = new Signal();
/**
 * A new question got no answer at all, and has left its chat. If it was the first, the chat is gone too.
 * @type {Signal<[chat: Chat, asked: Question]>}
 */
export const questionReturned = new Signal();

/** @returns {Chat[]} The latest first. */
export const allChats = () => [...chats.values()].sort((a, b) => b.updatedAt - a.updatedAt);

/** @returns {Chat | undefined} None in a new chat, until its first question is sent. */
export const currentChat = () => chats.get(location.hash.slice(1));

/** @returns {string} Empty in a new chat. */
export const currentId = () => currentChat()?.id ?? "";

/** @type {(chat: Chat | undefined) => boolean} */
export const isAnswering = (chat) => chat !== undefined && answering.has(chat);

/** @returns {void} */
function announceOpened() {
  chatOpened.emit();
  chatsChanged.emit();
}

/** @returns {Promise<void>} */
export async function loadChats() {
  for (const chat of await storedChats()) chats.set(chat.id, chat);
  addEventListener("popstate", announceOpened);
  addEventListener("pagehide", () => {
    for (const chat of answering.keys()) if (chats.has(chat.id)) storeChat(chat);
  });
  storedElsewhere.listen((id, chat) => {
    if (isAnswering(chats.get(id))) return;
    if (chat) chats.set(id, chat);
    else chats.delete(id);
    chatsChanged.emit();
  });
  announceOpened();
}

/**
 * @param {Chat | undefined} chat None for a new one.
 * @param {"pushState" | "replaceState"} [method]
 * @returns {void}
 */
export function openChat(chat, method = chat === currentChat() ? "replaceState" : "pushState") {
  history[method](null, "", chat ? `#${chat.id}` : location.pathname + location.search);
  announceOpened();
}

/**
 * @param {Chat} chat
 * @returns {void}
 */
function keep(chat) {
  chats.set(chat.id, chat);
  storeChat(chat);
  chatsChanged.emit();
}

/**
 * @param {Chat} chat
 * @returns {void}
 */
function discard(chat) {
  if (chat === currentChat()) openChat(undefined, "replaceState");
  chats.delete(chat.id);
  eraseChat(chat.id);
  chatsChanged.emit();
}

/**
 * @param {Chat} chat
 * @returns {void}
 */
export function deleteChat(chat) {
  stopAnswer(chat);
  discard(chat);
  notices.emit(`Deleted “${chat.title}”.`, { label: "Undo", run: () => keep(chat) });
}

/** @type {(chat: Chat, title: string) => void} */
export const renameChat = (chat, title) => keep(Object.assign(chat, { title }));

/**
 * @param {Chat} chat
 * @param {Fork} fork
 * @param {number} version
 * @returns {void}
 */
export function showVersion(chat, fork, version) {
  fork.shown = version;
  keep(chat);
}

/** @type {(chat: Chat | undefined) => void} */
export const stopAnswer = (chat) => chat && answering.get(chat)?.abort();

/**
 * Adds a version of a turn, and has it answered. If nothing at all comes, the chat is left as it was.
 * @param {Chat} chat
 * @param {Fork} fork
 * @param {Question} asked
 * @returns {Promise<boolean>} Whether the version stayed.
 */
export async function addVersion(chat, fork, asked) {
  if (answering.has(chat)) return false;
  const [turn, shownBefore, controller] = [newTurn(asked), fork.shown, new AbortController()];
  fork.shown = fork.versions.push(turn) - 1;
  chat.updatedAt = Date.now();
  answering.set(chat, controller);
  keep(chat);

  let storedAt = performance.now();
  await writeAnswer(chat, turn.answer, controller.signal, () => {
    answerGrew.emit(chat);
    if (performance.now() - storedAt < STORE_MS || controller.signal.aborted) return;
    storedAt = performance.now();
    storeChat(chat);
  });
  answering.delete(chat);
  // The chat may have been deleted meanwhile.
  if (!chats.has(chat.id)) return true;

  const stays = turn.answer.tokens > 0 || turn.answer.prompt !== undefined;
  if (!stays) {
    fork.versions.pop();
    fork.shown = shownBefore;
  }
  if (chat.first.versions.length > 0) keep(chat);
  else discard(chat);
  if (!stays && turn.answer.error) notices.emit(turn.answer.error);
  return stays;
}

/**
 * Adds a question to the open chat, or starts a chat with it.
 * @param {Question} asked
 * @returns {Promise<void>}
 */
export async function ask(asked) {
  const chat = currentChat() ?? newChat(asked.question);
  chats.set(chat.id, chat);
  openChat(chat, "replaceState");
  if (await addVersion(chat, endOf(chat), asked)) return;
  questionReturned.emit(chat, asked);
}
