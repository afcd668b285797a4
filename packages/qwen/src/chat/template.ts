import { Template } from "@huggingface/jinja";
import type { Message } from "../api.ts";
import { RequestError } from "../errors.ts";
import type { Tokenizer } from "./tokenizer.ts";

/** A model's own chat template. It is parsed at first use, so that a model with a broken one can still complete text. */
export class ChatTemplate {
  readonly #source: string | undefined;
  readonly #tokenizer: Tokenizer;
  #template: Template | undefined;

  constructor(source: string | undefined, tokenizer: Tokenizer) {
    this.#source = source;
    this.#tokenizer = tokenizer;
  }

  /** The prompt for the next answer, to be given to the same tokenizer's `encode`. */
  render(messages: readonly Message[]): string {
    if (!this.#source) throw new RequestError("messages", "this model has no chat template; send it a prompt instead");
    const { tokens, bos, eos } = this.#tokenizer.vocabulary;
    const literal = messages.map(({ role, content }) => ({
      role,
      // Tags such as <think> in an earlier answer are the model's own, and templates look for them there.
      content: this.#tokenizer.literal(content, role === "assistant" ? "control" : "added"),
    }));
    try {
      // Jinja reads every kind of line end in a template as "\n".
      this.#template ??= new Template(this.#source.replace(/\r\n?/g, "\n"));
      return this.#template.render({
        messages: literal,
        add_generation_prompt: true,
        bos_token: tokens[bos ?? -1] ?? "",
        eos_token: tokens[eos ?? -1] ?? "",
      });
    } catch (error) {
      throw new RequestError("messages", `the model's chat template failed: ${(error as Error).message}`);
    }
  }
}
