// Ends that the APIs can ask of an answer, and that the library's requests have no field for.
import type { GenerationEvent, Usage } from "@luce/qwen";

type Events = AsyncGenerator<GenerationEvent, void>;

const ANSWER_TYPES = new Set<string>(["text", "reasoning", "toolCallStart", "toolCallDelta", "toolCall"]);

/** Leaves the answer out. The prompt is still computed, and so it is cached and can be scored. */
export async function* withoutAnswer(events: Events): Events {
  for await (const event of events) {
    if (event.type === "finish") {
      const usage = { ...event.usage, completionTokens: 0, reasoningTokens: 0 };
      yield { type: "finish", choice: event.choice, reason: "length", usage };
    } else if (!ANSWER_TYPES.has(event.type)) yield event;
  }
}

/** Ends each of `n` answers after the first of these tokens. */
export async function* untilTokens(events: Events, stops: ReadonlySet<number>, n: number): Events {
  let promptTokens = 0;
  let ended = 0;
  const answers = new Map<number, Answer>();
  for await (const event of events) {
    const { choice } = event;
    const answer = answers.get(choice ?? 0) ?? { tokens: 0, reasoningTokens: 0, state: "running" };
    answers.set(choice ?? 0, answer);
    if (answer.state === "ended") continue;
    if (event.type === "start") promptTokens = event.promptTokens;
    // A stop token is often the model's own, so the next event is awaited: a real finish knows the cached tokens.
    if (event.type === "finish" || answer.state === "stopping") {
      const { tokens: completionTokens, reasoningTokens } = answer;
      const usage: Usage = { promptTokens, cachedTokens: 0, completionTokens, reasoningTokens };
      if (event.type !== "finish") yield { type: "finish", choice, reason: "stop", usage };
      else yield answer.state === "stopping" && event.reason === "length" ? { ...event, reason: "stop" } : event;
      answer.state = "ended";
      if (++ended === n) return;
      continue;
    }
    if (event.type === "reasoning") answer.reasoningTokens = answer.tokens + 1;
    if (event.type === "text") answer.tokens++;
    if (event.type === "text" && stops.has(event.token)) answer.state = "stopping";
    yield event;
  }
}

interface Answer {
  tokens: number;
  reasoningTokens: number;
  state: "running" | "stopping" | "ended";
}
