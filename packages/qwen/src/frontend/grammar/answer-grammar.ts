// What a whole answer is held to: a budget for its reasoning, then JSON or tool calls.
import type { JsonSchema, Tool } from "../../api.ts";
import type { Grammar, TokenMask } from "../../scheduler/request.ts";
import type { AnswerSyntax } from "../output/syntax.ts";
import type { Tokenizer } from "../text/tokenizer.ts";
import { CallGrammar } from "./calls.ts";
import { either, Masks, type Steps } from "./masks.ts";
import { SchemaMatchers } from "./schemas.ts";

export interface Constraints {
  /** With "possible", the model is made to open its think block. */
  readonly reasoning: AnswerSyntax["reasoning"];
  /** Tokens of reasoning, or Infinity. */
  readonly budget: number;
  readonly schema: JsonSchema | undefined;
  readonly callForm: AnswerSyntax["callForm"];
  /** Those that may be called. */
  readonly tools: readonly Tool[];
  readonly mustCall: boolean;
}

const FREE: TokenMask = { free: Number.POSITIVE_INFINITY };

/** The whole answer is held to something, so the turn can't end in its reasoning. */
const isBound = ({ schema, mustCall }: Constraints): boolean => schema !== undefined || mustCall;
const isStrict = ({ tools }: Constraints): boolean => tools.some(({ strict }) => strict);

export function needsGrammar(constraints: Constraints): boolean {
  return (
    isBound(constraints) || isStrict(constraints) || (constraints.reasoning !== "none" && constraints.budget < Infinity)
  );
}

/** Makes the grammars for one model. */
export class AnswerGrammars {
  readonly #masks: Masks;
  readonly #grammars: SchemaMatchers;

  constructor(tokenizer: Tokenizer, vocabulary: number, stopTokens: ReadonlySet<number>) {
    this.#masks = new Masks(tokenizer, vocabulary, stopTokens);
    this.#grammars = new SchemaMatchers(this.#masks.setup);
  }

  /** Throws a `RequestError` if the schema has no grammar. */
  async check(schema: JsonSchema): Promise<void> {
    const steps = this.#grammars.follow(schema, []);
    await steps.next();
    await steps.return([]);
  }

  async start(constraints: Constraints): Promise<Grammar & Disposable> {
    const steps = this.#answer(constraints);
    const mask = async (token?: number): Promise<TokenMask> => (await steps.next(token!)).value ?? FREE;
    return { first: await mask(), next: mask, [Symbol.dispose]: () => void steps.return() };
  }

  async *#answer(constraints: Constraints): Steps {
    const masks = this.#masks;
    const { schema, tools, mustCall } = constraints;
    const calls = new CallGrammar(masks, this.#grammars, constraints.callForm, tools);
    if (constraints.reasoning !== "none") yield* this.#reasoning(constraints);
    if (mustCall) yield* this.#calls(calls);
    else if (schema)
      yield* either<unknown>(...(tools.length > 0 ? [this.#calls(calls)] : []), this.#grammars.follow(schema, []));
    else if (isStrict(constraints)) {
      while (yield* masks.until(/(^|\n)<tool_call>$/, () => ({}))) yield* calls.call("\n");
    }
  }

  async *#reasoning(constraints: Constraints): Steps {
    const masks = this.#masks;
    const bound = isBound(constraints);
    const mask = (left: number): TokenMask =>
      bound ? { allowed: masks.text } : isStrict(constraints) ? {} : { free: left };
    if (constraints.reasoning === "possible") yield* masks.oneOf(["<think>"]);
    const end = yield* masks.until(/<\/think>/, mask, constraints.budget);
    if (!end) yield* masks.oneOf(["\n</think>\n\n"]);
    else if (bound && end.endsWith("</think>")) yield* masks.oneOf(["\n\n"]);
  }

  async *#calls(calls: CallGrammar): Steps {
    const another = async function* (): Steps<boolean> {
      yield* calls.call("\n<tool_call>\n");
      return true;
    };
    yield* calls.call("<tool_call>\n");
    while (yield* either<unknown>(this.#masks.endOfTurn(), another()));
  }

  close(): void {
    this.#grammars.close();
  }
}
