// What a tarball must keep to, so that npm takes it and its binaries load on a distribution a few years old.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

/** npm states no limit. Its registry has refused tarballs from about 200 MB, which are 256 MiB once encoded for upload. */
const MAX_TARBALL_BYTES = 190e6;

/** The newest symbol versions of Ubuntu 22.04. Vulkan's back end needs newer headers, so it is built on Debian 13. */
const BASELINES = {
  usual: { GLIBC: "2.35", GLIBCXX: "3.4.30" },
  vulkan: { GLIBC: "2.41", GLIBCXX: "3.4.33" },
};

const isNewer = (a: string, b: string): boolean => a.localeCompare(b, "en", { numeric: true }) > 0;

export function checkSize(tarball: string): void {
  const { size } = statSync(tarball);
  if (size <= MAX_TARBALL_BYTES) return;
  throw new Error(`${tarball} has ${Math.round(size / 1e6)} MB, and npm takes about ${MAX_TARBALL_BYTES / 1e6}`);
}

/** A binary holds the name of each symbol version that it needs as a string. */
export function checkSymbolVersions(folder: string, backend: string): void {
  const baseline: Record<string, string> = backend === "vulkan" ? BASELINES.vulkan : BASELINES.usual;
  for (const file of readdirSync(folder)) {
    const text = readFileSync(join(folder, file), "latin1");
    for (const [name, library, version] of text.matchAll(/(?<=\0)(GLIBC|GLIBCXX)_([\d.]+)(?=\0)/g)) {
      const newest = baseline[library!]!;
      if (isNewer(version!, newest)) throw new Error(`${file} needs ${name}; build it where ${library} is ${newest}`);
    }
  }
}
