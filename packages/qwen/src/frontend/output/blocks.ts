import type { GenerationEvent } from "../../api.ts";

/** A run of reasoning, a run of text, or one tool call. `text` is all of it so far: for a call, its arguments. */
export type Block = { readonly index: number; readonly text: string } & (
  | { readonly kind: "reasoning" | "text" }
  | { readonly kind: "toolCall"; readonly id: string; readonly name: string }
);

export type BlockEvent =
  | { readonly type: "open"; readonly block: Block }
  | { readonly type: "delta"; readonly block: Block; readonly text: string }
  /** `whole` is false if the answer was cut off inside the block. */
  | { readonly type: "close"; readonly block: Block; readonly whole: boolean }
  | Extract<GenerationEvent, { type: "start" | "finish" }>;

/** Regroups one answer's events into numbered blocks, each closed before the next opens. None is empty. */
export async function* inBlocks(events: AsyncIterable<GenerationEvent>): AsyncGenerator<BlockEvent, void> {
  let open: Block | undefined;
  let count = 0;
  function* close(whole: boolean): Generator<BlockEvent> {
    if (open) yield { type: "close", block: open, whole };
    open = undefined;
  }
  for await (const event of events) {
    if (event.type === "start") yield event;
    else if (event.type === "toolCall") yield* close(true);
    else if (event.type === "finish") {
      yield* close(open?.kind !== "toolCall" && event.reason !== "length");
      yield event;
    } else if (event.type === "toolCallStart") {
      yield* close(open?.kind !== "toolCall");
      open = { index: count++, kind: "toolCall", id: event.id, name: event.name, text: "" };
      yield { type: "open", block: open };
    } else if (event.type !== "promptToken" && event.text) {
      if (event.type !== "toolCallDelta" && open?.kind !== event.type) {
        yield* close(open?.kind !== "toolCall");
        open = { index: count++, kind: event.type, text: "" };
        yield { type: "open", block: open };
      }
      open = { ...open!, text: open!.text + event.text };
      yield { type: "delta", block: open, text: event.text };
    }
  }
}
