import { afterEach, expect, test, vi } from "vitest";

const machine = vi.hoisted(() => ({ built: [], installed: {}, cards: [] }));
const WITHOUT_CODE = vi.hoisted(() => ["RTX 2080", "RX 6800"]);
vi.mock("../src/cards.ts", () => ({ findCards: () => machine.cards }));
vi.mock("../src/native.ts", () => ({
  libraryFolder: "/build",
  native: {
    loadBackends: () => machine.built,
    loadBackend(path) {
      const devices = machine.installed[/ggml-(\w+)/.exec(path)[1]];
      if (devices instanceof Error) throw devices;
      return devices;
    },
    hasCode: (_, index) =>
      ![...machine.built, ...Object.values(machine.installed).flat()].some(
        ({ name, description }) => name.endsWith(String(index)) && WITHOUT_CODE.includes(description),
      ),
  },
}));
vi.mock("../src/libraries.ts", async (original) => ({
  ...(await original()),
  gpuPackage: (backend) => machine.installed[backend] && { folder: "/package" },
  findLibrary: (owner, backend) =>
    backend === "cuda" || ((owner === "ggml" || backend === "hip") && machine.installed[backend])
      ? `/package/lib${owner}-${backend}.so`
      : undefined,
}));

afterEach(() => vi.restoreAllMocks());

const device = (name, description, unifiedMemory = false) => ({
  name,
  description,
  backend: name.replace(/\d+$/, ""),
  unifiedMemory,
});
const [cpu, turing] = [device("CPU", "Ryzen"), device("CUDA0", "RTX 2080")];

async function discover(installed, built = [], cards = []) {
  Object.assign(machine, { installed, cards, built: [...built, cpu] });
  vi.resetModules();
  const warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const { findDevice, listDevices } = await import("../src/discovery.ts");
  return { findDevice, names: listDevices().map(({ name }) => name), warned: warned.mock.calls };
}

test("a card that the CUDA package has no code for is left to Vulkan", async () => {
  const { findDevice, names, warned } = await discover({ cuda: [turing], vulkan: [device("Vulkan0", "RTX 2080")] });
  expect([names, findDevice("auto").name]).toEqual([["Vulkan0", "CPU"], "Vulkan0"]);
  expect(warned).toEqual([]);
  for (const name of ["cuda", "CUDA0"])
    expect(() => findDevice(name)).toThrow(/no code for CUDA0, RTX 2080.*LUCE_FROM_SOURCE/);
});

test("without Vulkan it is left to the CPU, with a warning", async () => {
  const { findDevice, warned } = await discover({ cuda: [turing] });
  expect(findDevice("auto").name).toBe("CPU");
  expect(warned).toEqual([
    [expect.stringMatching(/runs on the CPU, .* no code for CUDA0, RTX 2080.*@luce\/ggml-vulkan/)],
  ]);
});

test("a Radeon that the HIP package has no code for is passed over, with the ways to use it", async () => {
  const { findDevice, warned } = await discover({ hip: [device("ROCm0", "RX 6800")] });
  expect(findDevice("auto").name).toBe("CPU");
  expect(warned).toEqual([[expect.stringMatching(/no code for ROCm0, RX 6800.* LUCE_HIP=1.*@luce\/ggml-vulkan/)]]);
});

test("a HIP package whose ROCm is missing says which to install", async () => {
  const { findDevice, warned } = await discover({
    hip: new Error("libamdhip64.so.99: cannot open shared object file"),
  });
  expect(findDevice("auto").name).toBe("CPU");
  expect(warned).toEqual([[expect.stringMatching(/ggml-hip is installed: .*install ROCm 99's HIP runtime/)]]);
});

test("a card with no package gets one warning, with the command that adds it, unless the CPU is named", async () => {
  const { findDevice, warned } = await discover({}, [], [{ maker: "AMD", backend: "hip" }]);
  findDevice("cpu");
  expect(warned).toEqual([]);
  expect([findDevice("auto").name, findDevice("auto").name]).toEqual(["CPU", "CPU"]);
  expect(warned).toEqual([[expect.stringMatching(/has an AMD GPU: run `npm install @luce\/ggml-hip`/)]]);
});

test("a package that finds no card is not recommended again", async () => {
  const { findDevice, warned } = await discover({ cuda: [] }, [], [{ maker: "NVIDIA", backend: "cuda" }]);
  findDevice("auto");
  expect(warned).toEqual([[expect.stringMatching(/ggml-cuda is installed: its back end found no device/)]]);
});

test.each(["installed", "built"])("beside a newer card it is not used by a back end that is %s", async (way) => {
  const cards = [turing, device("CUDA1", "RTX 4090")];
  const { findDevice, names } = await (way === "built" ? discover({}, cards) : discover({ cuda: cards }));
  expect([names, findDevice("cuda").name]).toEqual([["CUDA1", "CPU"], "CUDA1"]);
  expect(() => findDevice("CUDA0")).toThrow(/no code for CUDA0/);
});

test("a discrete GPU comes before an integrated one, whichever back end reaches it", async () => {
  const { findDevice, names } = await discover({
    hip: [device("ROCm0", "Radeon 780M", true)],
    vulkan: [device("Vulkan0", "Radeon 780M", true), device("Vulkan1", "Arc B580")],
  });
  expect(names).toEqual(["Vulkan1", "ROCm0", "Vulkan0", "CPU"]);
  expect(["auto", "vulkan", "Vulkan0"].map((name) => findDevice(name).name)).toEqual(["Vulkan1", "Vulkan1", "Vulkan0"]);
});
