// The logits of the whole vocabulary, which the serving loop otherwise leaves on the device.
import { Runner } from "../../runtime/runner.ts";
import type { Segment } from "../../runtime/segment.ts";
import type { StepResult } from "../../runtime/step-program.ts";

/** A view of one row of a step that was asked for its logits. */
export function logitsIn({ logits }: StepResult, row: number, vocabulary: number): Float32Array {
  return new Float32Array(logits!, Float32Array.BYTES_PER_ELEMENT * row * vocabulary, vocabulary);
}

/** Runs steps on the stages of another runner, which still owns them, and keeps the logits of every draw. */
export class LogitsRunner extends Runner {
  /** By the sequence's id and the position of the token that they predict. A later step replaces a rejected draft's. */
  readonly #kept = new Map<string, Float32Array>();

  constructor({ model, stages, sizes, policy }: Runner) {
    super(model, stages, sizes, policy, new AsyncDisposableStack());
  }

  override async step(segments: readonly Segment[]): Promise<StepResult> {
    const result = await super.step(segments, { logits: true });
    for (const [index, { id, position, length, draws }] of segments.entries()) {
      const first = position + length + 1 - draws.length;
      for (const draw of draws.keys()) {
        this.#kept.set(`${id} ${first + draw}`, logitsIn(result, result.rows[index]! + draw, this.config.vocabulary));
      }
    }
    return result;
  }

  /** Gives the logits from which a sequence's token at this position was drawn, and forgets them. */
  take(id: number, position: number): Float32Array {
    const key = `${id} ${position}`;
    const logits = this.#kept.get(key);
    if (!logits) throw new Error(`no step computed token ${position} of sequence ${id}`);
    this.#kept.delete(key);
    return logits;
  }
}

function largest(values: Float32Array): number {
  let most = -Infinity;
  for (let at = 0; at < values.length; at++) if (values[at]! > most) most = values[at]!;
  return most;
}

/** The KL divergence of softmax(`got`) from softmax(`wanted`), in nats. It is NaN if a logit is not finite. */
export function klOf(wanted: Float32Array, got: Float32Array): number {
  const [wantedPeak, gotPeak] = [largest(wanted), largest(got)];
  let [wantedTotal, gotTotal, weighted] = [0, 0, 0];
  for (let token = 0; token < wanted.length; token++) {
    const wantedLogit = wanted[token]! - wantedPeak;
    const gotLogit = got[token]! - gotPeak;
    const weight = Math.exp(wantedLogit);
    wantedTotal += weight;
    gotTotal += Math.exp(gotLogit);
    weighted += weight * (wantedLogit - gotLogit);
  }
  const kl = weighted / wantedTotal + Math.log(gotTotal / wantedTotal);
  // Rounding can leave the divergence of two nearly equal rows just under zero.
  return Number.isFinite(kl) ? Math.max(kl, 0) : Number.NaN;
}
