// Finds the factors of a packed matrix's rows, with the arithmetic of the product, so that no byte overflows there.
#include "gpu/int8/rotation.h"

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
#pragma unroll 1
  for (int step = warp_id(); step < op.stack.steps; step += warps) {
    const RotatedWeights weights(op.stack.type, op.stack.data + op.stack.index(unit, step) * op.stack.unit_bytes,
                                 [](auto tag) { return decltype(tag)::type::global_codebook(); });
#pragma unroll
    for (const Halves pair : weights.pairs) {
      const float2 x = __half22float2(unpacked(pair));
      largest = fmaxf(largest, fmaxf(fabsf(x.x), fabsf(x.y)));
    }
  }
  auto & parts = as<float[warps][unit_rows]>(shared_memory());
  parts[warp_id()][lane_id() / 4] = warp_reduce<4>(largest, Largest());
  __syncthreads();
  if (threadIdx.x >= unit_rows) return;
  largest = 0;
  for (const auto & part : parts) largest = fmaxf(largest, part[threadIdx.x]);
  op.factors[unit * unit_rows + threadIdx.x] = halves(fminf(largest_byte / largest, largest_factor), 0);
}

}  // namespace

void find_row_factors(Gpu & gpu, const RowFactors & op) {
  if (is_rotated_type(op.stack.type)) gpu.run(find_factors, {op.units_each, op.most, 32 * warps, 4 * warps * unit_rows}, op);
}

}  // namespace luce::gpu
