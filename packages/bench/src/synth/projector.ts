// The tensors and keys of a vision projector (mmproj), as llama.cpp's converter writes one in F16.
import type { Random } from "../random.ts";
import { F16, WEIGHT_DEVIATION } from "./blocks.ts";
import type { Metadata } from "./gguf.ts";
import type { TowerShape } from "./shapes.ts";
import type { Tensor } from "./tensors.ts";

const PATCH_SIDE = 16;
const MERGE_SIDE = 2;
/** The table of positions is a square with this many patches to a side. */
const TABLE_SIDE = 48;

export function projectorMetadata({ blocks, width, feedForward, heads }: TowerShape, outputWidth: number): Metadata {
  const keys: Metadata = {
    projection_dim: outputWidth,
    image_size: TABLE_SIDE * PATCH_SIDE,
    patch_size: PATCH_SIDE,
    spatial_merge_size: MERGE_SIDE,
    embedding_length: width,
    feed_forward_length: feedForward,
    block_count: blocks,
    "attention.head_count": heads,
    "attention.layer_norm_epsilon": { float: 1e-6 },
    image_mean: Float32Array.of(0.5, 0.5, 0.5),
    image_std: Float32Array.of(0.5, 0.5, 0.5),
  };
  return {
    "general.architecture": "clip",
    "general.type": "mmproj",
    "general.file_type": F16.id,
    "clip.has_vision_encoder": true,
    "clip.projector_type": "qwen3vl_merger",
    "clip.use_gelu": true,
    ...Object.fromEntries(Object.entries(keys).map(([key, value]) => [`clip.vision.${key}`, value])),
  };
}

export function projectorTensors(
  { blocks, width, feedForward }: TowerShape,
  outputWidth: number,
  random: Random,
): Tensor[] {
  const floats = (name: string, dimensions: number[], mean = 0): Tensor => {
    const count = dimensions.reduce((a, b) => a * b);
    return { name, dimensions, values: random.normal(count, mean, WEIGHT_DEVIATION) };
  };
  const norm = (name: string): Tensor[] => [floats(`${name}.weight`, [width], 1), floats(`${name}.bias`, [width])];
  const linear = (name: string, from: number, to: number): Tensor[] => [
    { name: `${name}.weight`, dimensions: [from, to], type: F16 },
    floats(`${name}.bias`, [to]),
  ];
  const block = (prefix: string): Tensor[] => [
    ...norm(`${prefix}.ln1`),
    ...linear(`${prefix}.attn_qkv`, width, 3 * width),
    ...linear(`${prefix}.attn_out`, width, width),
    ...norm(`${prefix}.ln2`),
    ...linear(`${prefix}.ffn_up`, width, feedForward),
    ...linear(`${prefix}.ffn_down`, feedForward, width),
  ];
  const merged = MERGE_SIDE ** 2 * width;
  return [
    ...["weight", "weight.1"].map(
      (half): Tensor => ({ name: `v.patch_embd.${half}`, dimensions: [PATCH_SIDE, PATCH_SIDE, 3, width], type: F16 }),
    ),
    floats("v.patch_embd.bias", [width]),
    floats("v.position_embd.weight", [width, TABLE_SIDE ** 2]),
    ...Array.from({ length: blocks }, (_, index) => block(`v.blk.${index}`)).flat(),
    ...norm("v.post_ln"),
    ...linear("mm.0", merged, merged),
    ...linear("mm.2", merged, outputWidth),
  ];
}
