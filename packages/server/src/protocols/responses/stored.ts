// Stored responses, and the items that later requests refer to. Errors have OpenAI's words, which clients match.
//
// An output item is an entry of its own. A client that refers to items thus keeps only those in use, and not each
// turn's copy of the conversation.
import { HttpError } from "../errors.ts";
import type { Reply } from "../reply.ts";
import type { Store } from "../store.ts";
import { type Item, inputItem, type Reference } from "./input.ts";

/** As much as a body may hold: a small request could otherwise refer to one large item many times. */
const MAX_REFERRED_CHARACTERS = 2 ** 25;

export interface StoredResponse {
  readonly id: string;
  readonly output: readonly { readonly id: string }[];
}

interface Entry {
  readonly response: StoredResponse;
  /** All of the conversation, with the response's output. */
  readonly items: Item[];
}

export function saveResponse(store: Store, response: StoredResponse, input: readonly Item[]): void {
  // Luce's own output holds no reference, and nothing to pass over. Only a client can ask to go on from an answer.
  const output = response.output.map((item) => inputItem.parse({ ...item, status: "completed" }) as Item);
  store.set(`response ${response.id}`, JSON.stringify({ response, items: [...input, ...output] } satisfies Entry));
  for (const [at, { id }] of response.output.entries()) store.set(`item ${id}`, JSON.stringify(output[at]));
}

function entryOf(store: Store, id: string): Entry | undefined {
  const text = store.get(`response ${id}`);
  return text === undefined ? undefined : JSON.parse(text);
}

/** The conversation up to the response `previousId`, and then the input with its references resolved. */
export function conversationItems(
  store: Store,
  previousId: string | undefined,
  input: readonly (Item | Reference | undefined)[],
): Item[] {
  const earlier = previousId === undefined ? [] : entryOf(store, previousId)?.items;
  if (!earlier) {
    const message = `Previous response with id '${previousId}' not found.`;
    throw new HttpError(400, "previous_response_not_found", message, { field: "previous_response_id" });
  }
  let characters = 0;
  const resolve = ({ id }: Reference): Item => {
    const text = store.get(`item ${id}`);
    if (text === undefined) {
      const advice = "It was dropped, or made with `store` set to false. Send the item itself, or remove it.";
      throw new HttpError(404, "item_not_found", `Item with id '${id}' not found. ${advice}`, { field: "input" });
    }
    characters += text.length;
    if (characters <= MAX_REFERRED_CHARACTERS) return JSON.parse(text);
    const message = `the input refers to over ${MAX_REFERRED_CHARACTERS} characters; send less`;
    throw new HttpError(413, "request_too_large", message, { field: "input" });
  };
  return [...earlier, ...input.flatMap((item) => (item?.kind === "reference" ? resolve(item) : (item ?? [])))];
}

function findResponse(store: Store, id: string): StoredResponse {
  const entry = entryOf(store, id);
  if (entry) return entry.response;
  throw new HttpError(404, "response_not_found", `Response with id '${id}' not found.`);
}

export function getResponse(store: Store, id: string): Reply {
  return { json: findResponse(store, id) };
}

export function deleteResponse(store: Store, id: string): Reply {
  for (const item of findResponse(store, id).output) store.delete(`item ${item.id}`);
  store.delete(`response ${id}`);
  return { json: { id, object: "response", deleted: true } };
}
