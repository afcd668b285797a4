// Paged attention in 64 KiB of shared memory. A block has up to 32 queries, and takes 32 keys at a time. Queries are
// the columns of both products, so that the running softmax rescales all of a lane's sums by one factor.
#include "gpu/attention.h"
#include "gpu/generic/squares.h"

namespace luce::gpu {
namespace {

constexpr int warps = 4, threads = 32 * warps, queries = 32, keys = 32;

template <int size>
struct Workspace {
  using Vectors = PaddedRows<size>;
  using ByKey = PaddedRows<keys>;
  // The values overwrite the keys, transposed.
  static constexpr int cell_bytes = size * ByKey::row_bytes;
  static_assert(cell_bytes >= keys * Vectors::row_bytes);

  char q[queries * Vectors::row_bytes], cells[cell_bytes], weights[queries * ByKey::row_bytes];
  float scores[queries][keys + 1], fades[queries], peaks[queries], totals[queries];
};

// put(key, first dimension, eight values). Keys past the task's end are zeros.
template <int size, class Put>
LUCE_DEVICE void each_chunk(const KvPools & pools, const char * pool, const Task & task, int start, Put put) {
  for (int i = threadIdx.x; i < keys * size / 8; i += threads) {
    const int key = i % keys, chunk = i / keys;
    const bool present = start + key < task.end_key;
    const char * cell = pool + pools.offset(task.pages.cell(present ? start + key : start), task.kv_head);
    put(key, 8 * chunk, !present ? uint4{} : pools.type == GGML_TYPE_F16 ? as<uint4>(cell + 16 * chunk) : widen_q8_chunk(cell, chunk, true));
  }
}

// Four threads share a query. Scores become weights, relative to the running peak.
template <int size>
LUCE_DEVICE void soften(const PagedAttention & op, const Task & task, int start, Workspace<size> & shared) {
  const int query = threadIdx.x / 4, first = 8 * (threadIdx.x % 4);
  const int first_seen = op.first_key(task.position + (task.first_query + query) / op.group);
  const int last_seen = last_key(op, task, task.first_query + query);
  const float old_peak = shared.peaks[query], old_total = shared.totals[query];
  float x[8], peak = old_peak, total = 0;
#pragma unroll
  for (int i = 0; i < 8; i++) {
    const int key = start + first + i;
    x[i] = key < first_seen || key > last_seen ? -INFINITY : shared.scores[query][first + i] * log2_e * rsqrtf(size);
    peak = fmaxf(peak, x[i]);
  }
  peak = warp_reduce<4>(peak, Largest());
#pragma unroll
  for (float & value : x) total += value = power_of_two(value - peak);
  total = warp_reduce<4>(total, Sum());
  as<uint4>(PaddedRows<keys>{shared.weights}.at(query, first)) = eight_halves({x[0], x[1], x[2], x[3]}, {x[4], x[5], x[6], x[7]});
  if (first > 0) return;
  const float fade = shared.fades[query] = power_of_two(old_peak - peak);
  shared.peaks[query] = peak, shared.totals[query] = fade * old_total + total;
}

// Calls put(query in the block, dimension, weighted sum) once the totals are in shared memory.
template <int size, class Put>
LUCE_DEVICE void attend(const PagedAttention & op, const Task & task, Workspace<size> & shared, Put put) {
  constexpr int blocks = size / 16 / warps;
  const PaddedRows<size> q{shared.q}, k{shared.cells};
  const PaddedRows<keys> v{shared.cells}, weights{shared.weights};
  await_inputs();
  for (int i = threadIdx.x; i < queries * size / 8; i += threads) {
    const int query = task.first_query + i / (size / 8), chunk = i % (size / 8);
    const float4 * from = &as<float4>(op.q.at(task.row + query / op.group, task.kv_head * op.group + query % op.group));
    as<uint4>(q.at(i / (size / 8), 8 * chunk)) = query < task.queries ? eight_halves(from[2 * chunk], from[2 * chunk + 1]) : uint4{};
  }
  if (threadIdx.x < queries) shared.peaks[threadIdx.x] = lowest_peak, shared.totals[threadIdx.x] = 0;

  Square sums[blocks][2];
  for (int start = task.first_key; start < task.end_key; start += keys) {
    each_chunk<size>(op.pools, op.pools.keys, task, start, [&](int key, int first, uint4 x) { as<uint4>(k.at(key, first)) = x; });
    __syncthreads();
    const int first_key = 16 * (warp_id() % 2), first_query = 16 * (warp_id() / 2);
    Square scores[1];
#pragma unroll 2
    for (int d = 0; d < size; d += 16) multiply_add(scores, k, first_key, d, {own_row(q, first_query, d)});
#pragma unroll
    for (int i = 0; i < 8; i++) shared.scores[first_query + Square::column()][first_key + Square::row(i)] = scores[0].at[i];
    __syncthreads();

    soften(op, task, start, shared);
    each_chunk<size>(op.pools, op.pools.values, task, start, [&](int key, int first, uint4 x) {
#pragma unroll
      for (int i = 0; i < 8; i++) as<uint16_t>(v.at(first + i, key)) = word_of(x, i / 2) >> 16 * (i % 2);
    });
    __syncthreads();
#pragma unroll
    for (int n = 0; n < 2; n++) {
      const float fade = shared.fades[16 * n + Square::column()];
#pragma unroll
      for (int i = 0; i < 8 * blocks; i++) sums[i / 8][n].at[i % 8] *= fade;
    }
#pragma unroll 1
    for (int key = 0; key < keys; key += 16) {
      const Sixteen right[2] = {own_row(weights, 0, key), own_row(weights, 16, key)};
#pragma unroll
      for (int m = 0; m < blocks; m++) multiply_add(sums[m], v, 16 * (blocks * warp_id() + m), key, right);
    }
    __syncthreads();
  }
#pragma unroll
  for (int n = 0; n < 2; n++) {
    const int query = 16 * n + Square::column();
#pragma unroll
    for (int i = 0; i < 8 * blocks; i++)
      if (task.first_query + query < task.queries) put(query, 16 * (blocks * warp_id() + i / 8) + Square::row(i % 8), sums[i / 8][n].at[i % 8]);
  }
}

template <int size>
__global__ void __launch_bounds__(threads) attend_pieces(PagedAttention op) {
  release_next_kernel();
  Task task;
  if (!piece_task<queries>(op, task)) return leave();
  auto & shared = as<Workspace<size>>(shared_memory());
  attend(op, task, shared, [&](int own, int dimension, float sum) {
    const int query = task.first_query + own;
    op.out.at(task.row + query / op.group, task.kv_head * op.group + query % op.group)[dimension] = sum / shared.totals[own];
  });
}

template <int size>
__global__ void __launch_bounds__(threads) attend_spans(PagedAttention op) {
  release_next_kernel();
  Task task;
  SpanResults results;
  if (!span_task<queries>(op, blockIdx.y, task, results)) return leave();
  auto & shared = as<Workspace<size>>(shared_memory());
  attend(op, task, shared, [&](int query, int dimension, float sum) {
    float * out = result_of_query<size>(op, task, results, query);
    out[dimension] = sum;
    if (dimension == 0) out[size] = shared.peaks[query], out[size + 1] = shared.totals[query];
  });
}

template <int size>
void launch(Gpu & gpu, const PagedAttention & op, Live live) {
  gpu.run(attend_spans<size>, {op.pools.kv_heads, op.spans, threads, int(sizeof(Workspace<size>))}, op);
  gpu.run(attend_pieces<size>, {live.pieces * blocks_per_piece<queries>(op.group) * op.pools.kv_heads, 1, threads, int(sizeof(Workspace<size>))}, op);
}

}  // namespace

void generic::attend(Gpu & gpu, const PagedAttention & op, Live live) {
  const int size = op.pools.head_size;
  (size == 64 ? launch<64> : size == 128 ? launch<128> : launch<256>)(gpu, op, live);
}

}  // namespace luce::gpu
