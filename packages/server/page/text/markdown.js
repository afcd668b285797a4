import { element, setChildren } from "../dom.js";
import DOMPurify from "../vendor/dompurify.js";
import { Marked } from "../vendor/marked.js";
import { decorateCode } from "./code.js";
import { escapeHtml, mathExtensions, typesetMath } from "./math.js";

const marked = new Marked({
  breaks: true,
  extensions: mathExtensions,
  // With no tokens for HTML, a model's tags are ordinary text.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    // An image's address could carry the chat to a stranger's server, so it is fetched only if the user opens it.
    image: ({ href, text }) => `<a href="${escapeHtml(href)}">Image: ${escapeHtml(text || href)}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
});

/** What Markdown gives, less anything that loads or runs. */
const ALLOWED = {
  ALLOWED_TAGS:
    "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre span strong table tbody td th thead tr ul".split(" "),
  ALLOWED_ATTR: ["align", "class", "href", "start", "title"],
};

/**
 * @param {string} html
 * @returns {HTMLElement}
 */
function block(html) {
  const root = element("div", {}, DOMPurify.sanitize(html, { ...ALLOWED, RETURN_DOM_FRAGMENT: true }) ?? "");
  for (const link of root.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
  decorateCode(root);
  typesetMath(root);
  return root;
}

/** Shows Markdown that grows. Only the blocks that changed are rebuilt, so the others can be selected and copied. */
export class MarkdownView {
  root = element("div", { className: "markdown" });
  #text = "";
  /** @type {{ html: string, node: HTMLElement }[]} */
  #blocks = [];

  /** @param {string} text */
  show(text) {
    if (text === this.#text) return;
    this.#text = text;
    this.#blocks = htmlBlocks(text).map((html, index) => {
      const before = this.#blocks[index];
      return before?.html === html ? before : { html, node: block(html) };
    });
    setChildren(
      this.root,
      this.#blocks.map(({ node }) => node),
    );
  }
}

/**
 * @param {string} text
 * @returns {string[]}
 */
function htmlBlocks(text) {
  try {
    return marked.lexer(text).flatMap((token) => marked.parser([token]) || []);
  } catch {
    // A model that is stuck in a loop can nest quotes or lists until the parser's stack overflows.
    return [`<pre>${escapeHtml(text)}</pre>`];
  }
}
