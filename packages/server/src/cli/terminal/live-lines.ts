const REDRAW_MS = 80;
const ERASE_BELOW = "\r\x1b[J";
/** With wrapping off a line takes one row whatever its characters' widths, so the rows can be counted. */
const [WRAP_OFF, WRAP_ON] = ["\x1b[?7l", "\x1b[?7h"];

/** Lines on stderr that are redrawn in place. Where stderr is no terminal, nothing is written. */
export class LiveLines {
  #rows = 0;
  #drawnAt = Number.NEGATIVE_INFINITY;

  /** Can be called at any rate: `lines` is asked only when a redraw is due. */
  show(lines: (columns: number) => string[]): void {
    const { isTTY, columns, rows } = process.stderr;
    if (!isTTY || performance.now() - this.#drawnAt < REDRAW_MS) return;
    const visible = lines(columns || 80).slice(0, (rows || 24) - 1);
    const text = visible.map((line) => `${line.replace(/\p{Cc}/gu, " ")}\n`).join("");
    process.stderr.write(this.#erasure() + WRAP_OFF + text + WRAP_ON);
    this.#rows = visible.length;
    this.#drawnAt = performance.now();
  }

  clear(): void {
    if (this.#rows > 0) process.stderr.write(this.#erasure());
    this.#rows = 0;
  }

  #erasure(): string {
    return this.#rows > 0 ? `\x1b[${this.#rows}A${ERASE_BELOW}` : "";
  }
}
