// Tools that are plain functions, and the running of one call.
import { addAbortListener } from "node:events";
import type { MessageImage, Schema, Tool, ToolCall } from "../../api.ts";
import { isObject, parseJson } from "../json/values.ts";
import { type Parsed, parseWith } from "../request/standard-schema.ts";

export interface FunctionTool<Input = unknown> extends Tool {
  /** A string that it gives goes to the model as it is, bytes as an image, any other value as JSON, and an error as its message. */
  run(input: Input, context: { readonly call: ToolCall; readonly signal: AbortSignal }): unknown;
}

export interface ToolResult {
  readonly type: "toolResult";
  readonly call: ToolCall;
  /** What the model is told. */
  readonly content: string;
  /** Present if the tool gave an image. It is in base64, so that a history stays JSON. */
  readonly images?: readonly MessageImage[];
  /** Present if the tool threw, or the call was wrong. */
  readonly error?: unknown;
}

/** Types the input of `run` by the schema in `parameters`, which also validates it. */
export function defineTool<S extends Schema>(
  tool: FunctionTool<Parsed<NoInfer<S>, Record<string, unknown>>> & { parameters?: S },
): FunctionTool<Parsed<S, Record<string, unknown>>> {
  return tool;
}

async function resultOf(tools: readonly FunctionTool[], call: ToolCall, signal: AbortSignal): Promise<ToolResult> {
  try {
    const tool = tools.find(({ name }) => name === call.name);
    if (!tool)
      throw new Error(`there is no tool named "${call.name}"; use ${tools.map(({ name }) => name).join(", ")}`);
    const json = parseJson(call.arguments);
    const input = isObject(json) ? await parseWith(tool.parameters, json) : { problem: "they are not a JSON object" };
    if ("problem" in input) throw new Error(`the arguments are wrong: ${input.problem}`);
    signal.throwIfAborted();
    const output = await tool.run(input.value, { call, signal });
    if (output instanceof Uint8Array)
      return { type: "toolResult", call, content: "", images: [{ data: Buffer.from(output).toString("base64") }] };
    return { type: "toolResult", call, content: typeof output === "string" ? output : (JSON.stringify(output) ?? "") };
  } catch (error) {
    return { type: "toolResult", call, content: `Error: ${Object(error).message ?? String(error)}`, error };
  }
}

/** Rejects only if the signal aborts, and then at once, even if the tool goes on. */
export async function runCall(
  tools: readonly FunctionTool[],
  call: ToolCall,
  signal: AbortSignal = new AbortController().signal,
): Promise<ToolResult> {
  signal.throwIfAborted();
  const aborted = Promise.withResolvers<never>();
  using _listener = addAbortListener(signal, () => aborted.reject(signal.reason));
  return await Promise.race([aborted.promise, resultOf(tools, call, signal)]);
}
