// Agents gather their tools from many servers, and one odd tool must not fail each of their requests.
import type { Tool } from "@luce/qwen";
import * as z from "zod";
import type { Call } from "./call.ts";
import { jsonObject } from "./fields.ts";

/** PHP and Lua write an empty object as an empty list. */
export const toolSchema = z
  .preprocess((value) => (Array.isArray(value) && value.length === 0 ? undefined : value), jsonObject.optional())
  .optional();

/** A call tells tools apart by name alone, so only the first of each name is kept. */
export function distinctTools({ onPassedOver }: Call, tools: readonly Tool[] | undefined): Tool[] | undefined {
  const byName = new Map<string, Tool>();
  for (const tool of tools ?? []) if (!byName.has(tool.name)) byName.set(tool.name, tool);
  if (tools && byName.size < tools.length) onPassedOver("a tool that has the name of an earlier one");
  return tools && [...byName.values()];
}
