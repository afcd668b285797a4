// Compares what each package exports with its report in packages/*/api. It reads the built declarations.
//   node scripts/api.ts [--update]
import { globSync, mkdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { Extractor, ExtractorConfig, ExtractorLogLevel } from "@microsoft/api-extractor";
import { releaseFolder, root } from "./release/workspace.ts";

const { update } = parseArgs({ options: { update: { type: "boolean", default: false } } }).values;
const silent = { default: { logLevel: ExtractorLogLevel.None } };

function matchesReport(manifest: string, declarations: string): boolean {
  const folder = dirname(manifest);
  const mainEntryPointFilePath = join(folder, declarations);
  mkdirSync(join(folder, "api"), { recursive: true });
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: manifest,
    configObjectFullPath: undefined,
    configObject: {
      projectFolder: folder,
      mainEntryPointFilePath,
      newlineKind: "lf",
      compiler: {
        overrideTsconfig: {
          files: [mainEntryPointFilePath],
          compilerOptions: { module: "nodenext", target: "esnext", types: ["node"], skipLibCheck: true },
        },
      },
      apiReport: {
        enabled: true,
        reportFileName: basename(declarations, ".d.ts"),
        reportFolder: join(folder, "api"),
        reportTempFolder: join(releaseFolder, "api", basename(folder)),
        // A type that an export mentions is part of the promise, named or not.
        includeForgottenExports: true,
      },
      messages: { extractorMessageReporting: silent, tsdocMessageReporting: silent },
    },
  });
  return Extractor.invoke(config, { localBuild: update, printApiReportDiff: true }).succeeded;
}

for (const manifest of globSync(join(root, "packages/*/package.json"))) {
  const { exports }: { exports: Record<string, { types?: string }> } = JSON.parse(readFileSync(manifest, "utf8"));
  for (const { types } of Object.values(exports)) {
    if (!types || matchesReport(manifest, types)) continue;
    console.error(`${manifest}: ${types} differs from its report; if that is meant, run \`pnpm api --update\``);
    process.exitCode = 1;
  }
}
