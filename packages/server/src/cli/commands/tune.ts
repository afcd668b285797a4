import { type TunedProduct, tuneModel } from "@luce/qwen/evidence";
import { Command } from "commander";
import { withProgress } from "../terminal/progress.ts";
import { SOURCE_HELP } from "./flags.ts";
import { interruptible } from "./interrupt.ts";

export function tuneCommand(): Command {
  return new Command("tune")
    .description("time the routes and tiles of a model's products on this GPU, and keep the fastest for later loads")
    .requiredOption("-m, --model <source>", SOURCE_HELP)
    .option("--device <name>", "auto, cuda, or a name such as CUDA1 (default: auto)")
    .action(({ model, device }: { model: string; device?: string }) =>
      interruptible(async (signal) => {
        const onProduct = (product: TunedProduct): void => console.log(describe(product));
        const path = await withProgress((listeners) => tuneModel(model, { device, signal, ...listeners, onProduct }));
        console.log(`Saved in ${path}`);
      }),
    );
}

function describe({ tuning, timings }: TunedProduct): string {
  const sizes = [...new Set(timings.map(({ rows }) => rows))];
  const line = (name: string, cells: string[]): string =>
    `  ${name.padEnd(16)}${cells.map((cell) => cell.padStart(7)).join("")}`.trimEnd();
  const byRoute = Map.groupBy(timings, ({ route, warps }) => (warps ? `${route}, ${warps} warps` : route));
  const cells = (times: typeof timings): string[] =>
    sizes.map((size) => times.find(({ rows }) => rows === size)?.microseconds.toFixed(1) ?? "");
  const tiles = tuning.tiles.map(({ rows, warps }) => `; ${warps} warps at ${rows}`).join("");
  const neverWide = byRoute.has("wide") && tuning.narrowRows > Math.max(...sizes);
  const reach = neverWide ? "for any number of" : `up to ${tuning.narrowRows}`;
  return [
    `${tuning.type} ${tuning.height}×${tuning.width}: narrow ${reach} rows${tiles}`,
    line("µs, by rows", sizes.map(String)),
    ...Array.from(byRoute, ([name, times]) => line(name, cells(times))),
  ].join("\n");
}
