// Objects whose keys stay in order. JavaScript's own put those that are whole numbers first, in rising order.
import { type Json, JsonNumber, readJson } from "./exact.ts";

/** Like `Object.fromEntries`. The result may be a proxy, which can cross to another thread only as text. */
export function orderedObject<Value>(entries: readonly (readonly [string, Value])[]): Record<string, Value> {
  const object = Object.fromEntries(entries);
  if (Object.keys(object).every((key, at) => key === entries[at]![0])) return object;
  return new Proxy(object, {
    ownKeys: () => [...new Set([...entries.map(([key]) => key), ...Reflect.ownKeys(object)])],
  });
}

function plainOf(json: Json): unknown {
  if (json instanceof JsonNumber) return Number(json.text);
  if (Array.isArray(json)) return json.map(plainOf);
  return json instanceof Map ? orderedObject(Array.from(json, ([key, item]) => [key, plainOf(item)])) : json;
}

/** Like `JSON.parse`, for text that `JSON.stringify` wrote. */
export function parseOrdered(text: string): unknown {
  return /"\d+":/.test(text) ? plainOf(readJson(text)!) : JSON.parse(text);
}
