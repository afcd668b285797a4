// RoPE in a plane. A block has one row: it finds the row's angles once, and turns the pairs of all heads by them.
// ggml's kernel gives each head a block, most of whose threads idle.
#include "gpu/gpu.h"

namespace luce::gpu {
namespace {

constexpr int threads = 128;

__global__ void __launch_bounds__(threads) turn_pairs(PlaneRope op) {
  release_next_kernel();
  await_inputs();
  const int row = blockIdx.x, pairs = op.size / 2, per_axis = op.size / 4;
  float2 * turns = &as<float2>(shared_memory());
  for (int pair = threadIdx.x; pair < pairs; pair += threads) {
    const float angle = op.positions[pair / per_axis * op.rows + row] / powf(op.base, float(pair % per_axis) / per_axis);
    sincosf(angle, &turns[pair].y, &turns[pair].x);
  }
  __syncthreads();
#pragma unroll 4
  for (int i = threadIdx.x; i < op.heads * pairs; i += threads) {
    const int head = i / pairs, pair = i % pairs;
    const float a = op.x.at(row, head)[pair], b = op.x.at(row, head)[pairs + pair];
    op.out.at(row, head)[pair] = a * turns[pair].x - b * turns[pair].y;
    op.out.at(row, head)[pairs + pair] = b * turns[pair].x + a * turns[pair].y;
  }
}

}  // namespace

void plane_rope(Gpu & gpu, const PlaneRope & op) { gpu.run(turn_pairs, {op.rows, 1, threads, 4 * op.size}, op); }

}  // namespace luce::gpu
