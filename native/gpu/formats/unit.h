// The packed layout of quantised weights, which is the order that tensor cores want. Packing keeps a matrix's size.
//
// A unit is 8 rows of 256 weights: two sides of 128 columns, each four groups of 32. Of each group, a lane has weights
// 8t to 8t + 7 of row g, where g = lane / 4 and t = lane % 4. A unit is stored as planes, in each of which the lanes'
// values lie side by side, so that a warp reads a plane in one access.
//
// A tile is 16 units, one below the other, or fewer at the matrix's end. A step is 256 columns. Memory holds tile after
// tile, each as its steps, and each step as its units.
#pragma once

#include "gpu/gpu.h"

namespace luce::gpu {

constexpr int unit_rows = 8, step_columns = 256, tile_units = 16, tile_rows = tile_units * unit_rows;

// The column, within its step, of a lane's weight i of a group.
LUCE_DEVICE int column_of(int side, int group, int i) { return 128 * side + 32 * group + 8 * (lane_id() % 4) + i; }

// A plane with one T for each side and each run of `lanes` lanes.
template <class T, int lanes = 1>
constexpr int plane_bytes = 64 / lanes * sizeof(T);

template <class T, int lanes = 1>
LUCE_DEVICE T & lane_part(const char * plane, int side) {
  return as<T>(plane + (32 / lanes * side + lane_id() / lanes) * sizeof(T));
}

// In a plane with one T for each row, which both sides share.
template <class T>
LUCE_DEVICE T & row_part(const char * plane) {
  return as<T>(plane + lane_id() / 4 * sizeof(T));
}

// Small integers become F16 without a conversion instruction. In the F16 value 1024 >> n, bit n of the mantissa is
// worth 1. So an integer that is ORed in at bit n gives (1024 >> n) + integer, and a subtraction leaves the integer.
LUCE_DEVICE constexpr Halves carrier(int bit) { return (0x6400 - 0x400 * bit) * 0x10001; }

// Takes away the carrier, and `twice_bias` / 2 with it. Just below the carrier, F16 values are twice as dense.
LUCE_DEVICE Halves without_carrier(int bit, int twice_bias, Halves x) {
  const int places = (twice_bias < 0 ? twice_bias : twice_bias / 2) * (1 << bit);
  return minus(x, (int(carrier(bit) >> 16) + places) * 0x10001);
}

// Bytes 2·pair and 2·pair + 1 as halves, less `bias`.
template <int bias>
LUCE_DEVICE Halves bytes_as_halves(uint32_t bytes, int pair) {
  return without_carrier(0, 2 * bias, __byte_perm(bytes, 0x64646464, pair ? 0x4342 : 0x4140));
}

// Shifts left, or right by a negative count.
LUCE_DEVICE uint32_t shifted(uint32_t x, int left) { return left < 0 ? x >> -left : x << left; }

LUCE_DEVICE float float_of_half(uint16_t bits) { return __half22float2(unpacked(bits)).x; }

}  // namespace luce::gpu
