// Puts a client's messages in the order that chat templates require.
import type { Message, MessageImage } from "../../api.ts";

const joined = (...texts: string[]): string => texts.filter(Boolean).join("\n\n");

/** A message's images, in the order in which they stand in its text. */
export function imagesOf(message: Message): MessageImage[] {
  return message.role === "assistant" ? [] : (message.images ?? []).toSorted((a, b) => (a.at ?? 0) - (b.at ?? 0));
}

/** Templates don't render a call's id, so results must come in the order of their calls. */
function orderResults(messages: Message[]): void {
  for (const [at, message] of messages.entries()) {
    if (message.role !== "assistant" || !message.toolCalls) continue;
    const callIndexes = new Map(message.toolCalls.map(({ id }, callIndex) => [id, callIndex]));
    const results: { result: Message; callIndex: number | undefined }[] = [];
    for (let next = messages[at + 1]; next?.role === "tool"; next = messages[at + 1 + results.length]) {
      results.push({ result: next, callIndex: next.toolCallId ? callIndexes.get(next.toolCallId) : undefined });
    }
    if (results.some(({ callIndex }) => callIndex === undefined)) continue;
    results.sort((a, b) => a.callIndex! - b.callIndex!);
    for (const [offset, { result }] of results.entries()) messages[at + 1 + offset] = result;
  }
}

/**
 * Leading system messages become one. A later one joins the user's text or the tool's result before it: as a turn of
 * its own it would count as a new question, at which templates drop earlier reasoning, and the cache with it.
 */
export function normalizeMessages(given: readonly Message[]): Message[] {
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

/** Puts an empty user turn first, after the system message if there is one. */
export function withUserTurn(messages: readonly Message[]): Message[] {
  return messages.toSpliced(messages[0]?.role === "system" ? 1 : 0, 0, { role: "user", content: "" });
}
