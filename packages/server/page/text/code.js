import { element } from "../dom.js";
import hljs from "../vendor/highlight.js";
import { copyButton } from "./copy.js";

/** A growing block is coloured anew at each update, which would make the page stutter beyond this length. */
const MAX_COLOURED_CHARACTERS = 30_000;

/**
 * Colours each block of code, and puts its language and a copy button above it.
 * @param {HTMLElement} root
 * @returns {void}
 */
export function decorateCode(root) {
  for (const code of root.querySelectorAll("pre > code")) {
    const text = code.textContent.replace(/\n$/, "");
    const language = /^language-(.*)/.exec(code.className)?.[1] ?? "";
    if (hljs.getLanguage(language) && text.length <= MAX_COLOURED_CHARACTERS) {
      // highlight.js escapes the text, and adds only spans.
      code.innerHTML = hljs.highlight(text, { language, ignoreIllegals: true }).value;
    }
    const caption = element(
      "figcaption",
      {},
      element("span", {}, language),
      copyButton("Copy code", () => text),
    );
    code.parentElement?.replaceWith(element("figure", {}, caption, element("pre", {}, code.cloneNode(true))));
  }
}
