// The list of chats.
/** @import { Chat } from "../state/chat.js" */
import { byId, element, iconButton, setChildren, setText } from "../dom.js";
import { markdownOf } from "../state/chat.js";
import { allChats, chatsChanged, currentChat, deleteChat, isAnswering, openChat, renameChat } from "../state/chats.js";

/**
 * @param {Chat} chat
 * @returns {void}
 */
function download(chat) {
  const href = URL.createObjectURL(new Blob([markdownOf(chat)], { type: "text/markdown" }));
  element("a", { href, download: `${chat.title}.md` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {Chat} chat
 * @returns {void}
 */
function rename(chat) {
  const title = prompt("The chat's name", chat.title)?.trim();
  if (title) renameChat(chat, title);
}

/**
 * @param {Chat} chat
 * @returns {{ item: HTMLElement, link: HTMLElement }}
 */
function newRow(chat) {
  const link = element("a", { href: `#${chat.id}` });
  link.addEventListener("click", (event) => {
    // With these keys, the browser opens the chat in another tab.
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openChat(chat);
  });
  const buttons = [
    iconButton("edit", "Rename chat", () => rename(chat)),
    iconButton("download", "Download as Markdown", () => download(chat)),
    iconButton("trash", "Delete chat", () => deleteChat(chat)),
  ];
  return { item: element("li", {}, link, ...buttons), link };
}

/** @type {WeakMap<Chat, ReturnType<typeof newRow>>} */
const rows = new WeakMap();

/**
 * @param {Chat} chat
 * @returns {HTMLElement}
 */
function rowOf(chat) {
  const row = rows.get(chat) ?? newRow(chat);
  rows.set(chat, row);
  setText(row.link, chat.title);
  row.link.title = `${chat.title}\n${new Date(chat.updatedAt).toLocaleString()}`;
  row.link.ariaCurrent = chat === currentChat() ? "page" : null;
  row.link.classList.toggle("answering", isAnswering(chat));
  return row.item;
}

/** @returns {void} */
export function mountSidebar() {
  const search = byId("search", HTMLInputElement);

  function render() {
    const wanted = search.value.trim().toLowerCase();
    const found = allChats().filter((chat) => !wanted || markdownOf(chat).toLowerCase().includes(wanted));
    setChildren(byId("chats"), found.map(rowOf));
    setText(byId("no-chats"), found.length > 0 ? "" : wanted ? "No chat has that text." : "Your chats will be here.");
    const title = currentChat()?.title;
    document.title = title ? `${title} · Luce` : "Luce";
  }

  chatsChanged.listen(render);
  search.addEventListener("input", render);
  byId("new-chat").addEventListener("click", () => openChat(undefined));
}
