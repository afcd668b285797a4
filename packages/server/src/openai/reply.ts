import { randomUUID } from "node:crypto";
import type { GenerationEvent, Model, Usage } from "@luce/qwen";
import { eventStream } from "../http/event-stream.ts";
import { type Job, type JobEvent, startTogether } from "../together.ts";
import type { CommonFields } from "./fields.ts";

export type TextEvent = Extract<GenerationEvent, { type: "text" }>;

/** How a route spells its answers. */
export interface Format {
  readonly idPrefix: string;
  readonly object: string;
  readonly chunkObject: string;
  /** Makes the writer of one choice. It is given the tokens in order: all at once, or chunk by chunk. */
  writer(): (tokens: readonly TextEvent[]) => object;
}

/** Runs one job for each choice. A bad request throws from here, before any stream has begun. */
export async function reply(
  model: Model,
  jobs: readonly Job[],
  body: CommonFields,
  format: Format,
  signal: AbortSignal,
): Promise<Response> {
  const events = await startTogether(jobs, signal);
  const head = {
    id: `${format.idPrefix}-${randomUUID()}`,
    object: body.stream ? format.chunkObject : format.object,
    created: Math.floor(Date.now() / 1000),
    model: model.info.name,
  };
  const writers = jobs.map(() => format.writer());
  const choice: Choice = (index, tokens, reason) => ({
    index,
    ...writers[index]!(tokens),
    finish_reason: reason,
    token_ids: body.return_token_ids ? tokens.map(({ token }) => token) : undefined,
  });
  if (!body.stream) return Response.json({ ...head, ...(await whole(events, choice)) });
  return eventStream(chunks(events, choice, head, body.stream_options?.include_usage ?? false), signal);
}

type Choice = (index: number, tokens: readonly TextEvent[], reason: string | null) => object;

async function whole(events: AsyncIterable<JobEvent>, choice: Choice): Promise<object> {
  const tokens: TextEvent[][] = [];
  const choices: object[] = [];
  const usages: Usage[] = [];
  for await (const { index, event } of events) {
    tokens[index] ??= [];
    if (event.type === "text") tokens[index].push(event);
    if (event.type !== "finish") continue;
    choices[index] = choice(index, tokens[index], event.reason);
    usages.push(event.usage);
  }
  return { choices, usage: totalUsage(usages) };
}

/** A chunk for every token, even one with no text, and none before the first: clients time tokens by their chunks. */
async function* chunks(
  events: AsyncIterable<JobEvent>,
  choice: Choice,
  head: object,
  includeUsage: boolean,
): AsyncGenerator<object, void> {
  const usage = includeUsage ? null : undefined;
  const usages: Usage[] = [];
  for await (const { index, event } of events) {
    if (event.type === "text") yield { ...head, choices: [choice(index, [event], null)], usage };
    if (event.type !== "finish") continue;
    usages.push(event.usage);
    yield { ...head, choices: [choice(index, [], event.reason)], usage };
  }
  if (includeUsage) yield { ...head, choices: [], usage: totalUsage(usages) };
}

function totalUsage(usages: readonly Usage[]): object {
  const total = (key: keyof Usage): number => usages.reduce((sum, usage) => sum + usage[key], 0);
  return {
    prompt_tokens: total("promptTokens"),
    completion_tokens: total("completionTokens"),
    total_tokens: total("promptTokens") + total("completionTokens"),
    prompt_tokens_details: { cached_tokens: total("cachedTokens") },
  };
}

export function textOf(tokens: readonly TextEvent[]): string {
  return tokens.map(({ text }) => text).join("");
}
