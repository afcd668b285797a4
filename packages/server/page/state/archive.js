// Chats are stored in IndexedDB, a record for each, so that two tabs overwrite each other only in the same chat.
/** @import { Chat } from "./chat.js" */
import { notices, Signal } from "./signal.js";

const VERSION = 1;
const STORE = "chats";

/**
 * Another tab has stored a chat, or with no chat has deleted it.
 * @type {Signal<[id: string, chat: Chat | undefined]>}
 */
export const storedElsewhere = new Signal();
const otherTabs = new BroadcastChannel(`luce.v${VERSION}.chats`);
otherTabs.onmessage = (/** @type {MessageEvent} */ { data }) => storedElsewhere.emit(data.id, data.chat);

/** @type {Promise<IDBDatabase>} */
const database = new Promise((resolve, reject) => {
  const request = indexedDB.open("luce", VERSION);
  request.onupgradeneeded = () => request.result.createObjectStore(STORE, { keyPath: "id" });
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

/**
 * If the browser refuses, the user is told, and the page goes on with the chats in its memory.
 * @template Result
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => IDBRequest<Result>} work
 * @returns {Promise<Result | undefined>}
 */
async function transact(mode, work) {
  try {
    const transaction = (await database).transaction(STORE, mode);
    const request = work(transaction.objectStore(STORE));
    transaction.commit();
    return await new Promise((resolve, reject) => {
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    });
  } catch {
    notices.emit("This browser's storage is full or turned off, so a reload may lose chats.");
    return undefined;
  }
}

/** @returns {Promise<Chat[]>} */
export async function storedChats() {
  return (await transact("readonly", (store) => store.getAll())) ?? [];
}

/**
 * @param {Chat} chat
 * @returns {void}
 */
export function storeChat(chat) {
  transact("readwrite", (store) => store.put(chat));
  otherTabs.postMessage({ id: chat.id, chat });
}

/**
 * @param {string} id
 * @returns {void}
 */
export function eraseChat(id) {
  transact("readwrite", (store) => store.delete(id));
  otherTabs.postMessage({ id });
}
