// A selection of the small checks that is quick enough for the first use of a device.
import type { Device } from "../device.ts";
import { type CheckResult, runChecks } from "./run.ts";
import { smallChecks } from "./suites.ts";

/** One case for each kernel, and for each route of the products. */
const QUICK = [
  /^(attentionPrepare|pagedAttention) 6\/1×256 F16, .*1@700/,
  /^(causalConv|gatedDelta) .*rows 5 3\(2 accepted\) 70/,
  /^project (Q4_K|Q6_K|Q8_0|IQ2_XS|F32) 40×(1|9|257)×/,
  /^project (Q4_K|Q8_0) 136×(66|1025)×/,
  /^mixtureOfExperts .*rows (3 then 1 then 4|130 then 66|4 then 2 then 3|1 then 1|50,)/,
  /^editLogits 33\b/,
  /^sample 37\b/,
];

/** Gives the checks that did not pass. Only one without `notRun` has found a wrong result. */
export async function selfCheck(device: Device): Promise<CheckResult[]> {
  const filter = new RegExp(QUICK.map(({ source }) => source).join("|"));
  const results = await Array.fromAsync(runChecks(device, smallChecks(device), { filter, threads: 1 }));
  return results.filter(({ passed }) => !passed);
}
