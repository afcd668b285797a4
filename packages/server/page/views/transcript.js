// The open chat's turns. The view follows a growing answer until the user scrolls up.
/** @import { Turn } from "../state/chat.js" */
import { byId, focusIfKeyboard, setChildren } from "../dom.js";
import { shownTurns } from "../state/chat.js";
import { answerGrew, chatOpened, chatsChanged, currentChat, isAnswering } from "../state/chats.js";
import { AnswerView } from "./answer.js";
import { QuestionView } from "./question.js";

/** Tokens can come faster than Markdown is laid out, so they are shown in batches. */
const MIN_PAUSE_MS = 50;
/** A very long answer takes longer to lay out. A pause of this many times as long keeps the page responsive. */
const PAUSE_FACTOR = 3;
const NEAR_END_PIXELS = 24;

/** @type {WeakMap<Turn, { question: QuestionView, answer: AnswerView }>} */
const views = new WeakMap();

/** @returns {HTMLElement[]} */
function updatedTurns() {
  const chat = currentChat();
  if (!chat) return [];
  const busy = isAnswering(chat);
  return shownTurns(chat).flatMap(({ fork, turn }, index, all) => {
    const view = views.get(turn) ?? {
      question: new QuestionView(chat, fork, turn),
      answer: new AnswerView(chat, fork, turn),
    };
    views.set(turn, view);
    view.question.update(busy);
    view.answer.update(busy, busy && index === all.length - 1);
    return [view.question.root, view.answer.root];
  });
}

/** @returns {void} */
export function mountTranscript() {
  const [scroller, turns, toEnd] = [byId("scroller"), byId("turns"), byId("to-end")];
  let following = true;
  let lastTop = 0;
  let updateIsDue = false;
  let renderMs = 0;

  function followOrOffer() {
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PIXELS;
    following = isAtEnd || (following && scroller.scrollTop >= lastTop);
    lastTop = scroller.scrollTop;
    toEnd.hidden = following;
  }

  function scrollIfFollowing() {
    if (following) scroller.scrollTop = scroller.scrollHeight;
    lastTop = scroller.scrollTop;
    toEnd.hidden = following;
  }

  function follow() {
    following = true;
    scrollIfFollowing();
  }

  function render() {
    const startedAt = performance.now();
    updateIsDue = false;
    // The user may have scrolled since the last frame, and that event has not come yet.
    followOrOffer();
    const hadFocus = turns.contains(document.activeElement);
    setChildren(turns, updatedTurns());
    byId("welcome").hidden = turns.childElementCount > 0;
    if (hadFocus && !turns.contains(document.activeElement)) focusIfKeyboard(byId("question", HTMLTextAreaElement));
    scrollIfFollowing();
    renderMs = performance.now() - startedAt;
  }

  scroller.addEventListener("scroll", followOrOffer);
  toEnd.addEventListener("click", follow);
  // A growing message box, or a touch keyboard, makes the view shorter.
  new ResizeObserver(scrollIfFollowing).observe(scroller);
  chatOpened.listen(follow);
  chatsChanged.listen(render);
  answerGrew.listen((chat) => {
    if (updateIsDue || chat !== currentChat()) return;
    updateIsDue = true;
    setTimeout(render, Math.max(MIN_PAUSE_MS, PAUSE_FACTOR * renderMs));
  });
}
