import type { Answer, GenerationEvent, ToolCall } from "../../api.ts";
import { ModelError, RequestError } from "../../errors.ts";

/** Puts one answer together from its events. */
export class AnswerBuilder {
  #text = "";
  #reasoning = "";
  readonly #toolCalls: ToolCall[] = [];
  readonly #logprobs: Answer["logprobs"][number][] = [];
  #finish: Extract<GenerationEvent, { type: "finish" }> | undefined;

  add(event: GenerationEvent): void {
    if (event.choice !== undefined && event.choice > 0)
      throw new RequestError("n", "this call gives one answer; leave n out, and make several calls at once");
    if (event.type === "text") {
      this.#text += event.text;
      if (event.logprobs) this.#logprobs.push(event.logprobs);
    } else if (event.type === "reasoning") this.#reasoning += event.text;
    else if (event.type === "toolCall") this.#toolCalls.push(event.call);
    else if (event.type === "finish") this.#finish = event;
  }

  build(): Answer {
    if (!this.#finish) throw new ModelError("the model's events ended without a finish event");
    const { reason, stopString, usage } = this.#finish;
    return {
      text: this.#text,
      reasoning: this.#reasoning,
      toolCalls: this.#toolCalls,
      finishReason: reason,
      ...(stopString !== undefined && { stopString }),
      usage,
      logprobs: this.#logprobs,
    };
  }
}

/** Reads the events of `chat` or `complete` to their end, and gives the whole answer. */
export async function collect(events: AsyncIterable<GenerationEvent>): Promise<Answer> {
  const builder = new AnswerBuilder();
  for await (const event of events) builder.add(event);
  return builder.build();
}
