// What to tell a user whose ROCm is not the one that the HIP back end was built for.
import { globSync } from "node:fs";
import { dirname, join } from "node:path";

/** The number in the runtime's soname is ROCm's major version. */
const RUNTIME = /libamdhip64\.so\.(\d+)$/;
/** Where AMD's packages and the distributions' put it. */
const FOLDERS = ["opt/rocm*/lib", "usr/lib/x86_64-linux-gnu", "usr/lib64", "usr/lib"];
/** The first sonames of hipBLAS and rocBLAS that go with ROCm 7. The ones before go with ROCm 6. */
const SONAMES_OF_ROCM_7: Readonly<Record<string, number>> = { hipblas: 3, rocblas: 5 };

function versionNeeding(library: string, soname: number): number {
  return library === "amdhip64" ? soname : 7 + soname - SONAMES_OF_ROCM_7[library]!;
}

/** Gives nothing unless the loader's `error` is of a missing library of ROCm. `root` is where the file system starts. */
export function rocmRemedy(error: string, root = "/"): string | undefined {
  const [file, library, soname] = /\blib(amdhip64|hipblas|rocblas)\.so\.(\d+)(?=: cannot open)/.exec(error) ?? [];
  if (!file) return undefined;
  const needed = versionNeeding(library!, Number(soname));
  const find = (name: string): string[] =>
    FOLDERS.flatMap((folder) => globSync(join(folder, name), { cwd: root })).map((path) => join(root, path));
  const [unlisted] = find(file);
  if (unlisted) return `the loader doesn't find ${file}; add ${dirname(unlisted)} to LD_LIBRARY_PATH`;

  const versions = find("libamdhip64.so.*").flatMap((path) => RUNTIME.exec(path)?.[1] ?? []);
  const install = `install ROCm ${needed}'s HIP runtime and hipBLAS`;
  if (versions.length === 0 || versions.includes(String(needed))) return `${file} is missing; ${install}`;
  const rebuild = "LUCE_FROM_SOURCE=1 LUCE_HIP=1 npm rebuild @luce/ggml";
  return `it is built for ROCm ${needed}, and this machine has ROCm ${versions[0]}; ${install}, or build for yours with \`${rebuild}\``;
}
