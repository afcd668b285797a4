// Checks that imports run one way in each package's source, among files and among folders, types included.
//   node scripts/imports.ts [PACKAGE...]
import { globSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import ts from "typescript";
import { root } from "./release/workspace.ts";

/** Top first. An entry may import only those after it, and every folder has to be listed. */
const LAYERS: Record<string, string[]> = {
  qwen: "index.ts load.ts tools frontend scheduler drafters runtime hub models formats api.ts errors.ts".split(" "),
  server: ["cli", "http", "protocols"],
};
/** These classes of ggml hand out one another, so their files may name each other's types. */
const GGML_CORE = ["device.ts", "store.ts", "graph.ts", "tensor.ts", "program.ts"];

/** `from` and `to` are the two entries of one folder in which the importing and the imported file lie. */
interface Import {
  readonly from: string;
  readonly to: string;
  readonly typesOnly: boolean;
  readonly description: string;
}

function importsOf(source: string, file: string): Import[] {
  const text = readFileSync(join(source, file), "utf8");
  const relatives = ts.preProcessFile(text).importedFiles.filter(({ fileName }) => fileName.startsWith("."));
  return relatives.map(({ fileName, pos }) => {
    const target = join(dirname(file), fileName);
    const depth = file.split("/").findIndex((name, index) => name !== target.split("/")[index]);
    const entry = (path: string): string => path.split("/", depth + 1).join("/");
    const typesOnly = /\b(import|export) type [^;]*$/.test(text.slice(0, pos));
    return { from: entry(file), to: entry(target), typesOnly, description: `${file} imports ${target}` };
  });
}

/** Each largest group of entries that can all reach one another, as the imports among them. */
function circles(imports: readonly Import[]): Import[][] {
  const outgoing = Map.groupBy(imports, ({ from }) => from);
  const reach = (start: string): Set<string> => {
    const seen = new Set([start]);
    for (const entry of seen) for (const { to } of outgoing.get(entry) ?? []) seen.add(to);
    return seen;
  };
  const circular = imports.filter(({ from, to }) => reach(to).has(from));
  // The entries of one circle all reach the same entries.
  return [...Map.groupBy(circular, ({ from }) => [...reach(from)].sort().join()).values()];
}

function violations(name: string): string[] {
  const source = join(root, "packages", name, "src");
  const files = globSync("**/*.ts", { cwd: source });
  const imports = files.flatMap((file) => importsOf(source, file));
  const layers = LAYERS[name] ?? [];
  const folders = new Set(files.filter((file) => file.includes("/")).map((file) => file.split("/")[0]!));
  const unlisted = [...folders].filter((folder) => name in LAYERS && !layers.includes(folder));
  const upward = imports.filter(({ from, to }) => layers.includes(to) && layers.indexOf(from) > layers.indexOf(to));
  const isCore = (circle: Import[]): boolean =>
    name === "ggml" && circle.every(({ from }) => GGML_CORE.includes(basename(from)));
  const forbidden = circles(imports.filter((each) => !upward.includes(each))).flatMap((circle) =>
    isCore(circle) ? circles(circle.filter(({ typesOnly }) => !typesOnly)) : [circle],
  );
  return [
    ...unlisted.map((folder) => `${folder} has no place in the order ${layers.join(", ")}`),
    ...upward.map(({ description }) => `${description}, which lies above it`),
    ...forbidden.map((circle) => {
      const members = [...new Set(circle.map(({ from }) => from))].join(", ");
      return [`a circle among ${members}:`, ...circle.map(({ description }) => description)].join("\n    ");
    }),
  ];
}

const asked = process.argv.slice(2);
const all = globSync("*/src", { cwd: join(root, "packages") }).map(dirname);
for (const name of asked.length > 0 ? asked : all) {
  for (const violation of violations(name)) {
    console.error(`${name}: ${violation}`);
    process.exitCode = 1;
  }
}
