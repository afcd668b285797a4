// What both families of attention kernels share. The query heads of one KV head go together. A piece of a prompt walks
// its context, or a part of it. The context of a decode row is cut into spans, which are attended to in parallel and then combined.
// Its drafts have the same spans, and a block takes a span for as many of these rows as it has queries for.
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

// A row may see no key of a span, or of a tile. Its running peak starts from this, since −∞ less −∞ is NaN.
constexpr float lowest_peak = -1e30f;
constexpr int span_tile = 32;

// How the keys that a decode row and its drafts see are cut. Each row has room for `room` results, and uses `count`.
struct Spans {
  int first_key, end_key, keys, count, room;
};

LUCE_DEVICE Spans spans_of(const PagedAttention & op, const Segment & segment) {
  const int end = segment.position + segment.rows_after() + 1, room = ceil_div(end, op.table.span_keys());
  if (!op.window) return {0, end, op.table.span_keys(), room, room};
  const int first = op.first_key(segment.position - segment.rows_before()) / span_tile * span_tile;
  const int keys = span_tile * ceil_div(end - first, span_tile * room);
  return {first, end, keys, ceil_div(end - first, keys), room};
}

// The last of the task's keys that a query sees.
LUCE_DEVICE int last_key(const PagedAttention & op, const Task & task, int query) {
  return op.bidirectional ? task.end_key - 1 : min(task.position + query / op.group, task.end_key - 1);
}

// `size` weighted sums, then the peak and the total.
template <int size>
LUCE_DEVICE float * span_result(const PagedAttention & op, int span, int head) {
  return op.scratch + (int64_t(span) * op.group * op.pools.kv_heads + head) * (size + 4);
}

// Where a span's task leaves the result of its first row, and how far apart those of the next rows lie.
struct SpanResults {
  int first, stride;
};

// The `index`-th task for KV head blockIdx.x: one span, for as many rows as a block has queries. Gives false past the last.
template <int block_queries>
LUCE_DEVICE bool span_task(const PagedAttention & op, int index, Task & task, SpanResults & results) {
  const int block_rows = block_queries / op.group;
  int owner = -1, span = -1;
  for (int first = 0, before = 0; first < op.table.segments() && before <= index; first += 32) {
    int tasks = 0;
    if (first + lane_id() < op.table.segments()) {
      const Segment segment = op.table.segment(first + lane_id());
      if (segment.length == 1 && segment.rows_before() % block_rows == 0) tasks = spans_of(op, segment).count;
    }
    const int end = before + warp_scan(tasks);
    if (index >= end - tasks && index < end) owner = first + lane_id(), span = index - (end - tasks);
    before = from_lane(end, 31);
  }
  owner = warp_reduce(owner, Largest()), span = warp_reduce(span, Largest());
  if (owner < 0) return false;
  const Segment segment = op.table.segment(owner);
  const Spans spans = spans_of(op, segment);
  const int first_key = spans.first_key + span * spans.keys, rows = min(block_rows, 1 + segment.rows_after());
  task = {op.table.pages(segment), int(blockIdx.x), segment.row, segment.position, 0, rows * op.group, first_key,
          min(first_key + spans.keys, spans.end_key)};
  results = {segment.first_piece + span, spans.room};
  return true;
}

template <int size>
LUCE_DEVICE float * result_of_query(const PagedAttention & op, const Task & task, SpanResults results, int query) {
  return span_result<size>(op, results.first + query / op.group * results.stride, task.kv_head * op.group + query % op.group);
}

// Each writes the prompts' results, and those of the spans.
namespace ampere {
void attend(Gpu & gpu, const PagedAttention & op, Live live);
// For an exact node. It writes all results.
void attend_exactly(Gpu & gpu, const PagedAttention & op, Live live);
}
namespace generic {
void attend(Gpu & gpu, const PagedAttention & op, Live live);
}

}  // namespace luce::gpu
