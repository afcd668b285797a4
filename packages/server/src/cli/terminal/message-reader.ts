import { createInterface, type Interface, type Key } from "node:readline";
import { PassThrough } from "node:stream";

/** With bracketed paste, a terminal marks pasted text, so its line breaks can be told from the Enter key. */
const [PASTE_MARKS_ON, PASTE_MARKS_OFF] = ["\x1b[?2004h", "\x1b[?2004l"];

/** Reads messages that are typed at a terminal. Pasted lines, and lines that end in a backslash, make one message. */
export class MessageReader implements Disposable {
  /** While set, Ctrl-C calls this. Otherwise it drops what is typed, or ends the input if nothing is. */
  onInterrupt: (() => void) | undefined;
  readonly #editor: Interface;
  readonly #messages = new PassThrough({ objectMode: true });
  #lines: string[] = [];
  #pasting = false;

  constructor(signal: AbortSignal) {
    this.#editor = createInterface({ input: process.stdin, output: process.stderr, signal })
      .on("line", (line) => this.#addLine(line))
      .on("SIGINT", () => (this.onInterrupt ?? (() => this.#discard()))())
      .on("close", () => this.#messages.end());
    process.stdin.on("keypress", this.#trackPaste);
    if (this.#editor.terminal) process.stderr.write(PASTE_MARKS_ON);
  }

  readonly #trackPaste = (_: unknown, { name }: Key): void => {
    if (name === "paste-start" || name === "paste-end") this.#pasting = name === "paste-start";
  };

  #addLine(line: string): void {
    const continued = !this.#pasting && line.endsWith("\\");
    this.#lines.push(continued ? line.slice(0, -1) : line);
    if (this.#pasting || continued) this.#prompt();
    else this.#messages.write(this.#lines.splice(0).join("\n"));
  }

  #discard(): void {
    if (this.#editor.line === "" && this.#lines.length === 0) {
      this.#editor.close();
      return;
    }
    this.#lines = [];
    this.#editor.write(null, { ctrl: true, name: "e" });
    this.#editor.write(null, { ctrl: true, name: "u" });
    this.#prompt();
  }

  #prompt(): void {
    if (this.#messages.writableEnded) return;
    this.#editor.setPrompt(this.#lines.length > 0 ? ". " : "> ");
    this.#editor.prompt(true);
  }

  /** Prompts for each message when the caller is ready for it. */
  async *[Symbol.asyncIterator](): AsyncGenerator<string, void> {
    this.#prompt();
    for await (const message of this.#messages) {
      if (message.trim() !== "") yield message;
      this.#prompt();
    }
  }

  [Symbol.dispose](): void {
    process.stdin.off("keypress", this.#trackPaste);
    process.stderr.write(this.#editor.terminal ? `${PASTE_MARKS_OFF}\n` : "");
    this.#editor.close();
  }
}
