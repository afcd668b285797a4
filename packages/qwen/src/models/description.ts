import type { Visibility } from "@luce/ggml";
import type { Weight } from "../formats/weights.ts";

export type { Weight };

export interface AttentionConfig {
  readonly heads: number;
  readonly kvHeads: number;
  readonly headSize: number;
  /** `attn_q` yields, head after head, a query and then a gate of the same size. */
  readonly gated: boolean;
  readonly ropeBase: number;
  /** How many leading dimensions of an attention head RoPE rotates. */
  readonly ropeDimensions: number;
  /** Which dimensions rotate together: (i, i + n/2), or (2i, 2i + 1) as in a Llama GGUF. */
  readonly ropePairing: "halves" | "adjacent";
  /**
   * Interleaved mRoPE: how many pairs take their position from time, height and width. Pair i uses axis i mod 3 while
   * that axis has pairs left, and time after that. Without it, all pairs use time.
   */
  readonly ropeSections?: readonly [number, number, number];
  /** Whether each head's query and key go through an RMS norm before RoPE. */
  readonly qkNorm: boolean;
}

export interface DeltaConfig {
  readonly keyHeads: number;
  readonly valueHeads: number;
  readonly headSize: number;
  readonly convKernel: number;
}

export interface ExpertsConfig {
  readonly count: number;
  /** Top-k: how many routed experts a token goes through, besides the shared one. */
  readonly picks: number;
  readonly sharedWidth: number;
}

export interface ModelConfig {
  /** For reports. Code reads the other fields instead of this name. */
  readonly architecture: string;
  readonly vocabulary: number;
  /** The hidden size. */
  readonly width: number;
  /** The FFN's intermediate size, or each routed expert's in a mixture. */
  readonly ffnWidth: number;
  /** The longest context that the model was trained for, in tokens. */
  readonly contextLength: number;
  readonly epsilon: number;
  /** Each layer's token mixer: attention or Gated DeltaNet. The MTP head's layer is not among them. */
  readonly layers: readonly ("attention" | "delta")[];
  readonly attention: AttentionConfig;
  /** Present when a layer is "delta". */
  readonly delta?: DeltaConfig;
  /** Present when each FFN is a mixture of experts. */
  readonly experts?: ExpertsConfig;
}

export interface TowerConfig {
  readonly width: number;
  readonly heads: number;
  readonly ffnWidth: number;
  /** The learned table of positions is a square with this many patches to a side. */
  readonly tableSide: number;
  /** The language model's width. */
  readonly outputWidth: number;
}

/**
 * A vision tower. Its weights have an mmproj's names without "v." and "blk.N.". Q, K and V are three weights, the patch
 * kernel is one matrix, and that, the table of positions, norms and biases are F32.
 */
export interface Tower {
  readonly config: TowerConfig;
  /** What comes before and after the blocks. */
  readonly ends: Readonly<Record<string, Weight>>;
  readonly blocks: readonly Readonly<Record<string, Weight>>[];
}

export interface DFlashConfig {
  /** The anchor and the masks after it. */
  readonly blockRows: number;
  readonly maskToken: number;
  /** The model's layers whose outputs make the draft's context. */
  readonly taps: readonly number[];
  /** One for each of the draft's layers. */
  readonly visibility: readonly Visibility[];
  /** DFlash2 has these two. */
  readonly conv: { readonly taps: number; readonly groups: number } | undefined;
  readonly selector: { readonly rank: number; readonly candidates: number } | undefined;
}

export interface DFlash extends DFlashConfig {
  /** The sizes of its layers. `layers` is the model's, since the draft's are numbered after those. */
  readonly layerConfig: ModelConfig;
  /**
   * They have a GGUF's names, after the model's last layer. Those of no layer are `dflash.NAME` of the first. Each tap's
   * columns of `fc` are `dflash.tap.weight` of the layer that it taps.
   */
  readonly weights: ReadonlyMap<string, Weight>;
}

/**
 * A model, whichever kind of file it came from. Weights have been checked against the config, and follow the
 * conventions of llama.cpp's GGUFs: its names, norms that include their 1, `ssm_a` as −exp(A_log), and value head j
 * reading key head j mod keyHeads. Four things are made uniform:
 * - The norm before the FFN is always `blk.N.ffn_norm.weight`.
 * - Q, K and V of an attention layer are always three weights.
 * - Experts are always three stacks.
 * - Norms, routers, `ssm_conv1d`, `ssm_a` and `ssm_dt.bias` are always F32.
 *
 * The LM head, `output.weight`, is absent when it is tied to the embedding.
 */
export interface ModelDescription {
  readonly config: ModelConfig;
  readonly weights: ReadonlyMap<string, Weight>;
  /** The weights of the MTP head, named as the layer after the last. */
  readonly draftHead?: ReadonlyMap<string, Weight> | undefined;
  readonly tower?: Tower | undefined;
  readonly dflash?: DFlash | undefined;
}
