// Follows an answer's Markdown, to tell whether the model is quoting code at the end of it.

/** What may stand before a fence: indentation, and the markers of block quotes and list items. */
const FENCE_LINE = /^((?:[ \t>]|[-*+] |\d{1,9}[.)] )*)(`{3,}(?=[^`]*$)|~{3,})(.*)$/s;
/** Not Markdown, but models open a fence after a sentence, and close it straight after a tag. */
const LATE_OPENER = /^`{3,}[\w+-]*$/;
const EARLY_CLOSER = /<\/\w+>(`{3,})$/;

interface Fence {
  readonly run: string;
  readonly prefix: string;
  /** Models nest fences of one length in a block of Markdown, though the inner one would close it. */
  readonly isMarkdown: boolean;
}

export class CodeTracker {
  /** The text since the last line end. */
  line = "";
  /** The open fences, outermost first. */
  readonly #fences: Fence[] = [];
  /** The backticks of an inline span that was open at the start of the line. */
  #carried: string | undefined;
  /** A span goes on past its line only if it quotes a call, so that a stray backtick hides no call below it. */
  #spanQuotesCall = false;

  push(text: string): void {
    const [first, ...lines] = text.split("\n");
    this.line += first;
    for (const line of lines) {
      this.#endLine(this.line.trimEnd());
      this.line = line;
    }
  }

  /** Whether a call's markup that begins here is in a fence, an inline span or an indented block. */
  quotesCall(): boolean {
    if (this.#fences.length > 0 || FENCE_LINE.test(this.line) || /^( {4}|\t)\s*$/.test(this.line)) return true;
    this.#spanQuotesCall = this.#openSpan(this.line) !== undefined;
    return this.#spanQuotesCall;
  }

  /** The backticks that opened the span in which the line ends. */
  #openSpan(line: string): string | undefined {
    let open = this.#carried;
    for (const [run] of line.matchAll(/`+/g)) open = open === run ? undefined : (open ?? run);
    return open;
  }

  #endLine(line: string): void {
    const [, prefix = "", run, rest = ""] = FENCE_LINE.exec(line) ?? [];
    const info = rest.trim();
    const opened = run ? { run, prefix, isMarkdown: /^(markdown|md)$/i.test(info) } : undefined;
    const inner = this.#fences.at(-1);
    if (inner) {
      const isAligned = prefix.length < inner.prefix.length + 4 && (prefix.trim() === "" || inner.prefix.includes(">"));
      const closer = (isAligned && !info ? run : undefined) ?? EARLY_CLOSER.exec(line)?.[1];
      if (closer?.startsWith(inner.run)) this.#fences.pop();
      else if (opened && info && inner.isMarkdown && opened.run === inner.run) this.#fences.push(opened);
      return;
    }
    const span = run && run !== this.#carried ? undefined : this.#openSpan(line);
    if (opened && run !== this.#carried) this.#fences.push(opened);
    else if (span && LATE_OPENER.test(line.slice(line.lastIndexOf(span))))
      this.#fences.push({ run: span, prefix: "", isMarkdown: false });
    this.#spanQuotesCall &&= span !== undefined && line !== "" && this.#fences.length === 0;
    this.#carried = this.#spanQuotesCall ? span : undefined;
  }
}
