// Attention of every query over all keys, as in a vision tower, on any card. A row of the grid has one head.
#include "gpu/generic/attend.h"

namespace luce::gpu::generic {
namespace {

// Dimensions past the head's size are zeros.
struct FullSource {
  const FullAttention & op;
  int first_query, queries, first_key, end_key;
  float scale;

  LUCE_DEVICE int first_seen(int) const { return 0; }
  LUCE_DEVICE int last_seen(int) const { return end_key - 1; }

  LUCE_DEVICE uint4 query(int own, int first) const {
    if (first >= op.size) return {};
    const float4 * from = &as<float4>(op.q.at(first_query + own, blockIdx.y) + first);
    return eight_halves(from[0], from[1]);
  }
  LUCE_DEVICE uint4 from_heads(const uint16_t * heads, int index, int first) const {
    if (first >= op.size) return {};
    return as<uint4>(heads + (int64_t(blockIdx.y) * op.key_count + index) * op.size + first);
  }
  LUCE_DEVICE uint4 key(int index, int first) const { return from_heads(op.keys, index, first); }
  LUCE_DEVICE uint4 value(int index, int first) const { return from_heads(op.values, index, first); }
};

template <int padded_size>
__global__ void __launch_bounds__(attention_threads) attend_to_all(FullAttention op) {
  release_next_kernel();
  const int first_query = blockIdx.x * block_queries;
  auto & shared = as<AttentionWorkspace<padded_size>>(shared_memory());
  const FullSource source{op, first_query, op.queries - first_query, 0, op.key_count, rsqrtf(op.size)};
  attend_block(source, shared, [&](int query, int dimension, float sum) {
    if (dimension < op.size) op.out.at(first_query + query, blockIdx.y)[dimension] = sum / shared.totals[query];
  });
}

template <int padded_size>
void launch(Gpu & gpu, const FullAttention & op) {
  gpu.run(attend_to_all<padded_size>, {ceil_div(op.queries, block_queries), op.heads, attention_threads, sizeof(AttentionWorkspace<padded_size>)}, op);
}

}  // namespace

void full_attention(Gpu & gpu, const FullAttention & op) { (op.size == 64 ? launch<64> : launch<80>)(gpu, op); }

}  // namespace luce::gpu::generic
