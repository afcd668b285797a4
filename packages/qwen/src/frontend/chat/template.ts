import type { Effort, Message, Tool } from "../../api.ts";
import { ModelError, RequestError } from "../../errors.ts";
import { type Json, readJson } from "../json/exact.ts";
import type { AnswerSyntax } from "../output/syntax.ts";
import { type AddedTokens, escapeAddedTokens } from "../text/escape.ts";
import { normalizeMessages, withUserTurn } from "./conversation.ts";
import { knownEfforts } from "./effort.ts";
import { JinjaTemplate } from "./jinja/interpreter.ts";
import { asPythonReads, messageVariable, toolVariable } from "./variables.ts";

export interface Conversation {
  readonly messages: readonly Message[];
  readonly tools?: readonly Tool[] | undefined;
  /** Default: the template's own. */
  readonly thinking?: boolean | undefined;
  /** One of the template's `efforts`. Default: the template's own. */
  readonly effort?: Effort | undefined;
  readonly preserveThinking?: boolean | undefined;
  readonly answerStart?: string | undefined;
  readonly templateVariables?: Readonly<Record<string, unknown>> | undefined;
  /** What `clientJsonOf` gave before the conversation was parsed from JSON, which loses the order of some keys. */
  readonly clientJson?: string | undefined;
}

export interface Rendered {
  /** Users' text is escaped in it, so only the same tokenizer can encode it. */
  readonly text: string;
  readonly reasoning: AnswerSyntax["reasoning"];
}

/** The parts of a conversation that hold arbitrary JSON, as text. */
export function clientJsonOf({
  tools = [],
  templateVariables = {},
}: Pick<Conversation, "tools" | "templateVariables">): string {
  return JSON.stringify([tools, templateVariables]);
}

/** Throws a `ModelError` if the text is not a template. */
export function checkTemplate(source: string): void {
  try {
    if (source.trim() === "") throw new Error("it is empty");
    new JinjaTemplate(source);
  } catch (cause) {
    throw new ModelError(`the given chat template doesn't parse: ${(cause as Error).message}`, { cause });
  }
}

const endsInside = (text: string): boolean => text.trimEnd().endsWith("<think>");
const endsAfter = (text: string): boolean => text.trimEnd().endsWith("</think>");

/** A model's own chat template. It is parsed at first use, so that a model with a broken one can still complete text. */
export class ChatTemplate {
  /** The form of tool calls, or undefined if the template has no tools. */
  readonly callForm: AnswerSyntax["callForm"] | undefined;
  /** Whether the template can turn thinking off, and so has it on otherwise. */
  readonly hasThinkingSwitch: boolean;
  readonly #source: string;
  readonly #addedTokens: AddedTokens;
  #template: JinjaTemplate | undefined;
  #efforts: readonly Effort[] | undefined;

  constructor(source: string | undefined, addedTokens: AddedTokens) {
    this.#source = source ?? "";
    this.#addedTokens = addedTokens;
    this.callForm = source?.includes("<function=") ? "xml" : source?.includes("<tool_call>") ? "json" : undefined;
    this.hasThinkingSwitch = this.#source.includes("enable_thinking");
  }

  /** The values of `reasoning_effort` that the template knows, in rising order. Empty if it takes none. */
  get efforts(): readonly Effort[] {
    this.#efforts ??= knownEfforts(this.#source, (effort) => {
      try {
        return this.#apply({ messages: [{ role: "user", content: "Hello" }], thinking: true, effort });
      } catch {
        return undefined;
      }
    });
    return this.#efforts;
  }

  /** The prompt for the next answer. */
  render(conversation: Conversation): Rendered {
    const { messages, tools = [], thinking, answerStart } = conversation;
    if (!this.#source) throw new RequestError("messages", "this model has no chat template; send it a prompt instead");
    if (
      !this.callForm &&
      (tools.length > 0 || messages.some((one) => one.role === "assistant" && one.toolCalls?.length))
    ) {
      throw new RequestError("tools", "this model's chat template has no place for tools; leave them out");
    }
    let text = this.#applyOrRefuse(conversation);
    // Thinking is switched off only if the block can't just be closed, since the switch may change the system turn too.
    if (answerStart && this.hasThinkingSwitch && !endsInside(text) && !endsAfter(text))
      text = this.#applyOrRefuse({ ...conversation, thinking: false });
    if ((thinking === false || answerStart) && endsInside(text)) text += "\n</think>\n\n";
    if (answerStart) return { text: text + escapeAddedTokens(answerStart, this.#addedTokens), reasoning: "none" };
    if (endsInside(text)) return { text, reasoning: "open" };
    return { text, reasoning: this.#source.includes("<think>") && !endsAfter(text) ? "possible" : "none" };
  }

  /** Agents that have compacted their history send no user turn, on which some templates raise. Those get an empty one. */
  #applyOrRefuse(conversation: Conversation): string {
    const messages = normalizeMessages(conversation.messages);
    try {
      return this.#apply({ ...conversation, messages });
    } catch (error) {
      if (messages.some(({ role }) => role === "user"))
        throw new RequestError("messages", `the model's chat template failed: ${(error as Error).message}`);
      return this.#applyOrRefuse({ ...conversation, messages: withUserTurn(messages) });
    }
  }

  #apply(conversation: Conversation): string {
    const { messages, thinking, effort, preserveThinking, clientJson = clientJsonOf(conversation) } = conversation;
    const [tools, given] = readJson(clientJson) as [Map<string, Json>[], Json];
    const form = { callForm: this.callForm, hasReasoning: this.#source.includes("reasoning_content") };
    const variables = asPythonReads(given) as Map<string, Json>;
    if (thinking !== undefined) variables.set("enable_thinking", thinking);
    if (effort !== undefined) variables.set("reasoning_effort", effort);
    if (preserveThinking !== undefined) variables.set("preserve_thinking", preserveThinking);
    variables.set(
      "messages",
      messages.map((message) => messageVariable(message, form)),
    );
    variables.set("tools", tools.length > 0 ? tools.map(toolVariable) : null);
    this.#template ??= new JinjaTemplate(this.#source);
    return this.#template.render(variables, (text) => escapeAddedTokens(text, this.#addedTokens), {
      add_generation_prompt: true,
      bos_token: this.#addedTokens.bos,
      eos_token: this.#addedTokens.eos,
    });
  }
}
