// Attention of every query over all keys, with a running softmax, on tensor cores. A block has one head of 128 queries.
// A warp has 32 of them, so that each fragment of keys or values that it loads serves two products.
//
// A head of 72 is nine chunks of eight values. Its last chunk takes a product of its own, whose other half is zeros.
#include "gpu/gpu.h"
#include "gpu/tile.h"

namespace luce::gpu {
namespace {

constexpr int warps = 4, threads = 32 * warps;
constexpr int query_tiles = 2;  // of 16 rows, in a warp
constexpr int block_queries = 16 * query_tiles * warps;
constexpr int tile_keys = 64;
// Rows in shared memory lie an odd number of 16-byte chunks apart, so that eight of them use all banks.
constexpr int row_bytes = 16 * 9;
constexpr int tile_bytes = tile_keys * row_bytes;

// `from` is a head's keys or values. Rows past the last are zeros.
template <int size>
LUCE_DEVICE void load_tile(char * tile, const uint16_t * from, int start, int keys) {
  constexpr int chunks = size / 8;
#pragma unroll
  for (int first = 0; first < tile_keys * chunks; first += threads) {
    const int i = first + threadIdx.x, key = i / chunks;
    const bool present = start + key < keys;
    if (key < tile_keys) copy_async(tile + key * row_bytes + 16 * (i % chunks), from + (present ? start * size + 8 * i : 0), present);
  }
}

// Columns 16 · across and on of 16 queries, as a left operand.
template <int size>
LUCE_DEVICE Fragment load_queries(const FullAttention & op, int first_query, int across) {
  Fragment f;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const int query = min(first_query + lane_id() / 4 + 8 * (i % 2), op.queries - 1), column = 16 * across + 8 * (i / 2);
    const float2 pair = column < size ? as<float2>(op.q.at(query, blockIdx.y) + column + 2 * (lane_id() % 4)) : float2{};
    f.at[i] = halves(pair.x, pair.y);
  }
  return f;
}

// A lane's two rows of a tile of queries, before they are divided by their totals. Peaks are in units of log2.
template <int size>
struct Attended {
  Sums<size> sums;
  float peaks[2] = {-INFINITY, -INFINITY}, totals[2] = {};

  // Turns scores into weights, and fades what came before if a peak has risen.
  LUCE_DEVICE void weigh(Sums<tile_keys> & scores) {
    const float scale = log2_e * rsqrtf(size);
    float largest[2] = {-INFINITY, -INFINITY}, fades[2];
    scores.each([&](float & score, int lower, int) { largest[lower] = fmaxf(largest[lower], score); });
#pragma unroll
    for (int i = 0; i < 2; i++) {
      const float peak = fmaxf(peaks[i], scale * warp_reduce<4>(largest[i], Largest()));
      fades[i] = power_of_two(peaks[i] - peak);
      peaks[i] = peak;
      totals[i] *= fades[i];
    }
    scores.each([&](float & score, int lower, int) { totals[lower] += score = power_of_two(score * scale - peaks[lower]); });
    if (__any_sync(~0u, fades[0] != 1 || fades[1] != 1)) sums.each([&](float & sum, int lower, int) { sum *= fades[lower]; });
  }

  LUCE_DEVICE void store(const FullAttention & op, int first_query) {
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
      const int query = first_query + lane_id() / 4 + 8 * lower;
      const float factor = 1 / warp_reduce<4>(totals[lower], Sum());
      if (query >= op.queries) continue;
      float * out = op.out.at(query, blockIdx.y) + 2 * (lane_id() % 4);
#pragma unroll
      for (int chunk = 0; chunk < size / 8; chunk++)
        as<float2>(out + 8 * chunk) = {sums.at[chunk][2 * lower] * factor, sums.at[chunk][2 * lower + 1] * factor};
    }
  }
};

// The last chunk of keys or values 32 · group and on: a matrix for every eight of them.
template <int size, bool transposed>
LUCE_DEVICE Fragment last_chunks(const char * tile, int group) {
  return load_matrices<transposed>(tile + (32 * group + lane_id()) * row_bytes + 2 * (size - 8));
}

