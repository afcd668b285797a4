/** @import { Chat, Fork, Question } from "../state/chat.js" */
import { element, fitToText, iconButton, submitOnEnter } from "../dom.js";
import { addVersion, isAnswering } from "../state/chats.js";
import { copyButton } from "../text/copy.js";
import { thumbnail } from "./attachments.js";
import { clearNotice } from "./notice.js";

/** What the user wrote, and the editor for it. */
export class QuestionView {
  root = element("article", { className: "question" });
  #edit;
  #resting;

  /**
   * @param {Chat} chat
   * @param {Fork} fork
   * @param {Question} asked
   */
  constructor(chat, fork, asked) {
    const { question: text, images = [] } = asked;
    this.#edit = iconButton("edit", "Edit", () => this.#openEditor(chat, fork, asked));
    const actions = element(
      "div",
      { className: "actions" },
      copyButton("Copy question", () => text),
      this.#edit,
    );
    const pictures = images.length > 0 ? [element("div", { className: "images" }, ...images.map(thumbnail))] : [];
    this.#resting = [...pictures, ...(text.trim() ? [element("p", { dir: "auto" }, text)] : []), actions];
    this.root.append(...this.#resting);
  }

  /** @param {boolean} chatIsBusy */
  update(chatIsBusy) {
    this.#edit.disabled = chatIsBusy;
  }

  /**
   * @param {Chat} chat
   * @param {Fork} fork
   * @param {Question} asked
   */
  #openEditor(chat, fork, { question: text, images }) {
    const close = () => {
      this.root.replaceChildren(...this.#resting);
      this.#edit.focus();
    };
    const box = element("textarea", { value: text, ariaLabel: "Edited question", rows: 1 });
    const cancel = element("button", { type: "button", onclick: close }, "Cancel");
    const save = element("button", { className: "primary" }, "Ask again");
    const form = element("form", {}, box, element("div", { className: "buttons" }, cancel, save));
    submitOnEnter(box);
    box.addEventListener("input", () => fitToText(box));
    box.addEventListener("keydown", ({ key }) => key === "Escape" && close());
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (!(box.value.trim() || images?.length) || isAnswering(chat)) return;
      clearNotice();
      // If the new version is refused, this one is shown again, with the edited text still in its editor.
      if (await addVersion(chat, fork, { question: box.value, images })) this.root.replaceChildren(...this.#resting);
      else box.focus();
    });
    this.root.replaceChildren(form);
    fitToText(box);
    box.focus();
  }
}
