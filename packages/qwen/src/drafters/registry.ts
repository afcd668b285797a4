// The drafters that a model has. This is the only file that names them.
import type { EngineInfo } from "../api.ts";
import type { ModelDescription } from "../models/description.ts";
import type { ServedModel } from "../runtime/draft-model.ts";
import type { Runner } from "../runtime/runner.ts";
import type { Drafter } from "./drafter.ts";
import { ForcedTextDrafter } from "./forced.ts";
import { LookUpDrafter } from "./look-up.ts";
import { MtpDrafter, mtpModel } from "./mtp.ts";

export function withDraftModel({ config, weights, draftHead }: ModelDescription): ServedModel {
  return { config, weights, draftModel: draftHead && mtpModel(config, draftHead) };
}

/** `names` is for `EngineInfo`. Of two equal offers, the earlier drafter's is taken. */
export function draftersFor({ stages, sizes }: Runner): { drafters: Drafter[]; names: EngineInfo["drafts"] } {
  if (sizes.journalRows === 0) return { drafters: [], names: [] };
  const drafters = [new ForcedTextDrafter(), new LookUpDrafter()];
  if (!stages.at(-1)!.tensors.draftModel) return { drafters, names: ["look-up"] };
  return { drafters: [...drafters, new MtpDrafter(stages)], names: ["look-up", "head"] };
}
