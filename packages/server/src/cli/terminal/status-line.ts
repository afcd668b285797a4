/** StatusLine on stderr. A terminal gets a status line that rewrites itself; a log gets one every so often. */
export class StatusLine {
  #lastWrite = performance.now();

  /** Prints a permanent line. */
  line(text: string): void {
    this.clear();
    process.stderr.write(`${text}\n`);
    this.#lastWrite = performance.now();
  }

  /** Shows the current status. It is throttled, so it can be called at any rate. */
  status(text: string): void {
    const { isTTY, columns } = process.stderr;
    if (performance.now() - this.#lastWrite < (isTTY ? 100 : 10_000)) return;
    this.clear();
    process.stderr.write(isTTY ? text.slice(0, (columns || 80) - 1) : `${text}\n`);
    this.#lastWrite = performance.now();
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  }
}
