/** @import { TokenizerAndRendererExtension } from "../vendor/marked.js" */
import temml from "../vendor/temml.js";

const DISPLAY = /^(?:\$\$([^$]+)\$\$|\\\[((?:(?!\\\])[\s\S])+)\\\])/;
/** Dollars are a formula only with no space inside them and no digit after them, so "$5 and $6" stays text. */
const INLINE = /^(?:\$(?!\s)([^$`\n]*[^$`\s\\])\$(?!\w)|\\\((.+?)\\\))/;

/** @type {(text: string) => string} */
export const escapeHtml = (text) => text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);

/**
 * @param {"block" | "inline"} level
 * @param {"display" | "inline"} style
 * @param {RegExp} opening Finds where a formula may begin.
 * @param {RegExp} formula
 * @returns {TokenizerAndRendererExtension}
 */
function extension(level, style, opening, formula) {
  const name = `${level}-${style}-math`;
  return {
    name,
    level,
    start: (source) => opening.exec(source)?.index,
    tokenizer(source) {
      const match = formula.exec(source);
      return match ? { type: name, raw: match[0], text: match[1] ?? match[2] } : undefined;
    },
    renderer: ({ text }) => `<span data-math="${style}">${escapeHtml(text)}</span>`,
  };
}

/** These mark the formulas in Markdown, and `typesetMath` sets them once the HTML has been sanitised. */
export const mathExtensions = [
  extension("block", "display", /\n(?:\$\$[^$]+\$\$|\\\[)/, DISPLAY),
  extension("inline", "display", /\$\$|\\\[/, DISPLAY),
  extension("inline", "inline", /\$|\\\(/, INLINE),
];

/**
 * @param {HTMLElement} root
 * @returns {void}
 */
export function typesetMath(root) {
  for (const span of root.querySelectorAll("span")) {
    if (!span.dataset.math) continue;
    const source = span.textContent;
    try {
      temml.render(source, span, {
        displayMode: span.dataset.math === "display",
        throwOnError: true,
        maxSize: [20, 400],
      });
    } catch {
      // What is not LaTeX is shown as it was written.
      span.textContent = source;
    }
  }
  // A formula's `\label` becomes an id, which could be one of the page's own.
  for (const labelled of root.querySelectorAll("[id]")) labelled.removeAttribute("id");
}
