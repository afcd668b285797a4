// A block's walk over keys with a running softmax, on tensor cores.
#pragma once

#include "gpu/ampere/attended.h"

namespace luce::gpu {

// A span's block has four warps, so that its copies start soon and each warp has little to do after them.
constexpr int span_warps = 4;

// There are 16 queries for each of `warps`, and a tile has `keys` keys. If a result has fewer columns than a head, several
// warps stand for each of those: all compute the scores, and each has its own columns of the values.
template <int size, int warps, int keys, bool is_span>
struct Attending {
  using Rows = Tile<size>;
  static constexpr int sharers = is_span ? span_warps / warps : 1, columns = size / sharers, threads = 32 * warps * sharers;
  static constexpr int shared_bytes = (16 * warps + 2 * keys) * Rows::row_bytes;
  using Result = Attended<size, columns>;

  const PagedAttention & op;
  const Task & task;
  const int first_query = 16 * (warp_id() / sharers), first_column = warp_id() % sharers * columns;
  const Rows q{shared_memory()}, k{q.bytes + 16 * warps * Rows::row_bytes}, v{k.bytes + keys * Rows::row_bytes};

  // Waits for the kernel's inputs, and loads the queries and the task's first keys.
  LUCE_DEVICE void begin() const {
    // A span is short, so its time is mostly the wait for its first keys and values. Most were written steps ago.
    for (int i = threadIdx.x; is_span && i < keys * size / 64; i += threads) {
      const int key = min(task.first_key + i / (size / 64), task.end_key - 1), within = min(128 * (i % (size / 64)), int(op.pools.head_bytes) - 1);
      const int64_t offset = op.pools.offset(task.pages.cell(key), task.kv_head) + within;
      prefetch(op.pools.keys + offset), prefetch(op.pools.values + offset);
    }
    await_inputs();
    load_keys(task.first_key);
    load_queries<size, 16 * warps, threads>(op, task, q, threadIdx.x);
  }

  LUCE_DEVICE void load_keys(int start) const { load_cells<size, threads, keys>(op.pools, op.pools.keys, task, start, k); }

  // The keys from `start` on must be on their way. Values arrive during the first product, and the next keys during the second.
  template <class Order>
  LUCE_DEVICE Result walk(int start) const {
    const Visible visible(op, task, task.first_query + first_query);
    const Rows own_q{q.bytes + first_query * Rows::row_bytes};
    Result result;
    for (; start < task.end_key; start = Order::after(start, keys)) {
      await_copies<0>();
      __syncthreads();
      load_cells<size, threads, keys>(op.pools, op.pools.values, task, start, v);
      Sums<keys> scores;
#pragma unroll
      for (int d = 0; d < size / 16; d++) {
        const Fragment left = own_q.left(0, d);
#pragma unroll
        for (int key = 0; key < keys / 16; key++) scores.add(key, left, k.right_transposed(key, d));
      }
      await_copies<0>();
      __syncthreads();
      if (Order::after(start, keys) < task.end_key) load_keys(Order::after(start, keys));

      visible.mask<is_span>(scores, start);
      result.weigh(scores);
#pragma unroll
      for (int key = 0; key < keys / 16; key++) {
        const Fragment left = scores.as_left(key);
#pragma unroll
        for (int d = 0; d < columns / 16; d++) result.sums.add(d, left, v.right(key, first_column / 16 + d));
      }
    }
    return result;
  }

  // All that a span's block does.
  template <class Order>
  LUCE_DEVICE void write_span(SpanResults results) const {
    begin();
    Result result = walk<Order>(task.first_key);
    result.add_up_totals();
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
      const int query = first_query + lane_id() / 4 + 8 * lower;
      if (query >= task.queries) continue;
      float * out = result_of_query<size>(op, task, results, query);
      result.store_row(lower, 1, out + first_column);
      if (lane_id() % 4 == 0 && first_column == 0) as<float2>(out + size) = {result.peaks[lower], result.totals[lower]};
    }
  }
};

}  // namespace luce::gpu
