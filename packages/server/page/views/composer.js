// The message box. Stop is never where Send is, so the second click of a double one can't cancel the first.
import { byId, fitToText, focusIfKeyboard, submitOnEnter } from "../dom.js";
import {
  allChats,
  ask,
  chatOpened,
  chatsChanged,
  currentChat,
  currentId,
  isAnswering,
  questionReturned,
  stopAnswer,
} from "../state/chats.js";
import { imagesChanged, imagesOf, setImages } from "../state/images.js";
import { draftOf, preferences, setDraft, setPreferences } from "../state/preferences.js";

/** @returns {void} */
export function mountComposer() {
  const [box, think] = [byId("question", HTMLTextAreaElement), byId("think", HTMLInputElement)];
  const canSend = () => (box.value.trim() !== "" || imagesOf(currentId()).length > 0) && !isAnswering(currentChat());

  function render() {
    byId("stop").hidden = !isAnswering(currentChat());
    // A click on a button that is really disabled would take the focus from the box.
    byId("send").ariaDisabled = String(!canSend());
    think.checked = preferences().think;
  }

  function showDraft() {
    box.value = draftOf(currentId());
    fitToText(box);
    render();
  }

  submitOnEnter(box);
  box.addEventListener("input", () => {
    setDraft(currentId(), box.value);
    fitToText(box);
    render();
  });
  think.addEventListener("change", () => setPreferences({ think: think.checked }));
  byId("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    focusIfKeyboard(box);
    if (!canSend()) return;
    const images = imagesOf(currentId());
    setDraft(currentId(), "");
    setImages(currentId(), []);
    ask({ question: box.value, images });
  });
  byId("stop").addEventListener("click", () => {
    stopAnswer(currentChat());
    focusIfKeyboard(box);
  });

  chatsChanged.listen(render);
  imagesChanged.listen(render);
  chatOpened.listen(() => {
    showDraft();
    focusIfKeyboard(box);
  });
  questionReturned.listen((chat, { question, images = [] }) => {
    const home = allChats().includes(chat) ? chat.id : "";
    // Whatever the user has typed meanwhile stays, after it.
    const ids = [...new Set([chat.id, home])];
    setDraft(home, [question, ...ids.map(draftOf)].filter(Boolean).join("\n\n"));
    setImages(home, [...images, ...ids.flatMap(imagesOf)]);
    if (home === currentId()) showDraft();
  });
}
