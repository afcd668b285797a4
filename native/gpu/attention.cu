// Paged attention with a running softmax, on tensor cores. The query heads that share a KV head are packed as rows
// of one product, 16 to a warp. A piece of a prompt walks its whole context. The context of a decode row is cut into
// spans, which are attended to in parallel and then combined.
#include "gpu/gpu.h"
#include "gpu/tile.h"

namespace luce::gpu {
namespace {

// One block's work. Query i is head i % group of row `row + i / group`.
struct Task {
  Table::Pages pages;
  int kv_head, row, position;
  int first_query, queries;
  int first_key, end_key;
};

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
    const uint16_t * block = &as<uint16_t>(cell + chunk / 4 * q8_block_bytes);
    const Halves step = present ? twice(block[0], 0) : 0;
    // A byte biased by 128, under the high byte of 1024, is the half 1152 + its value.
    const auto pair = [&](int i) {
      return times(minus(__byte_perm(block[1 + chunk % 4 * 4 + i] ^ 0x8080, 0x64, 0x4140), 0x64806480), step);
    };
    as<uint4>(tile.chunk(key, chunk)) = {pair(0), pair(1), pair(2), pair(3)};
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

template <int size, int warps, int keys>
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
  const auto last_key_of = [&](int query) { return min(task.position + query / op.group, task.end_key - 1); };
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

LUCE_SHARED int blocks_per_piece(int group) { return ceil_div(piece_rows * group, 16 * prompt_warps); }

template <int size, int keys>
__global__ void __launch_bounds__(32 * prompt_warps) attend_pieces(PagedAttention op) {
  release_next_kernel();
  // Later pieces have longer contexts, so they start first.
  const int item = gridDim.x - 1 - blockIdx.x, kv_heads = op.pools.kv_heads, parts = blocks_per_piece(op.group);
  if (item / kv_heads / parts >= op.table.pieces()) return leave();
  const Piece piece = op.table.piece(item / kv_heads / parts);
  const Segment segment = op.table.segment(piece.segment);
  const int position = segment.position + piece.row - segment.row;
  const int first_query = item / kv_heads % parts * 16 * prompt_warps;
  const int queries = min(piece.length * op.group, first_query + 16 * prompt_warps);
  if (first_query >= queries) return leave();
  const Task task{op.table.pages(segment), item % kv_heads, piece.row, position, first_query, queries, 0,
                  position + (queries - 1) / op.group + 1};
  Attended<size> result;
  attend<size, prompt_warps, keys>(op, task, result);
#pragma unroll
  for (int lower = 0; lower < 2; lower++) {
    const int query = first_query + 16 * warp_id() + lane_id() / 4 + 8 * lower;
    float * out = op.out.at(piece.row + query / op.group, task.kv_head * op.group + query % op.group);
    if (query < queries) store_row(result.sums, lower, 1 / result.totals[lower], out);
  }
}

constexpr int span_tile = 32;

LUCE_DEVICE int spans_of(const PagedAttention & op, const Segment & segment) {
  return segment.length == 1 ? segment.position / op.table.span_keys() + 1 : 0;
}

// `size` weighted sums, then the peak and the total.
template <int size>
LUCE_DEVICE float * span_result(const PagedAttention & op, int span, int head) {
  return op.scratch + (int64_t(span) * op.group * op.pools.kv_heads + head) * (size + 4);
}

template <int size>
__global__ void __launch_bounds__(32) attend_spans(PagedAttention op) {
  release_next_kernel();
  const int span = blockIdx.y, kv_head = blockIdx.x;
  int owner = -1;
  for (int index = lane_id(); index < op.table.segments(); index += 32) {
    const Segment segment = op.table.segment(index);
    if (span >= segment.first_piece && span < segment.first_piece + spans_of(op, segment)) owner = index;
  }
  owner = warp_reduce(owner, Largest());
  if (owner < 0) return leave();
  const Segment segment = op.table.segment(owner);
  const int first_key = (span - segment.first_piece) * op.table.span_keys();
  const Task task{op.table.pages(segment), kv_head, segment.row, segment.position, 0, op.group, first_key,
                  min(first_key + op.table.span_keys(), segment.position + 1)};
  Attended<size> result;
  attend<size, 1, span_tile>(op, task, result);
#pragma unroll
  for (int lower = 0; lower < 2; lower++) {
    const int query = lane_id() / 4 + 8 * lower;
    if (query >= op.group) continue;
    float * out = span_result<size>(op, span, kv_head * op.group + query);
    store_row(result.sums, lower, 1, out);
    if (lane_id() % 4 == 0) as<float2>(out + size) = {result.peaks[lower], result.totals[lower]};
  }
}

constexpr int combine_warps = 8;

template <int size>
__global__ void __launch_bounds__(32 * combine_warps) combine_spans(PagedAttention op) {
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.segments()) return leave();
  const Segment segment = op.table.segment(blockIdx.y);
  const int spans = spans_of(op, segment), head = blockIdx.x;
  if (spans == 0) return leave();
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

template <int size>
void launch(Gpu & gpu, const PagedAttention & op, Live live) {
  const int kv_heads = op.pools.kv_heads;
  gpu.run(attend_spans<size>, {kv_heads, op.spans, 32, shared_bytes_for<size, 1, span_tile>}, op);
  gpu.run(combine_spans<size>, {kv_heads * op.group, live.segments, 32 * combine_warps, 4 * combine_warps * (size + 1)}, op);

  const int blocks = live.pieces * blocks_per_piece(op.group) * kv_heads;
  if (shared_bytes_for<size, prompt_warps, 64> <= gpu.shared_bytes)
    gpu.run(attend_pieces<size, 64>, {blocks, 1, 32 * prompt_warps, shared_bytes_for<size, prompt_warps, 64>}, op);
  else
    gpu.run(attend_pieces<size, 32>, {blocks, 1, 32 * prompt_warps, shared_bytes_for<size, prompt_warps, 32>}, op);
}

}  // namespace

void paged_attention(Gpu & gpu, const PagedAttention & op, Live live) {
  const int size = op.pools.head_size;
  (size == 64 ? launch<64> : size == 128 ? launch<128> : launch<256>)(gpu, op, live);
}

}  // namespace luce::gpu
