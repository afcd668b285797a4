// What Chat and Responses share of tools.
import type { ChatRequest, Tool } from "@luce/qwen";
import * as z from "zod";
import { oneOf } from "../fields.ts";
import { toolSchema } from "../tools.ts";

export const functionFields = {
  name: z.string(),
  description: z.string().optional(),
  parameters: toolSchema,
  strict: z.boolean().optional(),
};

/** "any" is Anthropic's and Mistral's word for "required". */
export const toolMode = oneOf(["auto", "none", "required", "any"], 'expected "auto", "none" or "required"').transform(
  (mode) => (mode === "any" ? "required" : mode),
);

/** OpenAI's `allowed_tools`. */
export interface AllowedTools {
  readonly mode: z.output<typeof toolMode>;
  readonly names: readonly string[];
}

/** The model is shown only the tools that it may call. */
export function toolsOf(
  tools: readonly Tool[] | undefined,
  choice: ChatRequest["toolChoice"] | AllowedTools,
): Pick<ChatRequest, "tools" | "toolChoice"> {
  if (typeof choice !== "object" || "name" in choice) return { tools, toolChoice: choice };
  const allowed = new Set(choice.names);
  return { tools: tools?.filter(({ name }) => allowed.has(name)), toolChoice: choice.mode };
}
