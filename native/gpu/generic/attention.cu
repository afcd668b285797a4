// Paged attention on any card.
#include "gpu/generic/attend.h"

namespace luce::gpu::generic {
namespace {

struct PagedSource {
  const PagedAttention & op;
  const Task & task;
  int queries, first_key, end_key;
  float scale;

  LUCE_DEVICE PagedSource(const PagedAttention & op, const Task & task, int size)
      : op(op), task(task), queries(task.queries - task.first_query), first_key(task.first_key), end_key(task.end_key), scale(rsqrtf(size)) {}

  LUCE_DEVICE int row_of(int own) const { return task.row + (task.first_query + own) / op.group; }
  LUCE_DEVICE int head_of(int own) const { return task.kv_head * op.group + (task.first_query + own) % op.group; }
  LUCE_DEVICE int first_seen(int own) const { return op.first_key(task.position + (task.first_query + own) / op.group); }
  LUCE_DEVICE int last_seen(int own) const { return last_key(op, task, task.first_query + own); }

  LUCE_DEVICE uint4 query(int own, int first) const {
    const float4 * from = &as<float4>(op.q.at(row_of(own), head_of(own)) + first);
    return eight_halves(from[0], from[1]);
  }
  LUCE_DEVICE uint4 from_pool(const char * pool, int index, int first) const {
    const char * cell = pool + op.pools.offset(task.pages.cell(index), task.kv_head);
    if (op.pools.type == GGML_TYPE_F16) return as<uint4>(cell + 2 * first);
    return widen_q8_chunk(cell, first / 8, true);
  }
  LUCE_DEVICE uint4 key(int index, int first) const { return from_pool(op.pools.keys, index, first); }
  LUCE_DEVICE uint4 value(int index, int first) const { return from_pool(op.pools.values, index, first); }
};

template <int size>
__global__ void __launch_bounds__(attention_threads) attend_pieces(PagedAttention op) {
  release_next_kernel();
  Task task;
  if (!piece_task<block_queries>(op, task)) return leave();
  auto & shared = as<AttentionWorkspace<size>>(shared_memory());
  const PagedSource source(op, task, size);
  attend_block(source, shared, [&](int query, int dimension, float sum) {
    op.out.at(source.row_of(query), source.head_of(query))[dimension] = sum / shared.totals[query];
  });
}

template <int size>
__global__ void __launch_bounds__(attention_threads) attend_spans(PagedAttention op) {
  release_next_kernel();
  Task task;
  SpanResults results;
  if (!span_task<block_queries>(op, blockIdx.y, task, results)) return leave();
  auto & shared = as<AttentionWorkspace<size>>(shared_memory());
  attend_block(PagedSource(op, task, size), shared, [&](int query, int dimension, float sum) {
    float * out = result_of_query<size>(op, task, results, query);
    out[dimension] = sum;
    if (dimension == 0) out[size] = shared.peaks[query], out[size + 1] = shared.totals[query];
  });
}

template <int size>
void launch(Gpu & gpu, const PagedAttention & op, Live live) {
  constexpr int shared_bytes = sizeof(AttentionWorkspace<size>);
  gpu.run(attend_spans<size>, {op.pools.kv_heads, op.spans, attention_threads, shared_bytes}, op);
  gpu.run(attend_pieces<size>, {live.pieces * blocks_per_piece<block_queries>(op.group) * op.pools.kv_heads, 1, attention_threads, shared_bytes}, op);
}

}  // namespace

void attend(Gpu & gpu, const PagedAttention & op, Live live) {
  const int size = op.pools.head_size;
  (size == 64 ? launch<64> : size == 128 ? launch<128> : launch<256>)(gpu, op, live);
}

}  // namespace luce::gpu::generic
