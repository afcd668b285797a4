import { Command } from "commander";
import { timeWorkloads } from "../report/speed.ts";
import { systemLines } from "../report/system.ts";
import { qualificationLines, qualifyWithProgress } from "../terminal/qualification.ts";
import { addModelFlags, type ModelFlags, openModel, wholeNumber } from "./flags.ts";
import { interruptible } from "./interrupt.ts";

interface ReportFlags extends ModelFlags {
  seconds: number;
}

export function reportCommand(): Command {
  return addModelFlags(new Command("report").description("check and time this machine, as text for a bug report"))
    .option("--seconds <count>", "the most time for the benchmark", wholeNumber(1, 86_400), 120)
    .action((flags: ReportFlags) => interruptible((signal) => report(flags, signal)));
}

/** Indentation keeps a model's name or an error from being read as Markdown. */
function verbatim(lines: readonly string[]): string {
  return lines.join("\n").replace(/^(?=.)/gm, "    ");
}

async function report(flags: ReportFlags, signal: AbortSignal): Promise<void> {
  /** A part that fails is itself a finding, so the report goes on. */
  const part = async (title: string, write: () => Promise<string>): Promise<void> => {
    console.log(`## ${title}\n`);
    const text = await write().catch((error: Error) => {
      signal.throwIfAborted();
      process.exitCode = 1;
      return verbatim([`FAILED ${error.message}`]);
    });
    console.log(`${text.trimEnd()}\n`);
  };

  await part("System", async () => verbatim(await systemLines()));
  await part("Qualification", async () => {
    const { model, mtp, mmproj, device, split, memory, threads } = flags;
    const result = await qualifyWithProgress(model, { mtp, mmproj, device, split, memory, threads, signal });
    if (result.failures.length > 0) process.exitCode = 1;
    return verbatim(qualificationLines(result));
  });
  await part("Serving", async () => {
    const notices: string[] = [];
    await using model = await openModel(flags, signal, (line) => notices.push(line));
    const { name, device, contextLength, maxSequences } = model.info;
    const sizes = `${name} on ${device}: context ${contextLength}, ${maxSequences} sequences`;
    console.log(`${verbatim([sizes, ...(notices.length > 0 ? notices : ["No slow path is taken"])])}\n`);
    return await timeWorkloads(model, flags.seconds, signal);
  });
}
