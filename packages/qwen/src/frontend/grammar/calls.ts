// A tool call that fits its schema. Parameters come in any order, each once, and the required ones all do.
import type { Tool } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import { type Parameter, parametersOf } from "../json/tool-parameters.ts";
import type { AnswerSyntax } from "../output/syntax.ts";
import type { Masks, Steps } from "./masks.ts";
import type { SchemaMatchers } from "./schemas.ts";

const VALUE_END = "\n</parameter>\n";
const XML_END = "</function>\n</tool_call>";
const JSON_END = "}\n</tool_call>";

const anyRequired = (left: ReadonlyMap<string, Parameter>): boolean => left.values().some(({ required }) => required);

export class CallGrammar {
  readonly #masks: Masks;
  readonly #grammars: SchemaMatchers;
  readonly #form: AnswerSyntax["callForm"];
  readonly #tools: readonly Tool[];

  constructor(masks: Masks, grammars: SchemaMatchers, form: AnswerSyntax["callForm"], tools: readonly Tool[]) {
    this.#masks = masks;
    this.#grammars = grammars;
    this.#form = form;
    this.#tools = tools;
  }

  /** `opener` is what is still to be written before the function's name and its markup. */
  async *call(opener: string): Steps {
    const xml = this.#form === "xml";
    const heads = this.#tools.map(
      ({ name }) => opener + (xml ? `<function=${name}>\n` : `{"name": ${JSON.stringify(name)}, "arguments": `),
    );
    const { parameters = { properties: {} } } = this.#tools[yield* this.#masks.oneOf(heads)]!;
    const left = parametersOf(parameters);
    if (xml) yield* this.#xmlArguments(left);
    else if (left.size > 0) yield* this.#jsonArguments(left);
    else yield* this.#value({ type: "object", ...parameters }, [JSON_END]);
  }

  /** Gives the ending. A schema that has no grammar, such as a pattern that looks ahead, leaves the value any JSON. */
  async *#value(schema: Parameter["schema"], endings: readonly string[]): Steps<string | undefined> {
    let tokens: number[];
    let begun = false;
    const steps = this.#grammars.follow(schema, endings);
    try {
      let step = await steps.next();
      begun = true;
      while (!step.done) step = await steps.next(yield step.value);
      tokens = step.value;
    } catch (error) {
      if (begun || !(error instanceof RequestError)) throw error;
      tokens = yield* this.#grammars.follow({}, endings);
    } finally {
      await steps.return([]);
    }
    const text = this.#masks.decode(tokens);
    return endings.find((ending) => text.endsWith(ending));
  }

  async *#xmlArguments(left: Map<string, Parameter>): Steps {
    const inString = { allowed: this.#masks.textWithout("</tool_call>") };
    for (let gap = ""; ; ) {
      const names = [...left.keys()];
      const next = [...names.map((name) => `<parameter=${name}>\n`), ...(anyRequired(left) ? [] : [XML_END])];
      const name = names[yield* this.#masks.oneOf(next.map((text) => gap + text))];
      if (name === undefined) return;
      const { schema, types } = left.get(name)!;
      left.delete(name);
      gap = "";
      if (Array.isArray(schema.enum) && schema.enum.length > 0) {
        const texts = schema.enum.map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
        yield* this.#masks.oneOf(texts.map((text) => text + VALUE_END));
      } else if (types.size > 0 && !types.has("string")) yield* this.#value(schema, [VALUE_END]);
      else if ((yield* this.#masks.until(/<\/parameter>\s*$/, () => inString))!.endsWith(">")) gap = "\n";
    }
  }

  async *#jsonArguments(left: Map<string, Parameter>): Steps {
    for (let opener = "{"; ; opener = " ") {
      const names = [...left.keys()];
      const next = names.map((name) => `${opener}${JSON.stringify(name)}: `);
      const name =
        names[yield* this.#masks.oneOf(opener === "{" && !anyRequired(left) ? [...next, `{}${JSON_END}`] : next)];
      if (name === undefined) return;
      const { schema } = left.get(name)!;
      left.delete(name);
      const endings = [...(left.size > 0 ? [","] : []), ...(anyRequired(left) ? [] : [`}${JSON_END}`])];
      if ((yield* this.#value(schema, endings)) !== ",") return;
    }
  }
}
