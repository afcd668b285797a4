// The Responses API's kinds of tool, as the plain functions that a model knows.
import type { Tool } from "@luce/qwen";
import * as z from "zod";
import { customToolGrammar } from "../constraints.ts";
import { fields, list, skipped, variants } from "../fields.ts";
import { functionFields } from "../openai/tools.ts";

/** A custom tool takes free text, which the model writes as this parameter. */
export const CUSTOM_PARAMETER = "input";

// These keep the API's form, since a response repeats its request's tools.
const functionTool = fields(functionFields).transform((tool) => ({
  type: "function" as const,
  ...tool,
  parameters: tool.parameters ?? null,
  strict: tool.strict ?? null,
}));
const customTool = fields({
  name: z.string(),
  description: z.string().optional(),
  format: z.looseObject({ syntax: z.string().optional(), definition: z.string().optional() }).optional(),
}).transform((tool) => ({ type: "custom" as const, ...tool }));
const ownTools = { function: functionTool, custom: customTool };
const namespace = fields({
  name: z.string(),
  description: z.string().default(""),
  tools: list(variants("type", ownTools)),
}).transform((tool) => ({ type: "namespace" as const, ...tool }));

/** Agents offer OpenAI's hosted tools unasked, so those are skipped. */
export const toolList = list(variants("type", { ...ownTools, namespace }, skipped("tool of type"))).transform((tools) =>
  tools.filter((tool) => tool !== undefined),
);

export interface FlatTool {
  readonly tool: Tool;
  /** The client's name for the tool, without the namespace that `tool.name` starts with. */
  readonly name: string;
  readonly namespace: string | undefined;
  readonly custom: boolean;
}

export function flatName(name: string, namespace: string | undefined): string {
  return namespace ? `${namespace.replace(/_+$/, "")}__${name}` : name;
}

function flatten(
  given: z.output<typeof functionTool | typeof customTool>,
  within?: z.output<typeof namespace>,
): FlatTool {
  const name = flatName(given.name, within?.name);
  const known = { name: given.name, namespace: within?.name, custom: given.type === "custom" };
  // A namespace's description goes with its first tool.
  const description =
    [within?.tools[0] === given && within.description, given.description].filter(Boolean).join("\n\n") || undefined;
  if (given.type === "function")
    return {
      ...known,
      tool: { name, description, parameters: given.parameters ?? undefined, strict: given.strict ?? undefined },
    };
  const { syntax, definition } = given.format ?? {};
  const input = {
    type: "string",
    description: definition ? `Text that follows this ${syntax} grammar:\n${definition}` : "Free text",
  };
  const parameters = { type: "object", properties: { [CUSTOM_PARAMETER]: input }, required: [CUSTOM_PARAMETER] };
  const grammar = customToolGrammar(syntax, definition);
  return { ...known, tool: { name, description, parameters, grammars: grammar && { [CUSTOM_PARAMETER]: grammar } } };
}

export function flattenTools(tools: z.output<typeof toolList>): FlatTool[] {
  return tools.flatMap((one) =>
    one.type === "namespace" ? one.tools.map((inner) => flatten(inner, one)) : flatten(one),
  );
}
