import type { GenerationOptions, Message } from "@luce/qwen";
import { Command } from "commander";
import { type Job, startJobs } from "../../protocols/jobs.ts";
import { Transcript } from "../terminal/transcript.ts";
import { addModelFlags, decimal, type ModelFlags, openModel, templateFlag, traceFlag, wholeNumber } from "./flags.ts";
import { interruptible } from "./interrupt.ts";

interface RunFlags
  extends ModelFlags,
    Pick<GenerationOptions, "maxTokens" | "temperature" | "topK" | "topP" | "minP" | "seed"> {
  system?: string;
  thinking: boolean;
}

export function runCommand(): Command {
  return addModelFlags(new Command("run").description("answer several prompts at once"))
    .argument("<prompts...>", "each is a chat of its own; quote one that has spaces")
    .option("--system <text>", "a system message for every chat")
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

async function run(prompts: string[], flags: RunFlags, interrupted: AbortSignal): Promise<void> {
  const { system, maxTokens, temperature, topK, topP, minP, seed } = flags;
  const thinking = flags.thinking ? undefined : false;
  await using model = await openModel(flags, interrupted);
  const preamble: Message[] = system === undefined ? [] : [{ role: "system", content: system }];
  const jobs = prompts.map((content): Job => {
    const messages: Message[] = [...preamble, { role: "user", content }];
    return (signal) => model.chat({ messages, maxTokens, temperature, topK, topP, minP, seed, thinking, signal });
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
