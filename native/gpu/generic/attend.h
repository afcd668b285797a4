// Attention in 64 KiB of shared memory. A block has up to 32 queries, and takes 32 keys at a time. Queries are the
// columns of both products, so that the running softmax rescales all of a lane's sums by one factor.
//
// A `Source` has the block's work: `queries`, `first_key`, `end_key`, and the factor `scale` of the scores. Its functions
// `query`, `key` and `value` give eight F16 values from an index and a first dimension, and `first_seen` and `last_seen`
// give the keys that a query attends to.
#pragma once

#include "gpu/attention.h"
#include "gpu/generic/squares.h"

namespace luce::gpu::generic {

constexpr int attention_warps = 4, attention_threads = 32 * attention_warps, block_queries = 32, block_keys = 32;

// `size` is that of a head, padded to a multiple of 16.
template <int size>
struct AttentionWorkspace {
  using Vectors = PaddedRows<size>;
  using ByKey = PaddedRows<block_keys>;
  // The values overwrite the keys, transposed.
  static constexpr int cell_bytes = size * ByKey::row_bytes;
  static_assert(cell_bytes >= block_keys * Vectors::row_bytes);

  char q[block_queries * Vectors::row_bytes], cells[cell_bytes], weights[block_queries * ByKey::row_bytes];
  float scores[block_queries][block_keys + 1], fades[block_queries], peaks[block_queries], totals[block_queries];
};

// Calls visit(key in the block, first dimension) for every eight values of the block's keys.
template <int size, class Visit>
LUCE_DEVICE void each_key_chunk(Visit visit) {
  for (int i = threadIdx.x; i < block_keys * size / 8; i += attention_threads) visit(i % block_keys, 8 * (i / block_keys));
}

// Four threads share a query. Scores become weights, relative to the running peak.
template <int size, class Source>
LUCE_DEVICE void soften(const Source & source, int start, AttentionWorkspace<size> & shared) {
  const int query = threadIdx.x / 4, first = 8 * (threadIdx.x % 4);
  const int first_seen = source.first_seen(query), last_seen = source.last_seen(query);
  const float old_peak = shared.peaks[query], old_total = shared.totals[query];
  float x[8], peak = old_peak, total = 0;
#pragma unroll
  for (int i = 0; i < 8; i++) {
    const int key = start + first + i;
    x[i] = key < first_seen || key > last_seen ? -INFINITY : shared.scores[query][first + i] * log2_e * source.scale;
    peak = fmaxf(peak, x[i]);
  }
  peak = warp_reduce<4>(peak, Largest());
#pragma unroll
  for (float & value : x) total += value = power_of_two(value - peak);
  total = warp_reduce<4>(total, Sum());
  as<uint4>(PaddedRows<block_keys>{shared.weights}.at(query, first)) = eight_halves({x[0], x[1], x[2], x[3]}, {x[4], x[5], x[6], x[7]});
  if (first > 0) return;
  const float fade = shared.fades[query] = power_of_two(old_peak - peak);
  shared.peaks[query] = peak, shared.totals[query] = fade * old_total + total;
}

// Calls put(query in the block, dimension, weighted sum) once the totals are in shared memory.
template <int size, class Source, class Put>
LUCE_DEVICE void attend_block(const Source & source, AttentionWorkspace<size> & shared, Put put) {
  // A warp has this many runs of 16 dimensions, of which the last warps' may lie past the head's end.
  constexpr int blocks = ceil_div(size / 16, attention_warps);
  const auto first_dimension = [](int m) { return 16 * (blocks * warp_id() + m); };
  const auto exists = [&](int m) { return size % (16 * attention_warps) == 0 || first_dimension(m) < size; };
  const PaddedRows<size> q{shared.q}, k{shared.cells};
  const PaddedRows<block_keys> v{shared.cells}, weights{shared.weights};
  await_inputs();
  for (int i = threadIdx.x; i < block_queries * size / 8; i += attention_threads) {
    const int query = i / (size / 8), first = 8 * (i % (size / 8));
    as<uint4>(q.at(query, first)) = query < source.queries ? source.query(query, first) : uint4{};
  }
  if (threadIdx.x < block_queries) shared.peaks[threadIdx.x] = lowest_peak, shared.totals[threadIdx.x] = 0;

  Square sums[blocks][2];
  for (int start = source.first_key; start < source.end_key; start += block_keys) {
    each_key_chunk<size>([&](int key, int first) { as<uint4>(k.at(key, first)) = start + key < source.end_key ? source.key(start + key, first) : uint4{}; });
    __syncthreads();
    const int first_key = 16 * (warp_id() % 2), first_query = 16 * (warp_id() / 2);
    Square scores;
#pragma unroll 2
    for (int d = 0; d < size; d += 16) multiply_add(&scores, k, first_key, d, {own_row(q, first_query, d)});
#pragma unroll
    for (int i = 0; i < 8; i++) shared.scores[first_query + Square::column()][first_key + Square::row(i)] = scores.at[i];
    __syncthreads();

    soften(source, start, shared);
    each_key_chunk<size>([&](int key, int first) {
      const uint4 x = start + key < source.end_key ? source.value(start + key, first) : uint4{};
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
    for (int key = 0; key < block_keys; key += 16) {
      const Sixteen right[2] = {own_row(weights, 0, key), own_row(weights, 16, key)};
#pragma unroll
      for (int m = 0; m < blocks; m++)
        if (exists(m)) multiply_add(sums[m], v, first_dimension(m), key, right);
    }
    __syncthreads();
  }
#pragma unroll
  for (int n = 0; n < 2; n++) {
    const int query = 16 * n + Square::column();
#pragma unroll
    for (int i = 0; i < 8 * blocks; i++)
      if (query < source.queries && exists(i / 8)) put(query, first_dimension(i / 8) + Square::row(i % 8), sums[i / 8][n].at[i % 8]);
  }
}

}  // namespace luce::gpu::generic
