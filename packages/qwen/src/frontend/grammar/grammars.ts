// The front of constrained output: masks while an answer is written, and validation when it is finished.
import type { GenerationEvent, JsonSchema, ToolCall } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import type { OpenedModel } from "../../models/types.ts";
import type { Tokenizer } from "../text/tokenizer.ts";
import { AnswerGrammar } from "./answer-grammar.ts";
import { GrammarCompiler } from "./compiler.ts";
import { type Constraints, constrainsAnswer, constrainsCalls, fieldOf, needsGrammar } from "./constraints.ts";
import { answerPhases } from "./phases.ts";
import { TaskRunner } from "./task-runner.ts";
import { GrammarVocabulary } from "./vocabulary.ts";

type Events = AsyncGenerator<GenerationEvent, void>;

/** One request's constraints, compiled once for all its answers. */
export interface CompiledConstraints extends Disposable {
  /** Undefined if nothing constrains the answer. */
  start(): Promise<AnswerGrammar | undefined>;
  /** Passes an answer's events on, but throws in place of a call or a finish that breaks its schema. */
  validate(events: Events): Events;
}

/** One for each model. */
export class Grammars {
  readonly #vocabulary: GrammarVocabulary;
  readonly #tasks = new TaskRunner();
  readonly #compiler: GrammarCompiler;

  constructor({ description, stopTokens }: OpenedModel, tokenizer: Tokenizer) {
    this.#vocabulary = new GrammarVocabulary(tokenizer, description.config.vocabulary, stopTokens);
    this.#compiler = new GrammarCompiler(this.#vocabulary, this.#tasks);
  }

  /** Throws a `RequestError` if the constraints can't be enforced. */
  async compile(constraints: Constraints): Promise<CompiledConstraints> {
    const needsMatcher = constrainsAnswer(constraints) || constrainsCalls(constraints);
    const field = constraints.format ? fieldOf(constraints.format) : "tools";
    if (needsMatcher) await this.#compiler.expectReady(field);
    const matcher = needsMatcher ? this.#compiler.compile(constraints) : undefined;
    // Where the text is free, the calls' grammar is compiled while the prompt is read, and waited for at the first call.
    if (constrainsAnswer(constraints)) await matcher;
    else matcher?.catch(() => {});
    return {
      start: async () =>
        needsGrammar(constraints)
          ? AnswerGrammar.start(answerPhases(this.#vocabulary, constraints, matcher), field)
          : undefined,
      validate: (events) => (matcher ? this.#validate(events, constraints) : events),
      [Symbol.dispose]: () => void matcher?.then((compiled) => compiled.free()).catch(() => {}),
    };
  }

  async *#validate(events: Events, constraints: Constraints): Events {
    const { format } = constraints;
    let text = "";
    for await (const event of events) {
      if (event.type === "text") text += event.text;
      else if (event.type === "toolCall") await this.#validateCall(event.call, constraints);
      // An answer that a stop string or a limit has cut is not finished.
      else if (event.type === "finish" && event.reason === "stop" && event.stopString === undefined) {
        if (constraints.mustCall) throw new RequestError("tools", "the answer has ended without the required call");
        if (format && "schema" in format) await this.#expectValid("format", "the answer", format.schema, text);
      }
      yield event;
    }
  }

  async #validateCall({ name, arguments: json }: ToolCall, { tools, mustCall }: Constraints): Promise<void> {
    const tool = tools.find((one) => one.name === name);
    if (!tool || !(mustCall || tool.strict || tool.grammars)) return;
    const subject = `the call of "${name}"`;
    await this.#expectValid("tools", subject, tool.parameters ?? {}, json);
    for (const [parameter, grammar] of Object.entries(tool.grammars ?? {})) {
      const text = JSON.parse(json)[parameter];
      const problem =
        typeof text === "string" &&
        (await this.#compiler.matches(grammar, text).then(
          (matches) => !matches && "does not follow its grammar",
          (error: Error) => `can't be checked, because ${error.message}`,
        ));
      if (problem) throw new RequestError("tools", `"${parameter}" in ${subject} ${problem}`);
    }
  }

  async #expectValid(field: string, subject: string, schema: JsonSchema, json: string): Promise<void> {
    const violation = await this.#tasks.run("violation", { schema, json }).catch((error: Error) => {
      throw new RequestError(field, `${subject} can't be checked against its schema: ${error.message}`);
    });
    if (violation) throw new RequestError(field, `${subject} does not fit its schema: ${violation}`);
  }

  close(): void {
    this.#compiler.close();
    this.#tasks.close();
  }
}
