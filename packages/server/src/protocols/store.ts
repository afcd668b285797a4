import { LRUCache } from "lru-cache";

/** Texts by id. Any of them may have been dropped to make room. */
export interface Store {
  get(id: string): string | undefined;
  set(id: string, text: string): void;
  delete(id: string): void;
}

/** An allowance for an entry's key and its place in the cache. */
const ENTRY_BYTES = 256;

/** Gives each owner a store of its own. Together they stay within `bytes`, and drop what was used longest ago. */
export function sharedStore(bytes: number): (owner: number) => Store {
  const texts = new LRUCache<string, string>({
    // The cache takes no limit of 0, and no entry fits in 1.
    maxSize: Math.max(bytes, 1),
    // V8 takes up to two bytes for a character.
    sizeCalculation: (text) => ENTRY_BYTES + 2 * text.length,
  });
  return (owner) => ({
    get: (id) => texts.get(`${owner} ${id}`),
    set: (id, text) => void texts.set(`${owner} ${id}`, text),
    delete: (id) => void texts.delete(`${owner} ${id}`),
  });
}
