// Paged attention with a running softmax, on tensor cores.
#include "gpu/ampere/attended.h"

namespace luce::gpu {
namespace {

template <int size, int warps, int keys>
constexpr int shared_bytes_for = (16 * warps + 2 * keys) * Tile<size>::row_bytes;

// There are 16 queries for each of `warps`. If a result has fewer columns than a head, several warps stand for each of
// those: all compute the scores, and each has its own columns of the values.
template <int size, int warps, int keys, bool is_span, int columns>
LUCE_DEVICE void attend(const PagedAttention & op, const Task & task, Attended<size, columns> & result) {
  using Rows = Tile<size>;
  constexpr int sharers = size / columns, threads = 32 * warps * sharers;
  const int first_query = 16 * (warp_id() / sharers), first_block = warp_id() % sharers * (columns / 16);
  const Rows q{shared_memory()}, k{q.bytes + 16 * warps * Rows::row_bytes}, v{k.bytes + keys * Rows::row_bytes};
  // A span is short, so its time is mostly the wait for its first keys and values. Most were written steps ago.
  for (int i = threadIdx.x; is_span && i < keys * size / 64; i += threads) {
    const int key = min(task.first_key + i / (size / 64), task.end_key - 1), within = min(128 * (i % (size / 64)), int(op.pools.head_bytes) - 1);
    const int64_t offset = op.pools.offset(task.pages.cell(key), task.kv_head) + within;
    prefetch(op.pools.keys + offset), prefetch(op.pools.values + offset);
  }
  await_inputs();
  load_cells<size, threads, keys>(op.pools, op.pools.keys, task, task.first_key, k);
  load_queries<size, 16 * warps, threads>(op, task, q, threadIdx.x);
  const Visible visible(op, task, task.first_query + first_query);
  const Rows own_q{q.bytes + first_query * Rows::row_bytes};

  // The values arrive during the first product, and the next keys during the second.
  for (int start = task.first_key; start < task.end_key; start += keys) {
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
    if (start + keys < task.end_key) load_cells<size, threads, keys>(op.pools, op.pools.keys, task, start + keys, k);

    visible.mask<is_span>(scores, start);
    result.weigh(scores);
#pragma unroll
    for (int key = 0; key < keys / 16; key++) {
      const Fragment left = scores.as_left(key);
#pragma unroll
      for (int d = 0; d < columns / 16; d++) result.sums.add(d, left, v.right(key, first_block + d));
    }
  }
}

template <int size, int keys>
__global__ void __launch_bounds__(32 * prompt_warps) attend_pieces(Prompts prompts) {
  release_next_kernel();
  Task task;
  const int parts = take_part(prompts.op, task);
  if (parts == 0) return leave();
  Attended<size> result;
  attend<size, prompt_warps, keys, false>(prompts.op, task, result);
  finish_prompt(prompts, task, parts, warp_id(), result);
}

// A span's block has four warps, so that its copies start soon and each warp has little to do after them.
constexpr int span_warps = 4;

// Gives false if there is no such task.
template <int size, int warps>
LUCE_DEVICE bool attend_span(const PagedAttention & op, int index) {
  Task task;
  SpanResults results;
  if (!span_task<16 * warps>(op, index, task, results)) return false;
  constexpr int sharers = span_warps / warps, columns = size / sharers;
  Attended<size, columns> result;
  attend<size, warps, span_tile, true>(op, task, result);
  result.add_up_totals();
#pragma unroll
  for (int lower = 0; lower < 2; lower++) {
    const int query = 16 * (warp_id() / sharers) + lane_id() / 4 + 8 * lower;
    if (query >= task.queries) continue;
    float * out = result_of_query<size>(op, task, results, query);
    result.store_row(lower, 1, out + warp_id() % sharers * columns);
    if (lane_id() % 4 == 0 && warp_id() % sharers == 0) as<float2>(out + size) = {result.peaks[lower], result.totals[lower]};
  }
  return true;
}

template <int size>
__global__ void __launch_bounds__(32 * span_warps, 5) attend_spans(PagedAttention op) {
  release_next_kernel();
  if (!attend_span<size, 1>(op, blockIdx.y)) leave();
}

// Its 64 queries hold a decode row and seven drafts, for groups of up to eight heads. The grid has a block for each
// task if all rows come so, and otherwise a block takes several.
constexpr int draft_rows = 8;

template <int size>
__global__ void __launch_bounds__(32 * span_warps) attend_draft_spans(PagedAttention op) {
  release_next_kernel();
  for (int index = blockIdx.y; attend_span<size, span_warps>(op, index); index += gridDim.y) __syncthreads();
  leave();
}

// The count of parts with which the last wave of blocks ends soonest. Each part adds a little work.
int parts_for(int tasks, int blocks, int room) {
  const auto time = [&](int parts) { return ceil_div(tasks * parts, blocks) * (1.f / parts + 0.02f) + 0.005f * parts; };
  int best = 1;
  for (int parts = 2; tasks > 0 && tasks * parts <= room; parts++)
    if (time(parts) < time(best)) best = parts;
  return best;
}

template <int size>
void launch(Gpu & gpu, const PagedAttention & op, Live live) {
  const int kv_heads = op.pools.kv_heads;
  if (op.checks_drafts)
    gpu.run(attend_draft_spans<size>,
            {kv_heads, ceil_div(op.spans, draft_rows), 32 * span_warps, shared_bytes_for<size, span_warps, span_tile>}, op);
  else
    gpu.run(attend_spans<size>, {kv_heads, op.spans, 32 * span_warps, shared_bytes_for<size, 1, span_tile>}, op);
  const int tasks = live.pieces * blocks_per_piece<prompt_queries>(op.group) * kv_heads;
  const int parts = parts_for(tasks, gpu.multiprocessors, op.most_parts);
  const Prompts prompts{op, gpu.arrivals};
  if (gpu.warpgroups) hopper::attend_prompts(gpu, prompts, tasks, parts);
  else if (shared_bytes_for<size, prompt_warps, 64> <= gpu.shared_bytes)
    gpu.run(attend_pieces<size, 64>, {tasks, parts, 32 * prompt_warps, shared_bytes_for<size, prompt_warps, 64>}, prompts);
  else gpu.run(attend_pieces<size, 32>, {tasks, parts, 32 * prompt_warps, shared_bytes_for<size, prompt_warps, 32>}, prompts);
}

}  // namespace

void ampere::attend(Gpu & gpu, const PagedAttention & op, Live live) {
  const int size = op.pools.head_size;
  (size == 64 ? launch<64> : size == 128 ? launch<128> : launch<256>)(gpu, op, live);
}

}  // namespace luce::gpu
