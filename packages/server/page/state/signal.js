/**
 * Tells the views of one kind of event.
 * @template {unknown[]} Details
 */
export class Signal {
  /** @type {((...details: Details) => void)[]} */
  #listeners = [];

  /** @param {(...details: Details) => void} listener */
  listen(listener) {
    this.#listeners.push(listener);
  }

  /** @param {Details} details */
  emit(...details) {
    for (const listener of this.#listeners) listener(...details);
  }
}

/**
 * Something that the user has to know, and maybe what they can do about it.
 * @type {Signal<[text: string, action?: { label: string, run: () => void }]>}
 */
export const notices = new Signal();
