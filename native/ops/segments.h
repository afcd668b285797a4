// The segment table of a packed step, as `encodeSegments` in @luce/ggml writes and checks it.
#pragma once

#include <cstdint>

#if defined(__CUDACC__) || defined(__HIPCC__)
#define LUCE_SHARED __host__ __device__ inline
#else
#define LUCE_SHARED inline
#endif

namespace luce {

constexpr int no_slot = -1;
constexpr int piece_rows = 64;

// Consecutive rows of one sequence. No segment reads a slot that another one writes.
//
// A decode row may be followed by drafts. For attention each is a segment of one row. A recurrence does them all with
// the decode row: it stores the state after that row, and leaves the drafts' inputs in a journal. Those that were
// accepted are replayed from there before the sequence's next row.
struct Segment {
  int32_t row, length;
  int32_t position;    // the KV index of its first row
  int32_t first_page;  // where its page table starts
  int32_t read_slot;   // no_slot: state starts as zeros
  int32_t write_slot;
  int32_t first_piece, pieces;  // a segment of one row has no pieces, and first_piece numbers its first span
  int32_t replay_row, replays;  // rows of the journal
  int32_t draft_row, drafts;    // the same; a segment that is itself a draft has its place among the rows here

  LUCE_SHARED bool is_draft() const { return drafts < 0; }
  // Of a decode row and its drafts, how many rows come before this one, and how many after it.
  LUCE_SHARED int rows_before() const { return is_draft() ? -drafts : 0; }
  LUCE_SHARED int rows_after() const { return is_draft() ? draft_row : drafts; }
};

// A piece is attention's query tile and the chunk of the chunked delta rule: at most piece_rows rows of a segment.
// Pieces end wherever state is stored: at snapshots, and at the segment's end.
struct Piece {
  int32_t row, length, segment, write_slot;
};

struct Table {
  const int32_t * words;

  LUCE_SHARED int segments() const { return words[0]; }
  LUCE_SHARED int pieces() const { return words[1]; }
  LUCE_SHARED int rows() const { return words[2]; }
  // A GPU cuts the context of each one-row segment into spans of this many keys, as flash-decoding splits it.
  LUCE_SHARED int span_keys() const { return words[4]; }
  LUCE_SHARED Segment segment(int index) const { return reinterpret_cast<const Segment *>(words + 8)[index]; }
  LUCE_SHARED Piece piece(int index) const {
    return reinterpret_cast<const Piece *>(words + 8 + 12 * segments())[index];
  }
  LUCE_SHARED const int32_t * row_segments() const { return words + 8 + 12 * segments() + 4 * pieces(); }
  // RoPE positions are axis-major, [rows, 3]: time, height and width. They have no bearing on cells or the causal mask.
  LUCE_SHARED int rope_position(int row, int axis) const { return row_segments()[(1 + axis) * rows() + row]; }

  struct Pages {
    const int32_t * numbers;
    int shift;  // log2 of the tokens in a page

    // A cell is one token's place in the KV pools. `position` is its KV index.
    LUCE_SHARED int64_t cell(int position) const {
      return (int64_t(numbers[position >> shift]) << shift) + (position & ((1 << shift) - 1));
    }
  };
  LUCE_SHARED Pages pages(const Segment & of) const { return {row_segments() + 4 * rows() + of.first_page, words[3]}; }
};

}  // namespace luce
