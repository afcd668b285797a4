// Turns a request's constraints into an llguidance matcher, as exactly as llguidance can compile them.
import { type Compiler, createCompiler, type Matcher } from "@luce/llguidance";
import type { TextGrammar, Tool } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import { SchemaError } from "../schema/error.ts";
import type { Precision } from "../schema/mask-schema.ts";
import type { LarkRequest } from "./answer-lark.ts";
import type { ToolPrecision } from "./calls.ts";
import { type Constraints, type Format, fieldOf, UNCONSTRAINED } from "./constraints.ts";
import type { TaskRunner } from "./task-runner.ts";
import { allows, type GrammarVocabulary } from "./vocabulary.ts";

/** llguidance's messages go on to quote the grammar, which for a schema is not the user's text. */
export function reasonOf(error: unknown): string {
  const lines = (error as Error).message.replace(/^at \d+\(\d+\): failed to compile JSON schema: /, "").split("\n");
  return lines
    .filter((line) => !/^\s*(\d+ \||\^|<|while processing)/.test(line))
    .join(" ")
    .replace(/\s+/g, " ")
    .trim()
    .slice(0, 400);
}

function refusal(format: Format, error: unknown): RequestError {
  const subject = "schema" in format ? "schema" : "grammar";
  return new RequestError(fieldOf(format), `the ${subject} can't be enforced: ${reasonOf(error)}`);
}

export class GrammarCompiler {
  readonly #vocabulary: GrammarVocabulary;
  readonly #tasks: TaskRunner;
  readonly #native: Promise<Compiler>;

  /** Indexing the vocabulary starts at once and goes on in the background, so that no request has to wait for it. */
  constructor(vocabulary: GrammarVocabulary, tasks: TaskRunner) {
    this.#vocabulary = vocabulary;
    this.#tasks = tasks;
    this.#native = createCompiler(vocabulary);
    this.#native.catch(() => {});
  }

  /** Throws an error that says what to install if llguidance is not built. */
  async expectReady(field: string): Promise<void> {
    await this.#native.catch((error: Error) => {
      throw new RequestError(field, `the answer can't be constrained: ${error.message}`);
    });
  }

  /** The matcher is at the grammar's start, and the caller frees it. A format that has no grammar is refused. */
  async compile(constraints: Constraints): Promise<Matcher> {
    const { format, tools, mustCall } = constraints;
    try {
      return await this.#attempt({ constraints });
    } catch (error) {
      if (error instanceof SchemaError && format && tools.length === 0) throw refusal(format, error);
      // Each part is tried alone, so that one odd tool does not loosen the others.
      const formatPrecision = format && !mustCall ? await this.#formatPrecision(format) : "exact";
      const toolPrecisions: ToolPrecision[] = [];
      for (const tool of tools) toolPrecisions.push(await this.#toolPrecision(constraints, tool));
      return this.#attempt({ constraints, formatPrecision, toolPrecisions })
        .catch(() => this.#attempt({ constraints, formatPrecision, toolPrecisions: tools.map(() => "none") }))
        .catch((error) => {
          throw new RequestError("tools", `the tools are too many for one grammar: ${reasonOf(error)}`);
        });
    }
  }

  async #attempt(request: Omit<LarkRequest, "callTags">): Promise<Matcher> {
    const callTags = [this.#vocabulary.tagLark("<tool_call>"), this.#vocabulary.tagLark("</tool_call>")] as const;
    const grammars = await this.#tasks.run("answerLark", { ...request, callTags });
    const matcher = await (await this.#native).compile(grammars);
    // A grammar that allows nothing fails only at its first mask.
    await matcher.advance([]).catch((error) => {
      matcher.free();
      throw /NoExtension/.test(error.message) ? new SchemaError("no text can fit it") : error;
    });
    return matcher;
  }

  /** The first precision at which a part compiles. It throws the exact attempt's error if there is none. */
  async #precisionOf(constraints: Constraints): Promise<Precision> {
    const attempt = async (precision: Precision): Promise<Precision> => {
      (await this.#attempt({ constraints, formatPrecision: precision, toolPrecisions: [precision] })).free();
      return precision;
    };
    return attempt("exact").catch((error: Error) => {
      // Where llguidance names a definition, that part may be optional.
      const isHopeless = /Unsatisfiable/.test(error.message) && !/while processing/.test(error.message);
      if (error instanceof SchemaError || isHopeless || constraints.tools[0]?.grammars) throw error;
      return attempt("loose").catch(() => Promise.reject(error));
    });
  }

  #formatPrecision(format: Format): Promise<Precision> {
    return this.#precisionOf({ ...UNCONSTRAINED, format }).catch((error) => Promise.reject(refusal(format, error)));
  }

  /** A tool that has no grammar fails the request at once only if the answer can be nothing but a call of it. */
  #toolPrecision({ callForm, tools, mustCall }: Constraints, tool: Tool): Promise<ToolPrecision> {
    return this.#precisionOf({ ...UNCONSTRAINED, callForm, tools: [tool], mustCall: true }).catch((error) => {
      if (!mustCall || tools.length > 1) return "none" as const;
      throw new RequestError("tools", `the schema of the tool "${tool.name}" can't be enforced: ${reasonOf(error)}`);
    });
  }

  /** Whether a whole text follows a grammar. */
  async matches(grammar: TextGrammar, text: string): Promise<boolean> {
    const start = await this.compile({ ...UNCONSTRAINED, format: grammar });
    const end = await start.fork(text).finally(() => start.free());
    const mask = await end?.advance([]).finally(() => end.free());
    return mask !== undefined && allows(mask.allowed, this.#vocabulary.stopTokens[0]!);
  }

  close(): void {
    this.#native.then((compiler) => compiler.free()).catch(() => {});
  }
}
