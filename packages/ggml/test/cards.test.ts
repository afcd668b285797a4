import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findCards } from "../src/cards.ts";

/** As in Linux, each device on the bus is a link to its folder. */
function machineWith(devices, files = {}) {
  const root = mkdtempSync(join(tmpdir(), "luce-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const write = (path, text) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${text}\n`);
  };
  for (const [address, vendor, kind] of devices) {
    write(`sys/devices/${address}/vendor`, vendor);
    write(`sys/devices/${address}/class`, kind);
    mkdirSync(join(root, "sys/bus/pci/devices"), { recursive: true });
    symlinkSync(`../../../devices/${address}`, join(root, "sys/bus/pci/devices", address));
  }
  for (const [path, text] of Object.entries(files)) write(path, text);
  return root;
}

const geforce = ["0000:01:00.0", "0x10de", "0x030000"];
const radeon = ["0000:c5:00.0", "0x1002", "0x038000"];
const integratedIntel = ["0000:00:02.0", "0x8086", "0x030000"];
const targets = (version) => ({
  "sys/class/kfd/kfd/topology/nodes/0/properties": "cpu_cores_count 32\ngfx_target_version 0",
  "sys/class/kfd/kfd/topology/nodes/1/properties": `simd_count 80\ngfx_target_version ${version}\nvendor_id 4098`,
});

test.each([
  ["no bus", [], {}, []],
  ["Intel's integrated graphics", [integratedIntel], {}, []],
  ["a server's own display chip", [["0000:02:00.0", "0x1a03", "0x030000"]], {}, []],
  ["a sound device of NVIDIA's", [["0000:01:00.1", "0x10de", "0x040300"]], {}, []],
  ["a GeForce in a laptop", [integratedIntel, geforce], {}, ["NVIDIA cuda"]],
  ["a card with no display", [["0000:17:00.0", "0x10de", "0x030200"]], {}, ["NVIDIA cuda"]],
  ["WSL2", [], { "usr/lib/wsl/lib/libcuda.so.1": "" }, ["NVIDIA cuda"]],
  ["Strix Halo", [radeon], targets(110501), ["AMD hip"]],
  ["an RX 9070", [radeon], targets(120001), ["AMD hip"]],
  ["a Radeon that the HIP package lacks", [radeon], targets(100300), ["AMD vulkan"]],
  ["a GeForce beside a Ryzen's graphics", [radeon, geforce], {}, ["NVIDIA cuda", "AMD vulkan"]],
  ["an Arc card", [["0000:03:00.0", "0x8086", "0x030000"]], {}, ["Intel vulkan"]],
])("the cards of a machine with %s", (_, devices, files, expected) => {
  expect(findCards(machineWith(devices, files)).map(({ maker, backend }) => `${maker} ${backend}`)).toEqual(expected);
});
