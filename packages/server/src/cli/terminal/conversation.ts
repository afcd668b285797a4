import { readFile } from "node:fs/promises";
import {
  type AskOptions,
  ContextError,
  Conversation,
  type Message,
  type MessageImage,
  type Model,
  RequestError,
} from "@luce/qwen";
import { MessageReader } from "./message-reader.ts";
import { Transcript } from "./transcript.ts";

const HINT = "Ctrl-C stops an answer, /new starts over, and /exit or Ctrl-D leaves. End a line with \\ to go on.";
const IMAGE_HINT = "/image FILE adds an image to the next message.";

/** A terminal puts quotes or backslashes into the path of a file that is dropped on it. */
function pathOf(typed: string): string {
  return /^(["'])(.*)\1$/.exec(typed)?.[2] ?? typed.replace(/\\(\W)/g, "$1");
}

/** Holds a conversation at the terminal until the user leaves, or `interrupted` aborts. `first` go with the first message. */
export async function converse(
  model: Model,
  first: readonly MessageImage[],
  options: Omit<AskOptions, "tools">,
  interrupted: AbortSignal,
): Promise<void> {
  const conversation = new Conversation(model, options);
  const hint = model.info.maxImageTokens ? `${HINT} ${IMAGE_HINT}` : HINT;
  const images = [...first];
  console.error(`${model.info.name} on ${model.info.device}. ${hint}`);
  using reader = new MessageReader(interrupted);
  for await (const message of reader) {
    const command = /^\/[\w?]+$/.exec(message.trim())?.[0];
    const file = /^\/image\s+(.+)$/.exec(message.trim())?.[1];
    if (command === "/exit" || command === "/bye") return;
    if (command === "/new" || command === "/clear") conversation.messages = [];
    else if (command) console.error(hint);
    else if (file) {
      await readFile(pathOf(file)).then(
        (data) => images.push({ data }),
        (error: Error) => console.error(`error: ${error.message}\n`),
      );
    } else {
      const stopped = new AbortController();
      reader.onInterrupt = () => stopped.abort();
      const question = { role: "user", content: message, images: images.splice(0) } as const;
      await answer(conversation, question, AbortSignal.any([interrupted, stopped.signal])).catch((error: unknown) => {
        interrupted.throwIfAborted();
        if (stopped.signal.aborted) console.error("Stopped. The model won't remember this turn.\n");
        else if (error instanceof ContextError) console.error(`error: ${error.message}; /new starts over\n`);
        else if (error instanceof RequestError) console.error(`error: ${error.message}\n`);
        else throw error;
      });
      reader.onInterrupt = undefined;
    }
  }
  interrupted.throwIfAborted();
}

async function answer(conversation: Conversation, question: Message, signal: AbortSignal): Promise<void> {
  const transcript = new Transcript([question.content]);
  const start = performance.now();
  let summary = "";
  try {
    for await (const event of conversation.stream([question], { signal })) {
      if (event.type === "reasoning") transcript.addReasoning(0, event.text);
      if (event.type === "text") transcript.add(0, event.text);
      if (event.type !== "finish") continue;
      const seconds = (performance.now() - start) / 1000;
      const cut = event.reason === "length" ? ", stopped at the token limit" : "";
      summary = `(${event.usage.completionTokens} tokens in ${seconds.toFixed(1)} s${cut})`;
    }
  } finally {
    transcript.end();
  }
  console.error(`${summary}\n`);
}
