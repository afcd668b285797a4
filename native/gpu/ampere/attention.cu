// Paged attention with a running softmax, on tensor cores. Queries are the rows of the products, 16 to a warp.
#include "gpu/attention.h"

namespace luce::gpu {
namespace {

template <int size, int threads, int keys>
LUCE_DEVICE void load_cells(const KvPools & pools, const char * pool, const Task & task, int start, Tile<size> tile) {
  constexpr int chunks = Tile<size>::chunks, keys_at_once = threads / chunks;
  const int chunk = threadIdx.x % chunks, first = threadIdx.x / chunks;
  const int64_t cell_bytes = pools.offset(1, 0);
  if (pools.type == GGML_TYPE_F16 && keys <= 1 << task.pages.shift) {
    const char * from = pool + pools.offset(task.pages.cell(start), task.kv_head) + 16 * chunk + first * cell_bytes;
#pragma unroll
    for (int key = first, i = 0; i < keys / keys_at_once; i++, key += keys_at_once, from += keys_at_once * cell_bytes)
      copy_async(tile.chunk(key, chunk), from, start + key < task.end_key);
    return end_copy_group();
  }
#pragma unroll 4
  for (int key = first; key < keys; key += keys_at_once) {
    const bool present = start + key < task.end_key;
    const char * cell = pool + pools.offset(task.pages.cell(present ? start + key : start), task.kv_head);
    if (pools.type == GGML_TYPE_F16) {
      copy_async(tile.chunk(key, chunk), cell + 16 * chunk, present);
      continue;
    }
    as<uint4>(tile.chunk(key, chunk)) = widen_q8_chunk(cell, chunk, present);
  }
  end_copy_group();
}

// A lane's two rows, before they are divided by their totals. Peaks are in units of log2.
template <int size>
struct Attended {
  Sums<size> sums;
  float peaks[2] = {-INFINITY, -INFINITY}, totals[2] = {};
};

template <int size, int warps, int keys>
constexpr int shared_bytes_for = (16 * warps + 2 * keys) * Tile<size>::row_bytes;

template <int size, int warps, int keys, bool is_span>
LUCE_DEVICE void attend(const PagedAttention & op, const Task & task, Attended<size> & result) {
  using Rows = Tile<size>;
  constexpr int threads = 32 * warps;
  const Rows q{shared_memory()}, k{q.bytes + 16 * warps * Rows::row_bytes}, v{k.bytes + keys * Rows::row_bytes};
  await_inputs();
  load_cells<size, threads, keys>(op.pools, op.pools.keys, task, task.first_key, k);
#pragma unroll 8
  for (int i = threadIdx.x; i < 16 * warps * Rows::chunks; i += threads) {
    const int query = task.first_query + i / Rows::chunks, chunk = i % Rows::chunks;
    const float4 * from = &as<float4>(op.q.at(task.row + query / op.group, task.kv_head * op.group + query % op.group));
    as<uint4>(q.chunk(i / Rows::chunks, chunk)) =
        query < task.queries ? eight_halves(from[2 * chunk], from[2 * chunk + 1]) : uint4{};
  }

  const int first_query = task.first_query + 16 * warp_id();
  const auto last_key_of = [&](int query) { return last_key(op, task, query); };
  const auto first_key_of = [&](int query) { return op.first_key(task.position + query / op.group); };
  const int first_keys[2] = {first_key_of(first_query + lane_id() / 4), first_key_of(first_query + lane_id() / 4 + 8)};
  const int last_keys[2] = {last_key_of(first_query + lane_id() / 4), last_key_of(first_query + lane_id() / 4 + 8)};
  const int seen_by_all = last_key_of(first_query);
  const float scale = log2_e * rsqrtf(size);
  const Rows own_q{q.bytes + 16 * warp_id() * Rows::row_bytes};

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

    if (start + keys - 1 > seen_by_all)
      scores.each([&](float & score, int lower, int key) { score = start + key > last_keys[lower] ? -INFINITY : score; });
    if (is_span && start < max(first_keys[0], first_keys[1]))
      scores.each([&](float & score, int lower, int key) { score = start + key < first_keys[lower] ? -INFINITY : score; });
    float peaks[2] = {-INFINITY, -INFINITY}, fades[2];
    scores.each([&](float & score, int lower, int) { peaks[lower] = fmaxf(peaks[lower], score); });
#pragma unroll
    for (int i = 0; i < 2; i++) {
      peaks[i] = fmaxf(result.peaks[i], scale * warp_reduce<4>(peaks[i], Largest()));
      fades[i] = power_of_two(result.peaks[i] - peaks[i]);
      result.peaks[i] = peaks[i];
      result.totals[i] *= fades[i];
    }
    scores.each([&](float & score, int lower, int) {
      result.totals[lower] += score = power_of_two(score * scale - peaks[lower]);
    });
    if (__any_sync(~0u, fades[0] != 1 || fades[1] != 1))
      result.sums.each([&](float & sum, int lower, int) { sum *= fades[lower]; });
#pragma unroll
    for (int key = 0; key < keys / 16; key++) {
      const Fragment left = scores.as_left(key);
#pragma unroll
      for (int d = 0; d < size / 16; d++) result.sums.add(d, left, v.right(key, d));
    }
  }
  for (float & total : result.totals) total = warp_reduce<4>(total, Sum());
}

template <int size>
LUCE_DEVICE void store_row(const Sums<size> & sums, int lower, float factor, float * out) {
#pragma unroll
  for (int block = 0; block < size / 8; block++)
    as<float2>(out + 8 * block + 2 * (lane_id() % 4)) = {sums.at[block][2 * lower] * factor,
                                                         sums.at[block][2 * lower + 1] * factor};
}

constexpr int prompt_warps = 8;

template <int size, int keys>
__global__ void __launch_bounds__(32 * prompt_warps) attend_pieces(PagedAttention op) {
  release_next_kernel();
  Task task;
  if (!piece_task<16 * prompt_warps>(op, task)) return leave();
  Attended<size> result;
  attend<size, prompt_warps, keys, false>(op, task, result);
#pragma unroll
  for (int lower = 0; lower < 2; lower++) {
    const int query = task.first_query + 16 * warp_id() + lane_id() / 4 + 8 * lower;
    float * out = op.out.at(task.row + query / op.group, task.kv_head * op.group + query % op.group);
    if (query < task.queries) store_row(result.sums, lower, 1 / result.totals[lower], out);
  }
}

// Gives false if there is no such task.
template <int size, int warps>
LUCE_DEVICE bool attend_span(const PagedAttention & op, int index) {
  Task task;
  SpanResults results;
  if (!span_task<16 * warps>(op, index, task, results)) return false;
  Attended<size> result;
  result.peaks[0] = result.peaks[1] = lowest_peak;
  attend<size, warps, span_tile, true>(op, task, result);
#pragma unroll
  for (int lower = 0; lower < 2; lower++) {
    const int query = 16 * warp_id() + lane_id() / 4 + 8 * lower;
    if (query >= task.queries) continue;
    float * out = result_of_query<size>(op, task, results, query);
    store_row(result.sums, lower, 1, out);
    if (lane_id() % 4 == 0) as<float2>(out + size) = {result.peaks[lower], result.totals[lower]};
  }
  return true;
}

template <int size>
__global__ void __launch_bounds__(32) attend_spans(PagedAttention op) {
  release_next_kernel();
  if (!attend_span<size, 1>(op, blockIdx.y)) leave();
}

// Its 64 queries hold a decode row and seven drafts, for groups of up to eight heads. The grid has a block for each
// task if all rows come so, and otherwise a block takes several.
constexpr int draft_warps = 4, draft_rows = 8;

template <int size>
__global__ void __launch_bounds__(32 * draft_warps) attend_draft_spans(PagedAttention op) {
  release_next_kernel();
  for (int index = blockIdx.y; attend_span<size, draft_warps>(op, index); index += gridDim.y) __syncthreads();
  leave();
}

template <int size>
void launch(Gpu & gpu, const PagedAttention & op, Live live) {
  const int kv_heads = op.pools.kv_heads;
  if (op.checks_drafts)
    gpu.run(attend_draft_spans<size>,
            {kv_heads, ceil_div(op.spans, draft_rows), 32 * draft_warps, shared_bytes_for<size, draft_warps, span_tile>}, op);
  else
    gpu.run(attend_spans<size>, {kv_heads, op.spans, 32, shared_bytes_for<size, 1, span_tile>}, op);
  const int blocks = live.pieces * blocks_per_piece<16 * prompt_warps>(op.group) * kv_heads;
  if (shared_bytes_for<size, prompt_warps, 64> <= gpu.shared_bytes)
    gpu.run(attend_pieces<size, 64>, {blocks, 1, 32 * prompt_warps, shared_bytes_for<size, prompt_warps, 64>}, op);
  else
    gpu.run(attend_pieces<size, 32>, {blocks, 1, 32 * prompt_warps, shared_bytes_for<size, prompt_warps, 32>}, op);
}

}  // namespace

void ampere::attend(Gpu & gpu, const PagedAttention & op, Live live) {
  const int size = op.pools.head_size;
  (size == 64 ? launch<64> : size == 128 ? launch<128> : launch<256>)(gpu, op, live);
}

}  // namespace luce::gpu
