// Bounds on a JSON body's structure. They are checked as its bytes arrive, before parsing could build anything.
import { HttpError } from "../protocols/errors.ts";

const MAX_DEPTH = 128;
/** Eight prompts of 262,144 token ids. */
const MAX_VALUES = 2 ** 21;
const MAX_CONTAINERS = 250_000;
const MAX_KEYS = 20_000;

const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_LIST, OPEN_OBJECT, CLOSE_LIST, CLOSE_OBJECT] = Buffer.from('"\\,:[{]}');

function refuse(excess: string): never {
  throw new HttpError(413, "request_too_large", `the body ${excess}; send less`);
}

export class JsonLimits {
  #inString = false;
  #escaped = false;
  #values = 0;
  #containers = 0;
  /** A stack with the count of keys so far in each open list or object. */
  readonly #keys: number[] = [];

  /** Text that is not JSON may pass, and is left to the parser. */
  check(chunk: Uint8Array): void {
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (this.#escaped) this.#escaped = false;
      else if (byte === QUOTE) this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = byte === BACKSLASH;
      else if (byte === COMMA) this.#value();
      else if (byte === COLON) this.#key();
      else if (byte === OPEN_LIST || byte === OPEN_OBJECT) this.#open();
      else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) this.#keys.pop();
    }
  }

  #value(): void {
    if (++this.#values > MAX_VALUES) refuse(`has over ${MAX_VALUES} values`);
  }

  #key(): void {
    const last = this.#keys.length - 1;
    if (last >= 0 && ++this.#keys[last]! > MAX_KEYS) refuse(`has an object with over ${MAX_KEYS} keys`);
  }

  #open(): void {
    if (++this.#containers > MAX_CONTAINERS) refuse(`has over ${MAX_CONTAINERS} lists and objects`);
    if (this.#keys.push(0) > MAX_DEPTH) refuse(`is nested over ${MAX_DEPTH} deep`);
  }
}
