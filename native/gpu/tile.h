// F16 matrices in shared memory, as operands of tensor-core products.
#pragma once

#include "gpu/warp.h"

namespace luce::gpu {

// Row-major. The 16-byte chunks of a row are permuted by the row's number, so that eight rows use all banks.
template <int columns>
struct Tile {
  static constexpr int row_bytes = 2 * columns, chunks = columns / 8;
  char * bytes;

  LUCE_DEVICE char * chunk(int row, int index) const { return bytes + row * row_bytes + 16 * (index ^ (row & 7)); }
  LUCE_DEVICE char * element(int row, int column) const { return chunk(row, column / 8) + 2 * (column % 8); }

  // The 16×16 block at (16 · down, 16 · across), as the left operand.
  LUCE_DEVICE Fragment left(int down, int across) const {
    return load_matrices<false>(block(down, across, lane_id() % 16, lane_id() / 16));
  }
  // The same block as two right operands, 8 columns each.
  LUCE_DEVICE Fragment right(int down, int across) const {
    return load_matrices<true>(block(down, across, lane_id() % 16, lane_id() / 16));
  }
  // Its transpose as two right operands.
  LUCE_DEVICE Fragment right_transposed(int down, int across) const {
    return load_matrices<false>(block(down, across, lane_id() % 8 + lane_id() / 16 * 8, lane_id() / 8 % 2));
  }

 private:
  // Written so that all but four addresses are constant offsets from another.
  LUCE_DEVICE char * block(int down, int across, int row, int half) const {
    return chunk(row, 2 * (across % 4) + half) + down * 16 * row_bytes + across / 4 * 128;
  }
};

// A warp's 16 rows of a product, in blocks of 8 columns.
template <int columns>
struct Sums {
  float at[columns / 8][4] = {};

  // Adds a · b to columns 16 · across and on.
  LUCE_DEVICE void add(int across, const Fragment & a, const Fragment & b) {
    multiply_add(at[2 * across], a, b.at[0], b.at[1]);
    multiply_add(at[2 * across + 1], a, b.at[2], b.at[3]);
  }
  LUCE_DEVICE Fragment as_left(int across) const {
    const float(&a)[4] = at[2 * across], (&b)[4] = at[2 * across + 1];
    return {{halves(a[0], a[1]), halves(a[2], a[3]), halves(b[0], b[1]), halves(b[2], b[3])}};
  }
  // Calls visit(value, lower, column) for each of the lane's values. Its row is lane / 4 + 8 · lower.
  template <class Visit>
  LUCE_DEVICE void each(Visit visit) {
#pragma unroll
    for (int block = 0; block < columns / 8; block++)
#pragma unroll
      for (int i = 0; i < 4; i++) visit(at[block][i], i / 2, 8 * block + 2 * (lane_id() % 4) + i % 2);
  }
};

LUCE_DEVICE uint4 eight_halves(float4 a, float4 b) {
  return {halves(a.x, a.y), halves(a.z, a.w), halves(b.x, b.y), halves(b.z, b.w)};
}

}  // namespace luce::gpu
