// Adds to a rotated product what the rounding of its input has set apart: a few steps of a few rows, by the packed
// weights, in F16. A warp has two units, and takes eight rows at a time, since outliers tend to lie in the same columns.
#include "gpu/tiled/work.h"

namespace luce::gpu::tiled {
namespace {

constexpr int warps = 8, block_rows = 128, no_step = 256;

struct Outliers {
  TiledInput input;
  PackedMatrix matrix;
  float * out;
  int rows, out_stride;
};

// The first of a header's steps that is `from` or later, and its slot.
LUCE_DEVICE int next_step(uint32_t steps, int from, int & slot) {
  int next = no_step;
#pragma unroll
  for (int i = 0; i < most_outlier_steps; i++)
    if (const int step = int(steps >> 8 * i & 255) - 1; step >= from && step < next) next = step, slot = i;
  return next;
}

// `values` are null if the lane's input row has nothing in that step.
template <class Format>
LUCE_DEVICE void add_step(float (&sums)[4], const char * upper_unit, const char * lower_unit, const uint4 * values) {
#pragma unroll 1
  for (int side = 0; side < 2; side++) {
    const Format upper(upper_unit, side), lower(lower_unit, side);
#pragma unroll
    for (int group = 0; group < 4; group++) {
      const Fragment a = upper.fragment(group), b = lower.fragment(group);
      const uint4 x = values ? values[4 * side + group] : uint4{};
      multiply_add(sums, {{a.at[0], b.at[0], a.at[1], b.at[1]}}, x.x, x.y);
      multiply_add(sums, {{a.at[2], b.at[2], a.at[3], b.at[3]}}, x.z, x.w);
    }
  }
}

// Steps are added in their order, so a row's result doesn't depend on its neighbours.
LUCE_DEVICE void add_eight_rows(const Outliers & op, int unit, int first) {
  const int row = first + lane_id() / 4, lower_unit = min(unit + 1, op.matrix.units - 1);
  const uint32_t steps = row < op.rows ? op.input.header(row)->outlier_steps : 0;
  float sums[4] = {};
  for (int step = -1;;) {
    int slot = 0;
    const int own = next_step(steps, step + 1, slot);
    step = no_step - warp_reduce(no_step - own, Largest());
    if (step == no_step) break;
    with_rotated_format(op.matrix.type, [&](auto tag) LUCE_INLINED {
      using Format = typename decltype(tag)::type;
      add_step<Format>(sums, op.matrix.unit<Format>(unit, step), op.matrix.unit<Format>(lower_unit, step), own == step ? op.input.outliers(row, slot) : nullptr);
    });
  }
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const int out_row = first + 2 * (lane_id() % 4) + i % 2, out_unit = unit + i / 2;
    if (out_row >= op.rows || out_unit >= op.matrix.units) continue;
    const RowHeader header = *op.input.header(out_row);
    if (header.outlier_steps) op.out[int64_t(out_row) * op.out_stride + out_unit * unit_rows + lane_id() / 4] += sums[i] * header.outlier_scale;
  }
}

__global__ void __launch_bounds__(32 * warps, 2) add_outlier_steps(Outliers op) {
  release_next_kernel();
  await_inputs();
  const int unit = 2 * (blockIdx.x * warps + warp_id()), first = blockIdx.y * block_rows;
  // A bit for each eight rows that have any.
  uint32_t wanted = 0;
#pragma unroll
  for (int row = lane_id(); row < block_rows; row += 32)
    if (first + row < op.rows && op.input.header(first + row)->outlier_steps) wanted |= 1 << row / 8;
  wanted = warp_reduce(unit < op.matrix.units ? wanted : 0, [](uint32_t a, uint32_t b) { return a | b; });
#pragma unroll 1
  for (int row = first; wanted; row += 8, wanted >>= 1)
    if (wanted & 1) add_eight_rows(op, unit, row);
}

}  // namespace

void add_outliers(Gpu & gpu, const Work & work, const PackedMatrix & matrix) {
  const Outliers op{work.input, matrix, reinterpret_cast<float *>(work.out), work.rows, work.out_stride};
  gpu.run(add_outlier_steps, {ceil_div(matrix.units, 2 * warps), ceil_div(work.rows, block_rows), 32 * warps, 0}, op);
}

}  // namespace luce::gpu::tiled
