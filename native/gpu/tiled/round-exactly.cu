// Computes a tiled product's input on an exact device, where a decode waits for it before each product. A block has one
// row, and a lane only eight values of a step. A norm's squares are summed for each step, and then over the steps, so the
// result does not depend on how many steps a warp takes.
#include "gpu/tiled/round.h"

namespace luce::gpu::tiled {
namespace {

constexpr int most_warps = 32, most_warp_steps = Round::most_steps / most_warps;

struct Shared {
  float squares[Round::most_steps], largest[most_warps];
};

// Gives the sum of the squares of the lane's values.
template <Round::Mode mode>
LUCE_DEVICE float compute_step(float (&x)[8], const Round & op, int row, int step) {
  float squares = 0;
  if constexpr (mode >= Round::from_halves) {
    read_group<mode>(x, op, row, step, lane_id() / 4);
  } else {
    const int column = first_column(step, lane_id() / 4), head = mode == Round::norm ? 0 : column / op.size;
    compute_group<mode>(x, squares, op, row, head, column - head * op.size);
  }
  return squares;
}

template <Round::Mode mode, int warp_steps>
__global__ void __launch_bounds__(32 * most_warps) round_steps(Round op) {
  release_next_kernel();
  op.prefetch_weight();
  await_inputs();
  if (!op.has_job()) return;
  const ExpertJob job = op.job();
  const int index = blockIdx.x, row = job.first + index, first_step = warp_id() * warp_steps;
  if (index >= job.count) return;
  const int entry = op.jobs ? op.order[row] : row, source_row = mode == Round::from_halves ? entry / op.picks : row;
  RowHeader header{mode == Round::from_halves ? op.halves.scale(source_row) : 1, mode == Round::from_bfloats ? entry : row, 0, 0};

  // Past the last step, a warp reads that one again.
  float x[warp_steps][8], squares[warp_steps], largest = 0x1p-100f;
#pragma unroll
  for (int j = 0; j < warp_steps; j++) squares[j] = compute_step<mode>(x[j], op, source_row, min(first_step + j, op.steps - 1));
  Shared & shared = as<Shared>(shared_memory());
#pragma unroll
  for (int j = 0; j < warp_steps; j++) {
    // Half a warp has one head of a gated norm.
    const float factor = mode == Round::gated_norm ? rsqrtf(warp_reduce<16>(squares[j], Sum()) / (step_columns / 2) + op.epsilon) : 1;
    for (float & value : x[j]) value *= factor, largest = fmaxf(largest, fabsf(value));
    if (mode != Round::norm) continue;
    const float of_step = warp_reduce(squares[j], Sum());
    if (lane_id() == 0) shared.squares[first_step + j] = of_step;
  }
  largest = warp_reduce(largest, Largest());
  if (lane_id() == 0) shared.largest[warp_id()] = largest;
  __syncthreads();

  largest = warp_reduce(32 * lane_id() < int(blockDim.x) ? shared.largest[lane_id()] : 0, Largest());
  const float size = size_for_halves(__float_as_uint(largest)), factor = 1 / size;
#pragma unroll
  for (int j = 0; j < warp_steps; j++) {
    const auto pair = [&](int i) { return halves(x[j][2 * i] * factor, x[j][2 * i + 1] * factor); };
    const uint32_t words[4] = {pair(0), pair(1), pair(2), pair(3)};
    const uint4 chunk = transposed(words);
    if (first_step + j < op.steps) store_global(op.chunk(panels_per_step(InputForm::halves) * (first_step + j), lane_id() / 4, row, index), chunk);
  }
  if (warp_id() > 0) return;
  if (mode == Round::norm) {
    float sum = 0;
    for (int step = lane_id(); step < op.steps; step += 32) sum += shared.squares[step];
    header.scale = rsqrtf(warp_reduce(sum, Sum()) / op.size + op.epsilon);
  }
  header.scale *= size;
  if (lane_id() == 0) *op.out.header(row) = header;
}

template <int warp_steps>
void launch(Gpu & gpu, const Round & op, Round::Mode mode, int job_rows, int jobs) {
  void (*const kernels[])(Round) = {round_steps<Round::norm, warp_steps>, round_steps<Round::sigmoid_gate, warp_steps>,
                                    round_steps<Round::gated_norm, warp_steps>, round_steps<Round::from_halves, warp_steps>,
                                    round_steps<Round::from_bfloats, warp_steps>};
  gpu.run(kernels[mode], {job_rows, jobs, 32 * ceil_div(op.steps, warp_steps), sizeof(Shared)}, op);
}

}  // namespace

// A few rows are bound by latency, and want large blocks. Many are bound by bandwidth, and want many reads under way.
void round_exactly(Gpu & gpu, const Round & op, Round::Mode mode, int job_rows, int jobs) {
  const bool warp_for_each_step = op.steps <= most_warps && op.rows <= gpu.multiprocessors;
  (warp_for_each_step ? launch<1> : launch<most_warp_steps>)(gpu, op, mode, job_rows, jobs);
}

}  // namespace luce::gpu::tiled
