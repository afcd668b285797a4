// Drafts from the text that a grammar forces. The model may still spell that text in other tokens.
import { Acceptance } from "./acceptance.ts";
import type { Drafter, DraftRequest, DraftSubject, Proposals } from "./drafter.ts";

const PRIOR_ACCEPTANCE = 0.9;

export class ForcedTextDrafter implements Drafter {
  readonly passCost = 0;
  readonly #acceptance = new Acceptance(PRIOR_ACCEPTANCE);

  chances({ forcedTokens }: DraftSubject, max: number): number[] {
    return forcedTokens.slice(0, max).map(() => this.#acceptance.chance);
  }

  propose(requests: readonly DraftRequest[]): Proposals {
    return requests.map(({ sequence, draws }) => sequence.forcedTokens.slice(0, draws.length));
  }

  onChecked(drafted: number, accepted: number): void {
    this.#acceptance.recordDrafts(drafted, accepted);
  }

  onStep(): void {
    this.#acceptance.age();
  }
}
