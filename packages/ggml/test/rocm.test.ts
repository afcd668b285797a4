import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { openDevice } from "../src/index.ts";
import { integratedMemory } from "../src/integrated-memory.ts";
import { libraryFolder } from "../src/native.ts";
import { rocmRemedy } from "../src/rocm.ts";

function machineWith(files) {
  const root = mkdtempSync(join(tmpdir(), "luce-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, text] of Array.isArray(files) ? files.map((path) => [path, ""]) : Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${text}\n`);
  }
  return root;
}

const ask = (...words) =>
  JSON.parse(execFileSync(join(libraryFolder, "rocm-installation"), words, { encoding: "utf8" }));

test.each([
  ["gfx1151,gfx1100,gfx906", "gfx1100", true],
  ["gfx1151,gfx1100,gfx906", "gfx906:sramecc+:xnack-", true],
  ["gfx1151,gfx1100,gfx906", "gfx1103", false],
  ["gfx1151,gfx1100,gfx906", "gfx90c:xnack-", false],
  ["gfx906:xnack-", "gfx906:sramecc-:xnack-", true],
  ["gfx11-generic", "gfx1103", true],
  ["native", "gfx1030", true],
])("whether a build for %s has code for %s is %s", (targets, card, expected) => {
  expect(ask("targets", targets, card)).toBe(expected);
});

describe("rocBLAS's kernels", () => {
  test.each([
    ["AMD's package", "rocblas/library/TensileLibrary_lazy_gfx906.dat", true],
    ["Debian's package", "rocblas/4.4.1/library/TensileLibrary_lazy_gfx906.dat", true],
    ["a folder for each card", "rocblas/library/gfx906/TensileLibrary_gfx906.yaml", true],
    ["a package for other cards", "rocblas/library/TensileLibrary_lazy_gfx908.dat", false],
    ["kernels without their index", "rocblas/library/Kernels.so-000-gfx906-xnack-.hsaco", false],
    ["the library alone", "librocblas.so.5", false],
  ])("of %s", (_, file, expected) => {
    expect(ask("rocblas", machineWith([file]), "gfx906:sramecc+:xnack-")).toBe(expected);
  });

  test("are looked for only where the user's variable says, if it is set", () => {
    const root = machineWith(["rocblas/library/TensileLibrary_lazy_gfx1100.dat", "own/TensileLibrary_lazy_gfx906.dat"]);
    expect(["gfx906", "gfx1100"].map((card) => ask("rocblas", root, card, join(root, "own")))).toEqual([true, false]);
  });
});

const missing = (file) => `${file}: cannot open shared object file: No such file or directory`;

test.each([
  ["libhipblas.so.3", ["opt/rocm-6.4.1/lib/libamdhip64.so.6"], /for ROCm 7, .* has ROCm 6; install ROCm 7.*LUCE_HIP=1/],
  ["librocblas.so.4", ["usr/lib64/libamdhip64.so.7", "usr/lib64/libamdhip64.so.7.2.0"], /for ROCm 6, .* has ROCm 7/],
  ["libamdhip64.so.7", [], /^libamdhip64.so.7 is missing; install ROCm 7's HIP runtime and hipBLAS$/],
  ["libhipblas.so.3", ["usr/lib/x86_64-linux-gnu/libamdhip64.so.7"], /^libhipblas.so.3 is missing; install ROCm 7/],
  ["libamdhip64.so.7", ["opt/rocm-7.2.0/lib/libamdhip64.so.7"], /add \S+opt\/rocm-7.2.0\/lib to LD_LIBRARY_PATH/],
])("without %s, a machine with %j is told what to do", (file, files, remedy) => {
  expect(rocmRemedy(missing(file), machineWith(files))).toMatch(remedy);
});

test("another library's absence is not put down to ROCm", () => {
  expect(rocmRemedy(missing("libcublas.so.13"), machineWith([]))).toBeUndefined();
});

describe("an integrated GPU", () => {
  const address = "0000:c5:00.0";
  /** All sizes are in MiB, which the function is indifferent to. */
  const pools = ([vramTotal, vramUsed], [gttTotal, gttUsed]) =>
    Object.fromEntries(
      Object.entries({ vram_total: vramTotal, vram_used: vramUsed, gtt_total: gttTotal, gtt_used: gttUsed }).map(
        ([name, size]) => [`sys/bus/pci/devices/${address}/mem_info_${name}`, size],
      ),
    );
  const [carvedOut, byGtt] = [pools([98_304, 1000], [15_800, 50]), pools([512, 200], [122_880, 4000])];

  test.each([
    ["has its whole carve-out, however little the host has", carvedOut, 98_304, 9000, 97_304, false],
    ["has no more GTT than the host can spare", byGtt, 122_880, 70_000, 70_000, true],
    ["has no more GTT than other programs leave", byGtt, 122_880, 125_000, 118_880, true],
    ["has only GTT where that is the larger", pools([32_768, 0], [48_000, 0]), 48_000, 20_000, 20_000, true],
    ["has both under Vulkan", carvedOut, 114_104, 9000, 106_304, true],
    ["of another maker has what its back end reports", {}, 120_000, 9000, 119_900, true],
  ])("%s", (_, files, total, hostFree, free, shared) => {
    const reported = { total, free: total - 100 };
    expect(integratedMemory(reported, address, hostFree, machineWith(files))).toEqual({ free, shared });
  });
});

test("a device that is not on the bus has what its back end reports", async () => {
  await using device = await openDevice({ device: "cpu", threads: 1 });
  expect(await device.integratedMemory()).toEqual({ free: (await device.memory()).free, shared: true });
});
