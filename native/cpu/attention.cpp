// A task is the queries of one piece, or one decode row, that share a KV head. It widens a tile of keys and values
// once for all of them, and keeps a running softmax.
//
// Tiles start at multiples of their size, and keys that a query can't see add zeros. So its bits depend on the other
// queries only through the way of scoring, of which an exact node has one.
#include <cmath>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/vector.h"

namespace luce::cpu {
namespace {

constexpr int tile = 32;
// Transposing the keys pays only when this many queries share them.
constexpr int least_queries_to_transpose = 16;

void widen(const KvPools & pools, const char * cell, float * out) {
  if (pools.type == GGML_TYPE_F32) std::memcpy(out, cell, pools.head_bytes);
  else if (pools.type == GGML_TYPE_F16) widen_halves(reinterpret_cast<const uint16_t *>(cell), out, pools.head_size);
  else ggml_get_type_traits(pools.type)->to_float(cell, out, pools.head_size);
}

// scores[query][key]
void score(const float * q, int queries, const float * keys, int size, bool exact, float * turned, float * scores) {
  if (!exact && queries < least_queries_to_transpose) {
    for (int i = 0; i < queries * tile; i++) scores[i] = dot(q + i / tile * size, keys + i % tile * size, size);
    return;
  }
  for (int d = 0; d < size; d++)
    for (int key = 0; key < tile; key++) turned[d * tile + key] = keys[key * size + d];
  std::fill_n(scores, queries * tile, 0.f);
  multiply_add(queries, q, size, turned, tile, scores);
}

// Prompts and decode rows must run the same instructions, so this is not inlined.
[[gnu::noinline]] void attend(const PagedAttention & op, const Segment & segment, int first_row, int rows, int kv_head) {
  const int size = op.pools.head_size, queries = rows * op.group;
  const int first_position = segment.position + first_row - segment.row;
  const int ahead = op.bidirectional ? segment.rows_after() : 0, end = first_position + rows + ahead;
  const Table::Pages pages = op.table.pages(segment);
  const auto head_of = [&](const Floats & x, int query) {
    return x.at(first_row + query / op.group, kv_head * op.group + query % op.group);
  };
  std::vector<float> q(queries * size), sums(queries * size), peaks(queries, -INFINITY), totals(queries);
  std::vector<float> keys(tile * size), turned(tile * size), values(tile * size), scores(queries * tile);
  const float scale = 1 / std::sqrt(float(size));
  for (int query = 0; query < queries; query++)
    for (int d = 0; d < size; d++) q[query * size + d] = head_of(op.q, query)[d] * scale;

  for (int start = op.first_key(first_position); start < end; start += tile) {
    for (int key = 0; key < std::min(tile, end - start); key++) {
      const int64_t offset = op.pools.offset(pages.cell(start + key), kv_head);
      widen(op.pools, op.pools.keys + offset, &keys[key * size]);
      widen(op.pools, op.pools.values + offset, &values[key * size]);
    }
    score(q.data(), queries, keys.data(), size, op.exact, turned.data(), scores.data());
    for (int query = 0; query < queries; query++) {
      float * weights = &scores[query * tile];
      const int visible = std::clamp(first_position + query / op.group + ahead + 1 - start, 0, tile);
      const float peak = largest(weights, visible, peaks[query]), fade = fast_exp(peaks[query] - peak);
      float total = 0;
#pragma omp simd reduction(+ : total)
      for (int key = 0; key < tile; key++) total += weights[key] = key < visible ? fast_exp(weights[key] - peak) : 0;
      totals[query] = totals[query] * fade + total;
      peaks[query] = peak;
      if (fade != 1)
        for (int d = 0; d < size; d++) sums[query * size + d] *= fade;
    }
    multiply_add(queries, scores.data(), tile, values.data(), size, sums.data());
  }
  for (int query = 0; query < queries; query++)
    for (int d = 0; d < size; d++) head_of(op.out, query)[d] = sums[query * size + d] / totals[query];
}

}  // namespace

void paged_attention(ggml_tensor * node, int thread, int threads, void *) {
  const PagedAttention op(node);
  int task = 0;
  const auto share = [&](const Segment & segment, int row, int rows) {
    for (int head = 0; head < op.pools.kv_heads; head++)
      if (task++ % threads == thread) attend(op, segment, row, rows, head);
  };
  for (int s = 0; s < op.table.segments(); s++) {
    const Segment segment = op.table.segment(s);
    if (segment.length == 1) share(segment, segment.row, 1);
    for (int p = segment.first_piece; p < segment.first_piece + segment.pieces; p++)
      share(segment, op.table.piece(p).row, op.table.piece(p).length);
  }
}

}  // namespace luce::cpu
