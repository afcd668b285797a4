// Paged attention: a family's kernels, and then the spans of each decode row into one result.
#include "gpu/attention.h"

namespace luce::gpu {
namespace {

constexpr int combine_warps = 8;

template <int size>
__global__ void __launch_bounds__(32 * combine_warps) combine_spans(PagedAttention op) {
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.segments()) return leave();
  const Segment segment = op.table.segment(blockIdx.y);
  if (segment.length != 1) return leave();
  const int spans = spans_of(op, segment).count, head = blockIdx.x;
  const auto result_of = [&](int span) { return span_result<size>(op, segment.first_piece + span, head); };
  await_inputs();

  float peak = -INFINITY, total = 0, sums[size / 32] = {};
  for (int span = lane_id(); span < spans; span += 32) peak = fmaxf(peak, result_of(span)[size]);
  peak = warp_reduce(peak, Largest());
#pragma unroll 4
  for (int span = warp_id(); span < spans; span += combine_warps) {
    const float * result = result_of(span);
    const float weight = power_of_two(result[size] - peak);
    total += weight * result[size + 1];
#pragma unroll
    for (int j = 0; j < size / 32; j++) sums[j] += weight * result[32 * j + lane_id()];
  }
  auto & shared = as<float[combine_warps][size + 1]>(shared_memory());
#pragma unroll
  for (int j = 0; j < size / 32; j++) shared[warp_id()][32 * j + lane_id()] = sums[j];
  if (lane_id() == 0) shared[warp_id()][size] = total;
  __syncthreads();
  if (threadIdx.x >= size) return;
  float sum = total = 0;
  for (const auto & part : shared) sum += part[threadIdx.x], total += part[size];
  op.out.at(segment.row, head)[threadIdx.x] = sum / total;
}

}  // namespace

void paged_attention(Gpu & gpu, const PagedAttention & op, Live live) {
  if (op.exact)
    return by_family(gpu, [&](auto) { ampere::attend_exactly(gpu, op, live); },
                     [] { throw std::runtime_error("the generic kernels have no exact attention"); });
  by_family(gpu, [&](auto) { ampere::attend(gpu, op, live); }, [&] { generic::attend(gpu, op, live); });
  const int size = op.pools.head_size;
  const Grid grid{op.pools.kv_heads * op.group, live.segments, 32 * combine_warps, 4 * combine_warps * (size + 1)};
  gpu.run(size == 64 ? combine_spans<64> : size == 128 ? combine_spans<128> : combine_spans<256>, grid, op);
}

}  // namespace luce::gpu
