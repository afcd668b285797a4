import { profileModel } from "@luce/qwen/evidence";
import { Command } from "commander";
import { withProgress } from "../terminal/progress.ts";
import { addModelFlags, engineOptions, type ModelFlags, wholeNumber } from "./flags.ts";

interface ProfileFlags extends ModelFlags {
  promptTokens?: number;
  decodes?: number;
  position?: number;
}

export function profileCommand(): Command {
  return addModelFlags(new Command("profile").description("show the device's time for each operation of one step"))
    .option("--prompt-tokens <count>", "rows of a prompt in the step (default: none)", wholeNumber(0))
    .option("--decodes <count>", "decode rows in the step (default: one, if there is no prompt)", wholeNumber(0))
    .option("--position <tokens>", "earlier tokens of each sequence (default: 128, or 0 for a prompt)", wholeNumber(0))
    .action(async (flags: ProfileFlags) => {
      const { model, promptTokens, decodes, position } = flags;
      const options = { ...engineOptions(flags), promptTokens, decodes, position };
      console.log(table(await withProgress((listeners) => profileModel(model, { ...options, ...listeners }))));
    });
}

function table(operations: Awaited<ReturnType<typeof profileModel>>): string {
  const sum = (key: "calls" | "milliseconds"): number => operations.reduce((soFar, row) => soFar + row[key], 0);
  const total = { operation: "total", operands: [], calls: sum("calls"), milliseconds: sum("milliseconds") };
  const line = (numbers: string[], name: string): string =>
    `${numbers.map((number) => number.padStart(9)).join(" ")}  ${name}`.trimEnd();
  const rows = [...operations, total].map(({ operation, operands, calls, milliseconds }) => {
    const share = `${((100 * milliseconds) / total.milliseconds).toFixed(1)}%`;
    const each = ((1000 * milliseconds) / calls).toFixed(1);
    return line([share, milliseconds.toFixed(3), String(calls), each], `${operation}  ${operands.join(", ")}`);
  });
  return [line(["share", "ms", "calls", "µs each"], "operation"), ...rows].join("\n");
}
