// Rotates and rounds whole matrices, and finds their rows' factors. Both take the same arithmetic, so no byte overflows.
#include "gpu/tiled/rotation.h"

namespace luce::gpu {
namespace {

constexpr int warps = 4;
// A little under 127, since the factor is then rounded to F16.
constexpr float largest_byte = 126.9f, largest_factor = 60000;

// A block has eight weight rows. Dense products read factors before they await their inputs, so none starts early here.
__global__ void __launch_bounds__(32 * warps) find_factors(RowFactors op) {
  await_inputs();
  if (op.count && int(blockIdx.y) >= *op.count) return;
  const int unit = (op.first + blockIdx.y) * op.units_each + blockIdx.x;
  float largest = 0;
  with_rotated_format(op.stack.type, [&](auto tag) LUCE_INLINED {
    using Format = typename decltype(tag)::type;
#pragma unroll 1
    for (int step = warp_id(); step < op.stack.steps; step += warps) {
      const RotatedWeights weights(tag, op.stack.unit<Format>(unit, step), Format::global_codebook());
#pragma unroll
      for (const Halves pair : weights.pairs) {
        const float2 x = __half22float2(unpacked(pair));
        largest = fmaxf(largest, fmaxf(fabsf(x.x), fabsf(x.y)));
      }
    }
  });
  auto & parts = as<float[warps][unit_rows]>(shared_memory());
  parts[warp_id()][lane_id() / 4] = warp_reduce<4>(largest, Largest());
  __syncthreads();
  if (threadIdx.x >= unit_rows) return;
  largest = 0;
  for (const auto & part : parts) largest = fmaxf(largest, part[threadIdx.x]);
  op.factors[unit * unit_rows + threadIdx.x] = halves(fminf(largest_byte / largest, largest_factor), 0);
}

struct RoundWeights {
  PackedMatrix matrix;
  const uint16_t * factors;
  uint32_t * out;
  uint16_t * out_factors;  // may be null
};

// A warp has one unit, and the grid follows their order in memory.
__global__ void __launch_bounds__(32 * warps) round_units(RoundWeights op) {
  release_next_kernel();
  const PackedMatrix & matrix = op.matrix;
  const int unit = blockIdx.y * tile_units + blockIdx.x % (tile_units / warps) * warps + warp_id(), step = blockIdx.x / (tile_units / warps);
  if (unit >= matrix.units) return;
  const int row = unit * unit_rows + lane_id() / 4;
  const uint16_t factor = op.factors[row];
  with_rotated_format(matrix.type, [&](auto tag) LUCE_INLINED {
    using Format = typename decltype(tag)::type;
    const RotatedWeights weights(tag, matrix.unit<Format>(unit, step), Format::global_codebook());
    uint32_t * out = op.out + matrix.index(unit, step) * (unit_rows * step_columns / 4) + lane_id();
    await_inputs();
#pragma unroll
    for (int i = 0; i < rotation_size / 4; i++) out[32 * i] = weights.four_bytes(i, twice(factor, 0));
  });
  if (op.out_factors && step == 0) op.out_factors[row] = factor;
}

}  // namespace

// Sources: the matrix, and a stored one to fill in place of the node.
void tiled::round_weights(Gpu & gpu, const ggml_tensor * node) {
  const ggml_tensor *from = node->src[0], *stored = node->src[1];
  const RoundWeights op{PackedMatrix(from), row_factors_of(from), data_of<uint32_t>(stored ? stored : node), stored ? row_factors_of(stored) : nullptr};
  gpu.run(round_units, {op.matrix.steps * tile_units / warps, op.matrix.tiles(), 32 * warps, 0}, op);
}

void find_row_factors(Gpu & gpu, const RowFactors & op) {
  if (is_rotated_type(op.stack.type)) gpu.run(find_factors, {op.units_each, op.most, 32 * warps, 4 * warps * unit_rows}, op);
}

}  // namespace luce::gpu
