// Products of 16×16 blocks whose operands are rows of 16 halves: the matrix instructions of RDNA3 and RDNA4, and a
// fallback of dot products for every other card.
#pragma once

#include "gpu/generic/instructions.h"

namespace luce::gpu {

LUCE_DEVICE float dot_add(const uint4 & a, const uint4 & b, float sum) {
  return dot_add(a.w, b.w, dot_add(a.z, b.z, dot_add(a.y, b.y, dot_add(a.x, b.x, sum))));
}

// Rows of F16 values in shared memory, padded so that neighbours start in different banks.
template <int columns>
struct PaddedRows {
  static constexpr int row_bytes = 2 * columns + 16;
  char * bytes;

  LUCE_DEVICE char * at(int row, int column) const { return bytes + row * row_bytes + 2 * column; }
  LUCE_DEVICE char * after(int rows) const { return at(rows, 0); }
};

// The lane's share of a 16×16 operand. It has row lane % 16: all of it, or on RDNA4 eight values, in `first`. RDNA4's
// manual numbers those eight differently, which changes no sum, because both operands have them in the same order.
template <class Rows>
LUCE_DEVICE Sixteen own_row(const Rows & rows, int first_row, int column) {
  const char * row = rows.at(first_row + lane_id() % 16, column);
  if (matrix_instruction() == MatrixInstruction::rdna4) return {as<uint4>(row + 16 * (lane_id() / 16)), {}};
  return as<Sixteen>(row);
}

// A lane's share of a block of results: eight rows of one column.
struct Square : EightSums {
  LUCE_DEVICE static int column() { return lane_id() % 16; }
  LUCE_DEVICE static int row(int i) { return matrix_instruction() == MatrixInstruction::rdna4 ? 8 * (lane_id() / 16) + i : 2 * i + lane_id() / 16; }
};

// sums[n](r, c) += left(first_row + r) · right[n](c), over 16 columns of `left` from `column`.
template <int count, int columns>
LUCE_DEVICE void multiply_add(Square * sums, PaddedRows<columns> left, int first_row, int column, const Sixteen (&right)[count]) {
  if (matrix_instruction() == MatrixInstruction::none) {
    constexpr int rows_at_once = count > 2 ? 4 : 8;
#pragma unroll
    for (int first = 0; first < 8; first += rows_at_once) {
#pragma unroll
      for (int i = first; i < first + rows_at_once; i++) {
        const Sixteen a = as<Sixteen>(left.at(first_row + Square::row(i), column));
#pragma unroll
        for (int n = 0; n < count; n++) sums[n].at[i] = dot_add(a.last, right[n].last, dot_add(a.first, right[n].first, sums[n].at[i]));
      }
#pragma unroll
      for (int i = 0; i < rows_at_once * count; i++) settle(sums[i / rows_at_once].at[first + i % rows_at_once]);
    }
    return;
  }
  const Sixteen a = own_row(left, first_row, column);
#pragma unroll
  for (int n = 0; n < count; n++)
    sums[n] = {matrix_instruction() == MatrixInstruction::rdna3 ? multiply_on_rdna3(a, right[n], sums[n])
                                                                : multiply_on_rdna4(a.first, right[n].first, sums[n])};
}

}  // namespace luce::gpu
