import { randomUUID } from "node:crypto";
import type { GenerationEvent, Usage } from "@luce/qwen";
import type { Call } from "../call.ts";
import { openAiError } from "../errors.ts";
import { type Job, type JobEvent, startJobs } from "../jobs.ts";
import type { Reply } from "../reply.ts";
import { type CommonFields, choiceCount } from "./fields.ts";

export type TextEvent = Extract<GenerationEvent, { type: "text" }>;

/** How a route formats its choices. */
export interface ChoiceFormat {
  readonly idPrefix: string;
  readonly object: string;
  readonly chunkObject: string;
  /**
   * Makes the writer of one choice of a job. It is given the events in order, all at once or token by token, and the
   * answer's text in them.
   */
  writer(job: number): (events: readonly GenerationEvent[], text: string) => object;
}

/** Runs one job for each prompt. A bad request throws from here, before any stream has begun. */
export async function replyWithChoices(
  { model, signal }: Call,
  jobs: readonly Job[],
  body: CommonFields,
  format: ChoiceFormat,
): Promise<Reply> {
  const { events } = await startJobs(jobs, signal);
  const envelope = {
    id: `${format.idPrefix}-${randomUUID()}`,
    object: body.stream ? format.chunkObject : format.object,
    created: Math.floor(Date.now() / 1000),
    model: model.info.name,
  };
  const usages: Usage[] = [];
  const choices = choicesOf(events, body, format, usages);
  if (!body.stream) {
    const all = (await Array.fromAsync(choices)).sort((a, b) => a.index - b.index);
    return { json: { ...envelope, choices: all, usage: totalUsage(usages) } };
  }
  const includeUsage = body.stream_options?.include_usage;
  async function* chunks(): AsyncGenerator<object, void> {
    for await (const choice of choices)
      yield { ...envelope, choices: [choice], usage: includeUsage ? null : undefined };
    if (includeUsage) yield { ...envelope, choices: [], usage: totalUsage(usages) };
  }
  return { chunks: chunks(), named: false, failure: (error) => openAiError(error).body };
}

/**
 * Yields each choice when it ends. A stream also gets a chunk for every token, even one with no text, and none before
 * the first token, because clients time tokens by their chunks.
 */
async function* choicesOf(
  events: AsyncIterable<JobEvent>,
  body: CommonFields,
  format: ChoiceFormat,
  usages: Usage[],
): AsyncGenerator<{ index: number }, void> {
  const states: { write: ReturnType<ChoiceFormat["writer"]>; unsent: GenerationEvent[] }[] = [];
  for await (const { index: job, event } of events) {
    const index = job * choiceCount(body) + (event.choice ?? 0);
    states[index] ??= { write: format.writer(job), unsent: [] };
    const { write, unsent } = states[index];
    const part = (reason: string | null, ending = ""): { index: number } => {
      const taken = unsent.splice(0);
      const token_ids = body.return_token_ids ? tokensOf(taken).map(({ token }) => token) : undefined;
      return { index, ...write(taken, textOf(taken, "text") + ending), ...{ finish_reason: reason, token_ids } };
    };
    unsent.push(event);
    if (event.type === "text" && body.stream) yield part(null);
    if (event.type !== "finish") continue;
    // The choices of one prompt count it once.
    usages.push(event.choice ? { ...event.usage, promptTokens: 0, cachedTokens: 0 } : event.usage);
    const keepsStop = body.include_stop_str_in_output || body.no_stop_trim;
    yield part(event.reason === "toolCalls" ? "tool_calls" : event.reason, keepsStop ? event.stopString : undefined);
  }
}

function totalUsage(usages: readonly Usage[]): object {
  const total = (key: keyof Usage): number => usages.reduce((sum, usage) => sum + usage[key], 0);
  return {
    prompt_tokens: total("promptTokens"),
    completion_tokens: total("completionTokens"),
    total_tokens: total("promptTokens") + total("completionTokens"),
    prompt_tokens_details: { cached_tokens: total("cachedTokens") },
    completion_tokens_details: { reasoning_tokens: total("reasoningTokens") },
  };
}

export function tokensOf(events: readonly GenerationEvent[]): TextEvent[] {
  return events.filter((event) => event.type === "text");
}

export function textOf(events: readonly GenerationEvent[], type: "text" | "reasoning"): string {
  return events.map((event) => (event.type === type ? event.text : "")).join("");
}
