// What both families of attention kernels share. The query heads of one KV head go together. A piece of a prompt walks
// its whole context. The context of a decode row is cut into spans, which are attended to in parallel and then combined.
#pragma once

#include "gpu/gpu.h"
#include "gpu/tile.h"

namespace luce::gpu {

// One block's work. Query i is head i % group of row `row + i / group`.
struct Task {
  Table::Pages pages;
  int kv_head, row, position;
  int first_query, queries;
  int first_key, end_key;
};

// Values 8 · chunk and on of a cell in Q8_0, or zeros.
LUCE_DEVICE uint4 widen_q8_chunk(const char * cell, int chunk, bool present) {
  const uint16_t * block = &as<uint16_t>(cell + chunk / 4 * q8_block_bytes);
  const Halves step = present ? twice(block[0], 0) : 0;
  // A byte biased by 128, under the high byte of 1024, is the half 1152 + its value.
  const auto pair = [&](int i) {
    return times(minus(__byte_perm(block[1 + chunk % 4 * 4 + i] ^ 0x8080, 0x64, 0x4140), 0x64806480), step);
  };
  return {pair(0), pair(1), pair(2), pair(3)};
}

template <int block_queries>
LUCE_SHARED int blocks_per_piece(int group) { return ceil_div(piece_rows * group, block_queries); }

// Gives false if the block has no work. Later pieces have longer contexts, so they start first.
template <int block_queries>
LUCE_DEVICE bool piece_task(const PagedAttention & op, Task & task) {
  const int item = gridDim.x - 1 - blockIdx.x, kv_heads = op.pools.kv_heads, parts = blocks_per_piece<block_queries>(op.group);
  if (item / kv_heads / parts >= op.table.pieces()) return false;
  const Piece piece = op.table.piece(item / kv_heads / parts);
  const Segment segment = op.table.segment(piece.segment);
  const int position = segment.position + piece.row - segment.row;
  const int first_query = item / kv_heads % parts * block_queries;
  const int queries = min(piece.length * op.group, first_query + block_queries);
  if (first_query >= queries) return false;
  task = {op.table.pages(segment), item % kv_heads, piece.row, position, first_query, queries, 0, position + (queries - 1) / op.group + 1};
  return true;
}

LUCE_DEVICE int spans_of(const PagedAttention & op, const Segment & segment) {
  return segment.length == 1 ? segment.position / op.table.span_keys() + 1 : 0;
}

// `size` weighted sums, then the peak and the total.
template <int size>
LUCE_DEVICE float * span_result(const PagedAttention & op, int span, int head) {
  return op.scratch + (int64_t(span) * op.group * op.pools.kv_heads + head) * (size + 4);
}

// The same for span blockIdx.y and KV head blockIdx.x.
LUCE_DEVICE bool span_task(const PagedAttention & op, Task & task) {
  const int span = blockIdx.y;
  int owner = -1;
  for (int index = lane_id(); index < op.table.segments(); index += 32) {
    const Segment segment = op.table.segment(index);
    if (span >= segment.first_piece && span < segment.first_piece + spans_of(op, segment)) owner = index;
  }
  owner = warp_reduce(owner, Largest());
  if (owner < 0) return false;
  const Segment segment = op.table.segment(owner);
  const int first_key = (span - segment.first_piece) * op.table.span_keys();
  task = {op.table.pages(segment), int(blockIdx.x), segment.row, segment.position, 0, op.group, first_key,
          min(first_key + op.table.span_keys(), segment.position + 1)};
  return true;
}

// Each writes the prompts' results, and those of the spans.
namespace ampere {
void attend(Gpu & gpu, const PagedAttention & op, Live live);
}
namespace generic {
void attend(Gpu & gpu, const PagedAttention & op, Live live);
}

}  // namespace luce::gpu
