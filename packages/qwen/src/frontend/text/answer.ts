/** Length of the longest end of `text` with which `stop` begins. */
export function overlap(text: string, stop: string): number {
  let start = text.indexOf(stop[0]!, text.length - stop.length + 1);
  while (start >= 0 && !stop.startsWith(text.slice(start))) start = text.indexOf(stop[0]!, start + 1);
  return start < 0 ? 0 : text.length - start;
}

/** An answer's text as it comes, up to the first stop string. How it is cut makes no difference. */
export class AnswerText {
  /** The stop string that has ended the answer. */
  stoppedBy: string | undefined;
  readonly #stops: readonly string[];
  /** Text that may yet turn out to begin a stop string. */
  #held = "";

  /** No stop string may be empty. */
  constructor(stops: readonly string[]) {
    this.#stops = stops;
  }

  /** Gives the text that has become certain. With `last`, nothing is held back. */
  push(piece: string, last: boolean): string {
    const text = this.#held + piece;
    const [first] = this.#stops
      .map((stop) => ({ start: text.indexOf(stop), length: stop.length, stop }))
      .filter(({ start }) => start >= 0)
      .sort((a, b) => a.start + a.length - (b.start + b.length) || a.start - b.start);
    if (first) {
      this.stoppedBy = first.stop;
      return text.slice(0, first.start);
    }
    const certain = text.length - (last ? 0 : Math.max(0, ...this.#stops.map((stop) => overlap(text, stop))));
    this.#held = text.slice(certain);
    return text.slice(0, certain);
  }
}
