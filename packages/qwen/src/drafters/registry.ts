// The drafters that a model has. This is the only file that names them.
import type { EngineInfo } from "../api.ts";
import type { DFlash, ModelDescription } from "../models/description.ts";
import { MAX_BLOCKS, type ServedModel } from "../runtime/draft-model.ts";
import type { Runner } from "../runtime/runner.ts";
import { type CheckCosts, CostTimer } from "./costs.ts";
import { DFlashDrafter, dflashModel } from "./dflash.ts";
import type { Drafter } from "./drafter.ts";
import { ForcedTextDrafter } from "./forced.ts";
import { LookUpDrafter } from "./look-up.ts";
import { MtpDrafter, mtpModel } from "./mtp.ts";

/** A DFlash draft takes the place of the MTP head. `asked` is the same model without the side files that nobody named. */
export function withDraftModel(description: ModelDescription, asked = description): ServedModel {
  const { config, weights, draftHead, dflash } = description;
  const draftModel = dflash ? dflashModel(dflash) : draftHead && mtpModel(config, draftHead);
  const unasked = (dflash ?? draftHead) !== (asked.dflash ?? asked.draftHead);
  return { config, weights, draftModel, fallback: unasked ? withDraftModel(asked) : undefined };
}

async function timedDFlash({ stages }: Runner, dflash: DFlash, timer: CostTimer, onNearZero: () => void) {
  const untimed = new DFlashDrafter(stages, dflash, { one: 0, most: 0 });
  const { cost: one } = await timer.proposalCost(untimed, 1);
  const { cost, sequences } = await timer.proposalCost(untimed, MAX_BLOCKS / 2);
  const further = sequences > 1 ? Math.max(0, cost - one) / (sequences - 1) : 0;
  return new DFlashDrafter(stages, dflash, { one, most: one + (MAX_BLOCKS - 1) * further }, onNearZero);
}

export interface Drafters {
  /** Of two equal offers, the earlier drafter's is taken. */
  readonly drafters: readonly Drafter[];
  readonly costs: CheckCosts;
  readonly names: EngineInfo["drafts"];
}

/** Times their work on the runner, which must serve nobody yet. Gives nothing if it has no room for drafts. */
export async function draftersFor(
  runner: Runner,
  { dflash }: ModelDescription,
  onNotice: (message: string) => void,
): Promise<Drafters | undefined> {
  const { stages, sizes } = runner;
  if (sizes.journalRows === 0) return undefined;
  const timer = new CostTimer(runner);
  const costs = await timer.checkCosts();
  const drafters = [new ForcedTextDrafter(), new LookUpDrafter()];
  const { draftModel } = stages.at(-1)!.tensors;
  if (!draftModel) return { drafters, costs, names: ["look-up"] };

  const onNearZero = (): void =>
    onNotice(
      `almost no guess of the ${draftModel.part} is accepted, so it only takes memory; is it for another model?`,
    );
  if (dflash && draftModel.weights === dflash.weights) {
    const drafter = await timedDFlash(runner, dflash, timer, onNearZero);
    return { drafters: [...drafters, drafter], costs, names: ["look-up", "dflash"] };
  }
  const { cost } = await timer.proposalCost(new MtpDrafter(stages), 1);
  return { drafters: [...drafters, new MtpDrafter(stages, cost, onNearZero)], costs, names: ["look-up", "head"] };
}
