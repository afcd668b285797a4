// The experts of a single row, in two kernels with little code, since such a step is bound by the wait for each kernel.
// The first gives every pick's hidden values. The second adds their weighted results to the residual, in a fixed order.
#include "gpu/activation.h"
#include "gpu/ampere/lone-unit.h"
#include "gpu/half-rows.h"
#include "ops/experts.h"

namespace luce::gpu {
namespace {

// One matrix of all routed experts, and of the shared one.
struct Stacks {
  PackedMatrix routed, shared;
  int units_each;

  Stacks(const ggml_tensor * of_routed, const ggml_tensor * of_shared)
      : routed(of_routed), shared(of_shared ? PackedMatrix(of_shared) : PackedMatrix()), units_each(of_routed->ne[1] / unit_rows) {}
};

// Some steps of one unit row of an expert. It asks for all of their weights at once.
struct UnitRun {
  PackedMatrix matrix;
  int unit, first_step, end_step;

  LUCE_DEVICE UnitRun(const Stacks & stacks, int expert, int own_unit, int first_step, int end_step) : first_step(first_step), end_step(end_step) {
    const bool is_shared = expert * stacks.units_each >= stacks.routed.units;
    matrix = is_shared ? stacks.shared : stacks.routed, unit = (is_shared ? 0 : expert * stacks.units_each) + own_unit;
    if (matrix.unit_bytes >= 2 * unit_rows * step_columns) return;
    for (int step = first_step; step < end_step; step++)
      if (128 * lane_id() < matrix.unit_bytes + 128)
        prefetch(matrix.data + matrix.index(unit, step) * matrix.unit_bytes + min(128 * lane_id(), matrix.unit_bytes - 1));
  }

  LUCE_DEVICE float times(const char * inputs) const {
    UnitSums sums;
    with_format<4>(matrix.type, [&](auto tag) LUCE_INLINED {
      using Format = typename decltype(tag)::type;
#pragma unroll 1
      for (int step = first_step; step < end_step; step++)
        sums.add<Format>(matrix.unit<Format>(unit, step), Format::global_codebook(), inputs + 2 * step_columns * step);
    });
    return sums.total();
  }
};

struct Hidden {
  const Pick * picks;
  HalfRows input;
  Stacks gate_and_up[2];
  float * out;
};

// A block has one unit of a pick's gate and up, and two warps share the steps of each.
constexpr int hidden_warps = 4;

__global__ void __launch_bounds__(32 * hidden_warps, 8) compute_hidden(LUCE_IN_PLACE Hidden op) {
  release_next_kernel();
  await_inputs();
  const int steps = op.input.width / step_columns, part = warp_id() % 2;
  const UnitRun run(op.gate_and_up[warp_id() / 2], op.picks[blockIdx.y].expert, blockIdx.x, steps * part / 2, steps * (part + 1) / 2);
  const float scale = op.input.scale(0), sum = run.times(op.input.row(0));
  auto & sums = as<float[hidden_warps][unit_rows]>(shared_memory());
  if (lane_id() % 4 == 0) sums[warp_id()][lane_id() / 4] = scale * sum;
  __syncthreads();
  if (threadIdx.x >= unit_rows) return;
  const float gate = sums[0][threadIdx.x] + sums[1][threadIdx.x], up = sums[2][threadIdx.x] + sums[3][threadIdx.x];
  op.out[(blockIdx.y * gridDim.x + blockIdx.x) * unit_rows + threadIdx.x] = gate * sigmoid(gate) * up;
}

struct Results {
  const Pick * picks;
  const float *hidden, *residual;
  Stacks down;
  float * out;
};

constexpr int sums_bytes = 4 * 32 * unit_rows;

// A block has one unit of the result, and a warp for each pick. Shared memory has their sums, then their inputs in F16.
__global__ void __launch_bounds__(1024, 1) add_results(LUCE_IN_PLACE Results op) {
  release_next_kernel();
  await_inputs();
  const int steps = op.down.routed.steps, width = steps * step_columns, column = blockIdx.x * unit_rows + threadIdx.x;
  const Pick pick = op.picks[warp_id()];
  const float4 * hidden = &as<float4>(op.hidden + warp_id() * width);
  float largest = 0, sum = op.residual && threadIdx.x < unit_rows ? op.residual[column] : 0;
#pragma unroll 4
  for (int i = lane_id(); i < width / 4; i += 32)
    largest = fmaxf(fmaxf(largest, fmaxf(fabsf(hidden[i].x), fabsf(hidden[i].y))), fmaxf(fabsf(hidden[i].z), fabsf(hidden[i].w)));
  const UnitRun run(op.down, pick.expert, blockIdx.x, 0, steps);
  const float scale = scale_for_halves(warp_reduce(largest, Largest())), factor = __fdividef(1, scale);
  char * inputs = shared_memory() + sums_bytes + 2 * width * warp_id();
  for (int i = lane_id(); i < width / 4; i += 32)
    as<uint2>(inputs + 8 * i) = {halves(factor * hidden[i].x, factor * hidden[i].y), halves(factor * hidden[i].z, factor * hidden[i].w)};
  __syncwarp();
  const float own = pick.weight * scale * run.times(inputs);
  auto & sums = as<float[32][unit_rows]>(shared_memory());
  if (lane_id() % 4 == 0) sums[warp_id()][lane_id() / 4] = own;
  __syncthreads();
  if (threadIdx.x >= unit_rows) return;
  for (int i = 0; i < int(blockDim.x) / 32; i++) sum += sums[i][threadIdx.x];
  op.out[column] = sum;
}

}  // namespace

// Sources: the routing, the input in F16, the gate and up of all experts, and those of the shared one. Parameters: extent.
void ampere::lone_row_hidden(Gpu & gpu, const ggml_tensor * node, int rows) {
  const Routing routing(node->src[0]);
  const Hidden op{routing.entries, HalfRows(node->src[1]), {{node->src[2], node->src[4]}, {node->src[3], node->src[5]}}, data_of<float>(node)};
  gpu.run(compute_hidden, {op.gate_and_up[0].units_each, rows * routing.picks, 32 * hidden_warps, 4 * hidden_warps * unit_rows}, op);
}

// Sources: the routing, the hidden values, the residual, and the down of all experts and of the shared one. Parameters: extent.
void ampere::lone_row_results(Gpu & gpu, const ggml_tensor * node, int rows) {
  const Routing routing(node->src[0]);
  const Results op{routing.entries, data_of<float>(node->src[1]), data_of<float>(node->src[2]), {node->src[3], node->src[4]}, data_of<float>(node)};
  gpu.run(add_results, {op.down.units_each, rows, 32 * routing.picks, sums_bytes + 2 * int(ggml_nelements(node->src[1]))}, op);
}

}  // namespace luce::gpu
