// Products of 16×16 blocks whose operands are rows of 16 halves in shared memory: RDNA3's matrix instruction, and a
// fallback of dot products for every other card.
#pragma once

#include "gpu/warp.h"

namespace luce::gpu {

LUCE_DEVICE float dot_add(Halves a, Halves b, float sum) {
#ifdef __HIP_DEVICE_COMPILE__
  using Pair = _Float16 __attribute__((ext_vector_type(2)));
  return __builtin_amdgcn_fdot2(as<Pair>(&a), as<Pair>(&b), sum, false);
#else
  const float2 x = __half22float2(unpacked(a)), y = __half22float2(unpacked(b));
  return sum + x.x * y.x + x.y * y.y;
#endif
}

LUCE_DEVICE float dot_add(const uint4 & a, const uint4 & b, float sum) {
  return dot_add(a.w, b.w, dot_add(a.z, b.z, dot_add(a.y, b.y, dot_add(a.x, b.x, sum))));
}

// Rows of F16 values, padded so that neighbours start in different banks.
template <int columns>
struct PaddedRows {
  static constexpr int row_bytes = 2 * columns + 16;
  char * bytes;

  LUCE_DEVICE char * at(int row, int column) const { return bytes + row * row_bytes + 2 * column; }
  LUCE_DEVICE char * after(int rows) const { return at(rows, 0); }
};

struct Sixteen {
  uint4 first, last;
};

// Of the 16 rows from `first_row`, the lane's.
template <int columns>
LUCE_DEVICE Sixteen own_row(PaddedRows<columns> rows, int first_row, int column) {
  return as<Sixteen>(rows.at(first_row + lane_id() % 16, column));
}

// A lane's share of a block of results: column lane % 16, and for value i, row 2i + lane / 16.
struct Square {
  float at[8] = {};

  LUCE_DEVICE static int column() { return lane_id() % 16; }
  LUCE_DEVICE static int row(int i) { return 2 * i + lane_id() / 16; }
};

// sums[n](r, c) += left(first_row + r) · right[n](c), over 16 columns of `left` from `column`.
template <int count, int columns>
LUCE_DEVICE void multiply_add(Square (&sums)[count], PaddedRows<columns> left, int first_row, int column, const Sixteen (&right)[count]) {
#ifdef __GFX11__
  using Operand = _Float16 __attribute__((ext_vector_type(16)));
  using Result = float __attribute__((ext_vector_type(8)));
  const Operand a = __builtin_bit_cast(Operand, own_row(left, first_row, column));
#pragma unroll
  for (int n = 0; n < count; n++)
    sums[n] = __builtin_bit_cast(Square, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, __builtin_bit_cast(Operand, right[n]),
                                                                                    __builtin_bit_cast(Result, sums[n])));
#else
#pragma unroll
  for (int i = 0; i < 8; i++) {
    const Sixteen a = as<Sixteen>(left.at(first_row + Square::row(i), column));
#pragma unroll
    for (int n = 0; n < count; n++) sums[n].at[i] = dot_add(a.last, right[n].last, dot_add(a.first, right[n].first, sums[n].at[i]));
  }
#endif
}

}  // namespace luce::gpu