template <int size>
LUCE_DEVICE void score(Sums<tile_keys> (&scores)[query_tiles], const Fragment (&q)[query_tiles][(size + 15) / 16], const char * k) {
  const char * own = k + (lane_id() % 8 + lane_id() / 16 * 8) * row_bytes + lane_id() / 8 % 2 * 16;
#pragma unroll
  for (int d = 0; d < size / 16; d++)
#pragma unroll
    for (int key = 0; key < tile_keys / 16; key++) {
      const Fragment right = load_matrices<false>(own + 16 * key * row_bytes + 32 * d);
#pragma unroll
      for (int t = 0; t < query_tiles; t++) scores[t].add(key, q[t][d], right);
    }
  if constexpr (size % 16 != 0) {
#pragma unroll
    for (int group = 0; group < tile_keys / 32; group++) {
      const Fragment right = last_chunks<size, false>(k, group);
#pragma unroll
      for (int i = 0; i < 4 * query_tiles; i++) multiply_add(scores[i / 4].at[4 * group + i % 4], q[i / 4][size / 16], right.at[i % 4], 0);
    }
  }
}

template <int size>
LUCE_DEVICE void add_values(Attended<size> (&results)[query_tiles], const Sums<tile_keys> (&weights)[query_tiles], const char * v) {
  const char * own = v + lane_id() % 16 * row_bytes + lane_id() / 16 * 16;
  [[maybe_unused]] Fragment last;
#pragma unroll
  for (int key = 0; key < tile_keys / 16; key++) {
    Fragment left[query_tiles];
#pragma unroll
    for (int t = 0; t < query_tiles; t++) left[t] = weights[t].as_left(key);
#pragma unroll
    for (int d = 0; d < size / 16; d++) {
      const Fragment right = load_matrices<true>(own + 16 * key * row_bytes + 32 * d);
#pragma unroll
      for (int t = 0; t < query_tiles; t++) results[t].sums.add(d, left[t], right);
    }
    if constexpr (size % 16 != 0) {
      if (key % 2 == 0) last = last_chunks<size, true>(v, key / 2);
#pragma unroll
      for (int t = 0; t < query_tiles; t++)
        multiply_add(results[t].sums.at[size / 8 - 1], left[t], last.at[key % 2 * 2], last.at[key % 2 * 2 + 1]);
    }
  }
}

// Shared memory has two pairs of tiles: the next keys and values arrive in one while the other is used.
template <int size>
__global__ void __launch_bounds__(threads, 2) attend_fully(FullAttention op) {
  release_next_kernel();
  const int64_t head_offset = int64_t(blockIdx.y) * op.key_count * size;
  const auto tiles_at = [&](int start) { return shared_memory() + start / tile_keys % 2 * 2 * tile_bytes; };
  const auto load = [&](int start) {
    load_tile<size>(tiles_at(start), op.keys + head_offset, start, op.key_count);
    load_tile<size>(tiles_at(start) + tile_bytes, op.values + head_offset, start, op.key_count);
    end_copy_group();
  };
  await_inputs();
  load(0);

  const int first_query = blockIdx.x * block_queries + 16 * query_tiles * warp_id();
  Fragment q[query_tiles][(size + 15) / 16];
#pragma unroll
  for (int t = 0; t < query_tiles; t++)
#pragma unroll
    for (int d = 0; d < (size + 15) / 16; d++) q[t][d] = load_queries<size>(op, first_query + 16 * t, d);

  Attended<size> results[query_tiles];
  for (int start = 0; start < op.key_count; start += tile_keys) {
    await_copies<0>();
    __syncthreads();
    if (start + tile_keys < op.key_count) load(start + tile_keys);
    Sums<tile_keys> scores[query_tiles];
    score<size>(scores, q, tiles_at(start));
#pragma unroll
    for (int t = 0; t < query_tiles; t++) {
      if (start + tile_keys > op.key_count)
        scores[t].each([&](float & value, int, int key) { value = start + key < op.key_count ? value : -INFINITY; });
      results[t].weigh(scores[t]);
    }
    add_values<size>(results, scores, tiles_at(start) + tile_bytes);
  }
#pragma unroll
  for (int t = 0; t < query_tiles; t++) results[t].store(op, first_query + 16 * t);
}

}  // namespace

void ampere::full_attention(Gpu & gpu, const FullAttention & op) {
  gpu.run(op.size == 64 ? attend_fully<64> : attend_fully<72>, {ceil_div(op.queries, block_queries), op.heads, threads, 4 * tile_bytes}, op);
}

}  // namespace luce::gpu
