import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { BenchError, markdownReport, readEvidence, svgChart } from "@luce/bench";
import { Command } from "commander";
import { runBenchAction } from "./bench-action.ts";
import { compareCommand, runCommand } from "./bench-measure.ts";
import { synthCommand } from "./bench-synth.ts";

function reportCommand(): Command {
  return new Command("report")
    .description("print evidence files as a Markdown table")
    .argument("<files...>", "evidence files, in the order of the rows")
    .option("--svg <file>", "also write a chart")
    .action((paths: string[], { svg }: { svg?: string }) =>
      runBenchAction(async () => {
        // A forgotten name would otherwise put the chart over the first evidence file.
        if (svg && !/\.svg$/i.test(svg))
          throw new BenchError(`the chart would go to ${svg}; give a name ending in .svg`);
        const files = await Promise.all(paths.map((path) => readEvidence(path)));
        process.stdout.write(markdownReport(files));
        if (!svg) return;
        await mkdir(dirname(svg), { recursive: true });
        await writeFile(svg, svgChart(files));
      }),
    );
}

function verifyCommand(): Command {
  return new Command("verify")
    .description("check that evidence files are unchanged, well-formed and have all their runs")
    .argument("<files...>", "evidence files")
    .action(async (paths: string[]) => {
      for (const path of paths) {
        await runBenchAction(async () => {
          const { runs, incomplete } = (await readEvidence(path)).evidence;
          const timed = runs.filter((run) => !run.warmUp).length;
          process.stdout.write(`${path}: ok, timed runs: ${timed}${incomplete ? `; incomplete: ${incomplete}` : ""}\n`);
        });
      }
    });
}

export function benchCommand(): Command {
  const bench = new Command("bench").description("measure and compare OpenAI-style servers");
  for (const command of [runCommand, compareCommand, reportCommand, verifyCommand, synthCommand]) {
    bench.addCommand(command());
  }
  return bench;
}
