/** The length of the longest suffix of `text` that is a proper prefix of `stop`. */
export function overlap(text: string, stop: string): number {
  let start = text.indexOf(stop[0]!, text.length - stop.length + 1);
  while (start >= 0 && !stop.startsWith(text.slice(start))) start = text.indexOf(stop[0]!, start + 1);
  return start < 0 ? 0 : text.length - start;
}

/** Passes streamed text through, up to the first stop string. The result doesn't depend on how the stream was split. */
export class StopStringFilter {
  /** The stop string that has ended the answer. */
  stoppedBy: string | undefined;
  readonly #stops: readonly string[];
  /** Text that may yet turn out to begin a stop string. */
  #held = "";

  /** No stop string may be empty. */
  constructor(stops: readonly string[]) {
    this.#stops = stops;
  }

  /** Returns the text that can't be part of a stop string. With `last`, nothing is held back. */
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
