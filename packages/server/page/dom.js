/** @import { IconName } from "./icons.js" */
import { icon } from "./icons.js";

/**
 * @template {HTMLElement} [Kind=HTMLElement]
 * @param {string} id
 * @param {new () => Kind} [kind]
 * @returns {Kind}
 */
export function byId(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof (kind ?? HTMLElement))) throw new Error(`the page lacks #${id}`);
  return /** @type {Kind} */ (found);
}

/**
 * Strings among the children are text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * Leaves unchanged text alone, so that a selection survives and a screen reader does not repeat it.
 * @param {HTMLElement} target
 * @param {string} text
 * @returns {void}
 */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/**
 * Like `replaceChildren`, but children that stay are not moved, and so keep their focus and selection.
 * @param {Element} parent
 * @param {Element[]} children
 * @returns {void}
 */
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  for (const [index, child] of children.entries()) {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  }
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => void} onclick
 * @returns {HTMLButtonElement}
 */
export function iconButton(name, label, onclick) {
  return element("button", { type: "button", title: label, ariaLabel: label, onclick }, icon(name));
}

/**
 * Gives the buttons of index.html the icons that they name.
 * @returns {void}
 */
export function decorateButtons() {
  for (const button of document.querySelectorAll("button")) {
    if (!button.dataset.icon) continue;
    button.prepend(icon(/** @type {IconName} */ (button.dataset.icon)));
    button.title = button.ariaLabel ?? button.textContent;
  }
}

const TOUCH = matchMedia("(pointer: coarse)");

/**
 * Focuses a text box, unless that would cover the page with a touch keyboard.
 * @param {HTMLTextAreaElement} box
 * @returns {void}
 */
export function focusIfKeyboard(box) {
  if (!TOUCH.matches) box.focus();
}

/**
 * Enter submits the box's form, and Shift+Enter starts a line. On a touch keyboard, which lacks that, Enter does.
 * @param {HTMLTextAreaElement} box
 * @returns {void}
 */
export function submitOnEnter(box) {
  box.addEventListener("keydown", (event) => {
    // Safari reports the Enter that ends an input method's composition only by the key code 229.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229 || TOUCH.matches) return;
    event.preventDefault();
    box.form?.requestSubmit();
  });
}

/**
 * Makes a text box as tall as its text. The style sheet limits the height.
 * @param {HTMLTextAreaElement} box
 * @returns {void}
 */
export function fitToText(box) {
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
}
