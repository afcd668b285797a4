// Messages as clients send them, put in the order that chat templates insist on.
import type { Message } from "../../api.ts";

const joined = (...texts: string[]): string => texts.filter(Boolean).join("\n\n");

/** Templates have no place for a call's id, so results must stand in the order of their calls. */
function orderResults(messages: Message[]): void {
  for (const [at, message] of messages.entries()) {
    if (message.role !== "assistant" || !message.toolCalls) continue;
    const places = new Map(message.toolCalls.map(({ id }, place) => [id, place]));
    const results: { result: Message; place: number | undefined }[] = [];
    for (let next = messages[at + 1]; next?.role === "tool"; next = messages[at + 1 + results.length]) {
      results.push({ result: next, place: next.toolCallId ? places.get(next.toolCallId) : undefined });
    }
    if (results.some(({ place }) => place === undefined)) continue;
    results.sort((a, b) => a.place! - b.place!);
    for (const [offset, { result }] of results.entries()) messages[at + 1 + offset] = result;
  }
}

/**
 * Leading system messages become one. A later one joins the user's text or the tool's result before it: as a turn of
 * its own it would count as a new question, at which templates drop earlier reasoning, and the cache with it.
 */
export function tidyConversation(given: readonly Message[]): Message[] {
  const messages: Message[] = [];
  for (const message of given) {
    const last = messages.at(-1);
    if (message.role !== "system" || !last) messages.push(message);
    else if (last.role === "assistant") messages.push({ role: "user", content: message.content });
    else messages[messages.length - 1] = { ...last, content: joined(last.content, message.content) };
  }
  orderResults(messages);
  return messages;
}
