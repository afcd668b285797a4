import { Template } from "@huggingface/jinja";
import type { Message, Tool, ToolCall } from "../../api.ts";
import { ModelError, RequestError } from "../../errors.ts";
import { isObject, parseJson } from "../json/values.ts";
import type { AnswerSyntax } from "../output/syntax.ts";
import { type AddedTokens, escapeAddedTokens } from "../text/escape.ts";
import { normalizeMessages } from "./conversation.ts";

export interface Conversation {
  readonly messages: readonly Message[];
  readonly tools?: readonly Tool[] | undefined;
  /** Default: the template's own. */
  readonly thinking?: boolean | undefined;
  readonly preserveThinking?: boolean | undefined;
  readonly answerStart?: string | undefined;
  readonly templateVariables?: Readonly<Record<string, unknown>> | undefined;
}

export interface Rendered {
  /** Users' text is escaped in it, so only the same tokenizer can encode it. */
  readonly text: string;
  readonly reasoning: AnswerSyntax["reasoning"];
}

/** A number keeps its source text, so that the prompt has what the model wrote. Arguments that are cut off stay text. */
function argumentsByName(text: string): Record<string, unknown> {
  const parsed = parseJson(text.trim() || "{}");
  if (!isObject(parsed)) return { arguments: text };
  const withSourceNumbers = JSON.parse(text.trim() || "{}", (_key, value, context?: { source?: string }) =>
    typeof value === "number" ? context!.source : value,
  );
  return Object.fromEntries(
    Object.entries(parsed).map(([key, value]) => [key, typeof value === "number" ? withSourceNumbers[key] : value]),
  );
}

/** Throws a `ModelError` if the text is not a template. */
export function checkTemplate(source: string): void {
  try {
    if (source.trim() === "") throw new Error("it is empty");
    new Template(source);
  } catch (cause) {
    throw new ModelError(`the given chat template doesn't parse: ${(cause as Error).message}`, { cause });
  }
}

/** A model's own chat template. It is parsed at first use, so that a model with a broken one can still complete text. */
export class ChatTemplate {
  /** The form of tool calls, or undefined if the template has no tools. */
  readonly callForm: AnswerSyntax["callForm"] | undefined;
  /** Whether the template can turn thinking off, and so has it on otherwise. */
  readonly hasThinkingSwitch: boolean;
  readonly #source: string;
  readonly #addedTokens: AddedTokens;
  #template: Template | undefined;

  constructor(source: string | undefined, addedTokens: AddedTokens) {
    // Jinja reads every kind of line end in a template as "\n".
    this.#source = source?.replace(/\r\n?/g, "\n") ?? "";
    this.#addedTokens = addedTokens;
    this.callForm = source?.includes("<function=") ? "xml" : source?.includes("<tool_call>") ? "json" : undefined;
    this.hasThinkingSwitch = this.#source.includes("enable_thinking");
  }

  /** The prompt for the next answer. */
  render(conversation: Conversation): Rendered {
    const { messages, tools = [], answerStart } = conversation;
    if (!this.#source) throw new RequestError("messages", "this model has no chat template; send it a prompt instead");
    if (
      !this.callForm &&
      (tools.length > 0 || messages.some((one) => one.role === "assistant" && one.toolCalls?.length))
    ) {
      throw new RequestError("tools", "this model's chat template has no place for tools; leave them out");
    }
    const thinking = answerStart ? false : conversation.thinking;
    let text = this.#apply({ ...conversation, thinking });
    if (thinking === false && /<think>\s*$/.test(text)) text += "\n</think>\n\n";
    if (answerStart) return { text: text + escapeAddedTokens(answerStart, this.#addedTokens), reasoning: "none" };
    if (/<think>\s*$/.test(text)) return { text, reasoning: "open" };
    return { text, reasoning: this.#source.includes("<think>") && !/<\/think>\s*$/.test(text) ? "possible" : "none" };
  }

  #apply({ messages, tools = [], thinking, preserveThinking, templateVariables }: Conversation): string {
    try {
      this.#template ??= new Template(this.#source);
      // The round trip through JSON lets one pass escape every string and key, and drops undefined fields.
      const given = JSON.stringify({
        ...templateVariables,
        ...(thinking !== undefined && { enable_thinking: thinking }),
        ...(preserveThinking !== undefined && { preserve_thinking: preserveThinking }),
        messages: normalizeMessages(messages).map((message) => this.#message(message)),
        tools:
          tools.length === 0
            ? undefined
            : tools.map(({ name, description, parameters }) => ({
                type: "function",
                function: { name, description, parameters },
              })),
      });
      return this.#template.render({
        ...JSON.parse(escapeAddedTokens(given, this.#addedTokens)),
        add_generation_prompt: true,
        bos_token: this.#addedTokens.bos,
        eos_token: this.#addedTokens.eos,
      });
    } catch (error) {
      throw new RequestError("messages", `the model's chat template failed: ${(error as Error).message}`);
    }
  }

  #message(message: Message): object {
    if (message.role !== "assistant") return { role: message.role, content: message.content };
    const { role, content, reasoning, toolCalls = [] } = message;
    // Clients that know nothing of reasoning may keep it in the text.
    const inText =
      !reasoning && this.#source.includes("reasoning_content") && /^\s*<think>(.*?)<\/think>\s*/s.exec(content);
    return {
      role,
      content: inText ? content.slice(inText[0].length) : content,
      reasoning_content: inText ? inText[1] : (reasoning ?? ""),
      tool_calls: toolCalls.length > 0 ? toolCalls.map((call) => this.#call(call)) : undefined,
    };
  }

  #call({ name, arguments: text }: Pick<ToolCall, "name" | "arguments">): object {
    const given = this.callForm === "xml" ? argumentsByName(text) : text.trim() || "{}";
    return { type: "function", function: { name, arguments: given } };
  }
}
