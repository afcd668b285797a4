import { addAbortSignal } from "node:stream";
import { text } from "node:stream/consumers";
import type { AskOptions, GenerationOptions, Message, MessageImage, Model } from "@luce/qwen";
import { Command } from "commander";
import { type Job, startJobs } from "../../protocols/jobs.ts";
import { converse } from "../terminal/conversation.ts";
import { Transcript } from "../terminal/transcript.ts";
import {
  addModelFlags,
  decimal,
  fileBytes,
  type ModelFlags,
  openModel,
  templateFlag,
  traceFlag,
  wholeNumber,
} from "./flags.ts";
import { interruptible } from "./interrupt.ts";

interface RunFlags
  extends ModelFlags,
    Pick<GenerationOptions, "maxTokens" | "temperature" | "topK" | "topP" | "minP" | "seed"> {
  system?: string;
  image?: MessageImage[];
  thinking: boolean;
}

const addImage = (path: string, images: MessageImage[] = []): MessageImage[] => [...images, { data: fileBytes(path) }];

export function runCommand(): Command {
  return addModelFlags(new Command("run").description("answer prompts, or hold a conversation"))
    .argument("[prompts...]", "each is a chat of its own (default: what is piped in, or a conversation)")
    .option("--system <text>", "a system message for every chat")
    .option("--image <file>", "an image for every prompt, or for a conversation's first; repeat it for more", addImage)
    .option("--no-thinking", "answer without reasoning first")
    .option("--max-tokens <count>", "most tokens in an answer (default: what the context leaves)", wholeNumber(1))
    .option("--temperature <number>", "0 is greedy", decimal)
    .option("--top-k <count>", "sample from this many tokens; 0 is off", wholeNumber(0))
    .option("--top-p <share>", "sample from this share of the probability", decimal)
    .option("--min-p <share>", "drop tokens below this share of the likeliest", decimal)
    .option("--seed <number>", "makes sampling repeatable", wholeNumber(0))
    .addOption(templateFlag())
    .addOption(traceFlag())
    .action((prompts: string[], flags: RunFlags) => interruptible((signal) => run(prompts, flags, signal)));
}

async function run(given: string[], flags: RunFlags, interrupted: AbortSignal): Promise<void> {
  const { system, image: images = [], maxTokens, temperature, topK, topP, minP, seed } = flags;
  const thinking = flags.thinking ? undefined : false;
  const options = { system, maxTokens, temperature, topK, topP, minP, seed, thinking };
  const prompts = given.length > 0 || process.stdin.isTTY ? given : [await pipedPrompt(interrupted)];
  await using model = await openModel(flags, interrupted);
  if (prompts.length > 0) await answerAll(model, prompts, images, options, interrupted);
  else await converse(model, images, options, interrupted);
}

async function pipedPrompt(signal: AbortSignal): Promise<string> {
  const prompt = (await text(addAbortSignal(signal, process.stdin))).replace(/\r?\n$/, "");
  if (prompt.trim() !== "") return prompt;
  throw new RangeError("there is no prompt; give one as an argument or through a pipe, or run this in a terminal");
}

async function answerAll(
  model: Model,
  prompts: readonly string[],
  images: readonly MessageImage[],
  { system, ...options }: AskOptions,
  interrupted: AbortSignal,
): Promise<void> {
  const preamble: Message[] = system === undefined ? [] : [{ role: "system", content: system }];
  const jobs = prompts.map((content): Job => {
    const messages: Message[] = [...preamble, { role: "user", content, images }];
    return (signal) => model.chat({ ...options, messages, signal });
  });

  const start = performance.now();
  const { events } = await startJobs(jobs, interrupted);
  const transcript = new Transcript(prompts);
  let [promptTokens, outputTokens, truncated] = [0, 0, 0];
  try {
    for await (const { index, event } of events) {
      if (event.type === "reasoning") transcript.addReasoning(index, event.text);
      if (event.type === "text") transcript.add(index, event.text);
      if (event.type !== "finish") continue;
      promptTokens += event.usage.promptTokens;
      outputTokens += event.usage.completionTokens;
      if (event.reason === "length") truncated++;
    }
  } finally {
    transcript.end();
  }
  const seconds = (performance.now() - start) / 1000;
  console.error(
    `\n${promptTokens} tokens read and ${outputTokens} written in ${seconds.toFixed(1)} s on ${model.info.device}:`,
    `${(outputTokens / seconds).toFixed(1)} tokens/s${truncated > 0 ? ` (${truncated} of ${prompts.length} stopped at the token limit)` : ""}`,
  );
}
