import { element, iconButton } from "../dom.js";
import { icon } from "../icons.js";

const CONFIRM_MS = 1500;

/**
 * @param {string} text
 * @returns {Promise<void>}
 */
async function copy(text) {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // A page that comes over plain HTTP from another machine has no `navigator.clipboard`.
  const focused = document.activeElement;
  const box = element("textarea", { value: text, readOnly: true, className: "unseen" });
  document.body.append(box);
  box.select();
  const copied = document.execCommand("copy");
  box.remove();
  if (focused instanceof HTMLElement) focused.focus();
  if (!copied) throw new Error("the browser refused to copy");
}

/**
 * @param {string} label
 * @param {() => string} text
 * @returns {HTMLButtonElement}
 */
export function copyButton(label, text) {
  const button = iconButton("copy", label, async () => {
    const confirmation = await copy(text()).then(
      () => [icon("check"), "Copied"],
      () => [icon("close"), "The browser refused"],
    );
    button.replaceChildren(...confirmation);
    setTimeout(() => button.replaceChildren(icon("copy")), CONFIRM_MS);
  });
  return button;
}
