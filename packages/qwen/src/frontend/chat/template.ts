import { Template } from "@huggingface/jinja";
import type { Message, Tool, ToolCall } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import { literal, type Spelling } from "../text/spelling.ts";
import { tidyConversation } from "./conversation.ts";
import type { AnswerShape } from "./parser.ts";
import { isObject, parseJson } from "./schema.ts";

export interface Conversation {
  readonly messages: readonly Message[];
  readonly tools?: readonly Tool[] | undefined;
  /** Absent: as the template likes. */
  readonly thinking?: boolean | undefined;
  readonly preserveThinking?: boolean | undefined;
  readonly answerStart?: string | undefined;
  readonly templateVariables?: Readonly<Record<string, string | number | boolean>> | undefined;
}

export interface Rendered {
  /** To be given to the same tokenizer's `encode`. */
  readonly text: string;
  readonly reasoning: AnswerShape["reasoning"];
}

/** A number keeps its spelling, so that the prompt has what the model wrote. Arguments that are cut off stay text. */
function argumentsByName(text: string): Record<string, unknown> {
  const parsed = parseJson(text.trim() || "{}");
  if (!isObject(parsed)) return { arguments: text };
  const spelled = JSON.parse(text.trim() || "{}", (_key, value, context?: { source?: string }) =>
    typeof value === "number" ? context!.source : value,
  );
  return Object.fromEntries(
    Object.entries(parsed).map(([key, value]) => [key, typeof value === "number" ? spelled[key] : value]),
  );
}

/** A model's own chat template. It is parsed at first use, so that a model with a broken one can still complete text. */
export class ChatTemplate {
  /** How the template has the model write tool calls, if at all. */
  readonly callForm: AnswerShape["callForm"] | undefined;
  /** Whether the template can turn thinking off, and so has it on otherwise. */
  readonly switchesThinking: boolean;
  readonly #source: string;
  readonly #spelling: Spelling;
  #template: Template | undefined;

  constructor(source: string | undefined, spelling: Spelling) {
    // Jinja reads every kind of line end in a template as "\n".
    this.#source = source?.replace(/\r\n?/g, "\n") ?? "";
    this.#spelling = spelling;
    this.callForm = source?.includes("<function=") ? "xml" : source?.includes("<tool_call>") ? "json" : undefined;
    this.switchesThinking = this.#source.includes("enable_thinking");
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
    if (answerStart) return { text: text + literal(answerStart, this.#spelling), reasoning: "none" };
    if (/<think>\s*$/.test(text)) return { text, reasoning: "open" };
    return { text, reasoning: this.#source.includes("<think>") && !/<\/think>\s*$/.test(text) ? "possible" : "none" };
  }

  #apply({ messages, tools = [], thinking, preserveThinking, templateVariables }: Conversation): string {
    try {
      this.#template ??= new Template(this.#source);
      // Passing through JSON reaches every string, keys too, and drops what is undefined.
      const given = JSON.stringify({
        ...templateVariables,
        ...(thinking !== undefined && { enable_thinking: thinking }),
        ...(preserveThinking !== undefined && { preserve_thinking: preserveThinking }),
        messages: tidyConversation(messages).map((message) => this.#message(message)),
        tools:
          tools.length === 0
            ? undefined
            : tools.map(({ name, description, parameters }) => ({
                type: "function",
                function: { name, description, parameters },
              })),
      });
      return this.#template.render({
        ...JSON.parse(literal(given, this.#spelling)),
        add_generation_prompt: true,
        bos_token: this.#spelling.bos,
        eos_token: this.#spelling.eos,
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
