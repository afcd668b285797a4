// The line above the message box, for errors and for undoing a deletion.
import { byId, element, iconButton } from "../dom.js";
import { chatOpened } from "../state/chats.js";
import { notices } from "../state/signal.js";

/** @returns {void} */
export const clearNotice = () => byId("notice").replaceChildren();

/** @returns {void} */
export function mountNotice() {
  notices.listen((text, action) => {
    const onclick = () => {
      clearNotice();
      action?.run();
    };
    const buttons = action ? [element("button", { type: "button", onclick }, action.label)] : [];
    byId("notice").replaceChildren(element("p", {}, text), ...buttons, iconButton("close", "Dismiss", clearNotice));
    byId("notice").classList.toggle("error", !action);
  });
  chatOpened.listen(clearNotice);
}
