import type { Answer, GenerationEvent, Message, Model, Usage } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import { warnOfUnknown } from "../request/unknown-options.ts";
import { AnswerError } from "./answer-error.ts";
import { ASK_OPTIONS, type AskOptions, messagesOf, requestFor } from "./ask.ts";
import { AnswerBuilder } from "./collect.ts";
import { type FunctionTool, runCall, type ToolResult } from "./tools.ts";

export interface TurnOptions extends Omit<AskOptions, "tools"> {
  tools?: readonly FunctionTool[];
  /** Most answers of the model in one turn. Default: 10. */
  maxRounds?: number;
}

/** Each round has the events of one answer, from `start` to `finish`, and then the result of each of its calls. */
export type ConversationEvent = GenerationEvent | ToolResult;

const TURN_OPTIONS = [...ASK_OPTIONS, "maxRounds"];
const TOOL_FIELDS = ["name", "description", "parameters", "strict", "run"];
const CANCELLED = "Error: the call was cancelled before it gave a result";

function checkTurn({ tools = [], maxRounds = 10, ...options }: TurnOptions) {
  if (!Number.isInteger(maxRounds) || maxRounds < 1)
    throw new RequestError("maxRounds", `maxRounds must be a whole number from 1, not ${maxRounds}`);
  if (!Array.isArray(tools as unknown)) throw new RequestError("tools", "tools must be a list");
  for (const [index, tool] of tools.entries()) {
    warnOfUnknown(tool, TOOL_FIELDS, "a tool");
    if (typeof tool?.run !== "function") throw new RequestError("tools", `tools[${index}].run must be a function`);
  }
  const declared = tools.map(({ name, description, parameters, strict }) => ({
    name,
    description,
    parameters,
    strict,
  }));
  return { tools, maxRounds, options: { ...options, ...(tools.length > 0 && { tools: declared }) } };
}

/** The last answer, with the calls and the usage of all. */
function wholeTurn(answers: readonly Answer[]): Answer {
  const total = (key: keyof Usage): number => answers.reduce((sum, { usage }) => sum + usage[key], 0);
  return {
    ...answers.at(-1)!,
    toolCalls: answers.flatMap(({ toolCalls }) => toolCalls),
    usage: {
      promptTokens: total("promptTokens"),
      cachedTokens: total("cachedTokens"),
      completionTokens: total("completionTokens"),
      reasoningTokens: total("reasoningTokens"),
    },
  };
}

/** Keeps the history of a chat with any `Model`, and runs the tools that it calls. */
export class Conversation {
  /**
   * Plain data, without the system text, which you may store, replace or trim between turns. A question enters it
   * with its first whole answer, and every call in it has a result, however its turn ended.
   */
  messages: Message[];
  readonly #model: Model;
  readonly #defaults: TurnOptions;
  #inTurn = false;

  /** The options are the defaults of every turn. `messages` is a history to go on from. */
  constructor(model: Model, options: TurnOptions & { messages?: readonly Message[] } = {}) {
    warnOfUnknown(options, [...TURN_OPTIONS, "messages"], "a conversation");
    const { messages = [], ...defaults } = options;
    this.messages = [...messages];
    this.#model = model;
    this.#defaults = defaults;
  }

  /** Runs a turn to its end. It gives the last answer, with the calls and the usage of all rounds. */
  async send(input: string | readonly Message[], options: TurnOptions = {}): Promise<Answer> {
    const events = this.stream(input, options);
    for (;;) {
      const { done, value } = await events.next();
      if (done) return value;
    }
  }

  /** Runs a turn as far as it is read. Leaving the loop cancels it, and the calls that have not run. */
  async *stream(
    input: string | readonly Message[],
    options: TurnOptions = {},
  ): AsyncGenerator<ConversationEvent, Answer> {
    warnOfUnknown(options, TURN_OPTIONS, "a turn");
    if (this.#inTurn) {
      const advice = "await it, or leave its loop, before the next";
      throw new RequestError("messages", `the conversation is in a turn; ${advice}`, "conversation_busy");
    }
    this.#inTurn = true;
    try {
      const given = Object.entries(options).filter(([, value]) => value !== undefined);
      return yield* this.#turn(messagesOf(input), { ...this.#defaults, ...Object.fromEntries(given) });
    } finally {
      this.#inTurn = false;
    }
  }

  async *#turn(question: readonly Message[], given: TurnOptions): AsyncGenerator<ConversationEvent, Answer> {
    const { tools, maxRounds, options } = checkTurn(given);
    // A call that was forced in every round would never let the turn end.
    const later = {
      ...options,
      answerStart: undefined,
      toolChoice: options.toolChoice === "none" ? "none" : undefined,
    } as const;
    const answers: Answer[] = [];
    while (answers.length < maxRounds) {
      const answer = yield* answers.length === 0
        ? this.#round(question, options, tools)
        : this.#round([], later, tools);
      answers.push(answer);
      if (answer.toolCalls.length === 0) return wholeTurn(answers);
    }
    const message = `the model still called tools after ${maxRounds} rounds; raise maxRounds, or send [] to go on`;
    throw new AnswerError("too_many_rounds", message, wholeTurn(answers));
  }

  /** One answer, and its calls one after another, since a call may depend on the effects of the one before. */
  async *#round(
    question: readonly Message[],
    options: AskOptions,
    tools: readonly FunctionTool[],
  ): AsyncGenerator<ConversationEvent, Answer> {
    const builder = new AnswerBuilder();
    let finish: GenerationEvent | undefined;
    for await (const event of this.#model.chat(requestFor([...this.messages, ...question], options))) {
      builder.add(event);
      if (event.type === "finish") finish = event;
      else yield event;
    }
    const answer = builder.build();
    const { text, reasoning, toolCalls } = answer;
    // Each call counts as cancelled until it has a result, so the history is valid wherever the turn ends.
    const results = toolCalls.map(({ id }) => ({ role: "tool" as const, toolCallId: id, content: CANCELLED }));
    const said: Message = {
      role: "assistant",
      content: (options.answerStart ?? "") + text,
      ...(reasoning && { reasoning }),
      ...(toolCalls.length > 0 && { toolCalls }),
    };
    this.messages.push(...question, said, ...results);
    yield finish!;
    for (const [index, call] of toolCalls.entries()) {
      const result = await runCall(tools, call, options.signal);
      Object.assign(results[index]!, { content: result.content }, result.images && { images: result.images });
      yield result;
    }
    return answer;
  }
}
