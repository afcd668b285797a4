import { vi } from "vitest";
import { CostTimer } from "../../src/drafters/costs.ts";

/** Engines that start from now on take these costs in place of timed ones, so the same requests get the same drafts. */
export function fixCosts({ row = 0, wait = 0, pass = 0 } = {}) {
  vi.spyOn(CostTimer.prototype, "checkCosts").mockResolvedValue({ row, wait });
  vi.spyOn(CostTimer.prototype, "proposalCost").mockResolvedValue({ cost: pass, sequences: 1 });
}
