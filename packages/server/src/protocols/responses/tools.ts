// The Responses API's kinds of tool, as the plain functions that a model knows.
import type { Tool } from "@luce/qwen";
import * as z from "zod";
import { functionFields } from "../chat/request.ts";
import { list, nullsAbsent } from "../fields.ts";

/** A custom tool takes free text, which the model writes as this parameter. */
export const CUSTOM_PARAMETER = "input";

const functionTool = z.object({ type: z.literal("function"), ...functionFields });
const customTool = z.object({
  type: z.literal("custom"),
  name: z.string(),
  description: z.string().optional(),
  format: z.looseObject({ syntax: z.string().optional(), definition: z.string().optional() }).optional(),
});
const namespace = z.object({
  type: z.literal("namespace"),
  name: z.string(),
  description: z.string().optional(),
  tools: list(nullsAbsent(z.discriminatedUnion("type", [functionTool, customTool]))),
});

const OWN_TYPES: unknown[] = ["function", "custom", "namespace"];

/** Agents send OpenAI's hosted tools by default. Those parse as undefined, and the response lists only the rest. */
export const toolList = list(
  z.preprocess(
    (tool) => (typeof Object(tool).type === "string" && !OWN_TYPES.includes(Object(tool).type) ? undefined : tool),
    nullsAbsent(z.discriminatedUnion("type", [functionTool, customTool, namespace])).optional(),
  ),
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
    return { ...known, tool: { name, description, parameters: given.parameters, strict: given.strict } };
  const { syntax, definition } = given.format ?? {};
  const input = {
    type: "string",
    description: definition ? `Text that follows this ${syntax} grammar:\n${definition}` : "Free text",
  };
  const parameters = { type: "object", properties: { [CUSTOM_PARAMETER]: input }, required: [CUSTOM_PARAMETER] };
  return { ...known, tool: { name, description, parameters } };
}

export function flattenTools(tools: z.output<typeof toolList>): FlatTool[] {
  return tools.flatMap((one) =>
    one?.type === "namespace" ? one.tools.map((inner) => flatten(inner, one)) : one ? flatten(one) : [],
  );
}
