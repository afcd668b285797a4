/** @import { Answer, Chat, Fork, Turn } from "../state/chat.js" */
import { element, iconButton, setText } from "../dom.js";
import { addVersion, showVersion } from "../state/chats.js";
import { copyButton } from "../text/copy.js";
import { counted, duration, figure, whole } from "../text/format.js";
import { MarkdownView } from "../text/markdown.js";
import { clearNotice } from "./notice.js";

/** @type {Record<Answer["ending"], string>} */
const ENDINGS = {
  done: "",
  unfinished: "This answer was not finished.",
  stopped: "You stopped this answer.",
  failed: "This answer broke off.",
  tokenLimit: "This answer reached the token limit. Raise the limit in Settings, and retry.",
  contextFull: "This answer reached the token limit of the model's context. Start a new chat to go on.",
};

/**
 * @param {Answer} answer
 * @returns {string}
 */
function describeSpeed({ tokens, writingMs, firstTokenMs, prompt }) {
  if (tokens === 0) return "";
  const parts = [
    writingMs > 0 && `${figure((1000 * (tokens - 1)) / writingMs)} tokens/s`,
    counted(tokens, "token"),
    `first after ${duration(firstTokenMs)}`,
    prompt && `prompt ${whole(prompt.tokens)} (${whole(prompt.cached)} cached)`,
  ];
  // A narrow screen breaks the line only between the parts.
  return parts.flatMap((part) => (part ? part.replaceAll(" ", "\u00a0") : [])).join(" · ");
}

/** What the model wrote, how fast, why it ended, and the way to its other versions. */
export class AnswerView {
  root = element("article", { className: "answer" });
  #fork;
  #turn;
  #content = new MarkdownView();
  #reasoning = new MarkdownView();
  #summary = element("summary", {});
  #details = element("details", {}, this.#summary, this.#reasoning.root);
  #ending = element("p", { className: "ending" });
  #speed = element("small", { className: "speed" });
  #position = element("small", {});
  #versions;
  #previous;
  #next;
  #retry;
  /** Reasoning is open while it is written, and then closed, unless the user has chosen. */
  #userChose = false;

  /**
   * @param {Chat} chat
   * @param {Fork} fork
   * @param {Turn} turn
   */
  constructor(chat, fork, turn) {
    this.#fork = fork;
    this.#turn = turn;
    this.#previous = iconButton("previous", "Previous version", () => showVersion(chat, fork, fork.shown - 1));
    this.#next = iconButton("next", "Next version", () => showVersion(chat, fork, fork.shown + 1));
    this.#versions = element("span", { className: "versions" }, this.#previous, this.#position, this.#next);
    this.#retry = iconButton("retry", "Retry", () => {
      clearNotice();
      addVersion(chat, fork, turn);
    });
    const copy = copyButton("Copy answer", () => turn.answer.content);
    const actions = element("div", { className: "actions" }, this.#versions, copy, this.#retry, this.#speed);
    this.root.append(this.#details, this.#content.root, this.#ending, actions);
    this.#summary.addEventListener("click", () => {
      this.#userChose = true;
      this.#reasoning.show(turn.answer.reasoning);
    });
  }

  /**
   * @param {boolean} chatIsBusy
   * @param {boolean} isBeingWritten
   */
  update(chatIsBusy, isBeingWritten) {
    const { answer } = this.#turn;
    const { shown, versions } = this.#fork;
    this.root.ariaBusy = String(isBeingWritten);
    this.#details.hidden = answer.reasoning.trim() === "";
    if (!this.#userChose) this.#details.open = answer.content === "";
    if (this.#details.open) this.#reasoning.show(answer.reasoning);
    const isThinking = isBeingWritten && answer.content === "";
    setText(this.#summary, isThinking ? "Thinking…" : `Thought for ${duration(answer.reasoningMs)}`);
    this.#content.show(answer.content);

    setText(this.#ending, isBeingWritten ? "" : `${ENDINGS[answer.ending]} ${answer.error ?? ""}`.trim());
    setText(
      this.#speed,
      isBeingWritten && answer.tokens === 0 ? "Waiting for the first token…" : describeSpeed(answer),
    );
    setText(this.#position, `${shown + 1} / ${versions.length}`);
    this.#versions.hidden = versions.length === 1;
    this.#previous.disabled = chatIsBusy || shown === 0;
    this.#next.disabled = chatIsBusy || shown === versions.length - 1;
    this.#retry.disabled = chatIsBusy;
  }
}
