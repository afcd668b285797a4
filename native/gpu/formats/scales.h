// How a unit stores the block scales of quantised weights, in planes after the codes. Each class here is a lane's share
// of one side: weight = integer · scale + offset, where `scales[p]` and `offsets[p]` are those of groups 2p and 2p + 1.
//
// `pack(row, factor, planes, side)` takes them from a row of one of the types in `types.h`, and divides them by the
// codes' factor. Lanes that share a value all write it.
#pragma once

#include <type_traits>

#include "gpu/formats/unit.h"

namespace luce::gpu {

struct WithoutOffsets {
  static constexpr bool has_offsets = false;
  Halves scales[2];
};

struct WithOffsets {
  static constexpr bool has_offsets = true;
  Halves scales[2], offsets[2];

  // Integers in a carrier, times one half of `factors`. The carrier is a power of two, so its product is exact.
  static LUCE_DEVICE Halves carried_times(int bit, Halves x, Halves factors, int which) {
    return times_plus(x, twice(factors, which), twice(times(factors, carrier(bit) | 0x80008000), which));
  }
  // ggml's d and dmin, with the second negated, since it subtracts its minima.
  template <class Row>
  static LUCE_DEVICE Halves factors_of(const Row & row) { return row.data.dm ^ 0x80000000; }
};

// The OR of `of_group(group's first column) << place(group)` over a side.
template <class Value, class Place>
LUCE_DEVICE uint32_t join_groups(int side, Value of_group, Place place) {
  uint32_t word = 0;
#pragma unroll
  for (int group = 0; group < 4; group++) word |= uint32_t(of_group(column_of(side, group, 0))) << place(group);
  return word;
}

template <class Row>
LUCE_DEVICE uint32_t scale_bytes_of(const Row & row, int side) {
  return join_groups(side, [&](int k) { return row.scale(k); }, [](int group) { return 8 * group; });
}

// row.scale(k) is the bits of an F16 scale for 32 weights.
struct HalfScales : WithoutOffsets {
  static constexpr int bytes = plane_bytes<uint2, 4>;

  LUCE_DEVICE HalfScales(const char * planes, int side) {
    const uint2 all = lane_part<uint2, 4>(planes, side);
    scales[0] = all.x, scales[1] = all.y;
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, float, char * planes, int side) {
    lane_part<uint16_t>(planes, side) = row.scale(column_of(side, lane_id() % 4, 0));
  }
};

// row.scale(k) is an F16 scale for 32 weights, and their F16 offset in the upper half.
struct HalfScalesAndOffsets : WithOffsets {
  static constexpr int bytes = plane_bytes<uint4, 4>;

  LUCE_DEVICE HalfScalesAndOffsets(const char * planes, int side) {
    const uint4 all = lane_part<uint4, 4>(planes, side);
    scales[0] = all.x, scales[1] = all.y, offsets[0] = all.z, offsets[1] = all.w;
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, float, char * planes, int side) {
    const auto pair = [&](int p, int which) { return __byte_perm(row.scale(128 * side + 64 * p), row.scale(128 * side + 64 * p + 32), which); };
    lane_part<uint4, 4>(planes, side) = {pair(0, 0x5410), pair(1, 0x5410), pair(0, 0x7632), pair(1, 0x7632)};
  }
};

// 2^(row.scale(k) − 128) for 32 weights.
struct PowerScales : WithoutOffsets {
  static constexpr int bytes = plane_bytes<uint32_t, 4>;

  LUCE_DEVICE PowerScales(const char * planes, int side) {
    const uint32_t exponents = lane_part<uint32_t, 4>(planes, side);
    const auto power = [&](int group) { return 0.5f * __uint_as_float(shifted(exponents, 23 - 8 * group) & 0x7f800000); };
    scales[0] = halves(power(0), power(1)), scales[1] = halves(power(2), power(3));
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, float, char * planes, int side) {
    lane_part<uint32_t, 4>(planes, side) = scale_bytes_of(row, side);
  }
};

// row.super_scale() · (row.scale(k) − twice_bias / 2), with an integer of 4, 6 or 8 bits for every `span` weights.
template <int bits, int span, int twice_bias>
struct IntegerScales : WithoutOffsets {
  using Low = std::conditional_t<bits == 8, uint32_t, uint16_t>;
  static constexpr int lanes = span / 8, high_at = plane_bytes<Low, lanes>;
  static constexpr int d_at = high_at + (bits == 6 ? plane_bytes<uint8_t, lanes> : 0), bytes = d_at + 2 * unit_rows;

  LUCE_DEVICE IntegerScales(const char * planes, int side) {
    const uint32_t low = lane_part<Low, lanes>(planes, side);
    if constexpr (bits == 8) {
      for (int pair = 0; pair < 2; pair++) scales[pair] = bytes_as_halves<twice_bias / 2>(low, pair);
    } else {
      const uint32_t nibbles = __byte_perm(low, 0, 0x4140);
      uint32_t first = and_or(nibbles, 0x000f000f, carrier(0)), second = and_or(nibbles, 0x00f000f0, carrier(4));
      if (bits == 6) {
        const uint32_t high = lane_part<uint8_t, lanes>(planes + high_at, side) * 0x10010;
        first = and_or(high, 0x00300030, first), second = and_or(high << 2, 0x03000300, second);
      }
      scales[0] = without_carrier(0, twice_bias, first), scales[1] = without_carrier(4, twice_bias, second);
    }
    for (Halves & scale : scales) scale = times(scale, twice(row_part<uint16_t>(planes + d_at), 0));
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, float factor, char * planes, int side) {
    const auto place = [](int group) { return 8 * (group % 2) + 4 * (group / 2); };
    lane_part<Low, lanes>(planes, side) = bits == 8 ? scale_bytes_of(row, side) : join_groups(side, [&](int k) { return row.scale(k) & 15; }, place);
    if (bits == 6)
      lane_part<uint8_t, lanes>(planes + high_at, side) =
          join_groups(side, [&](int k) { return row.scale(k) >> 4; }, [&](int group) { return place(group) / 2; });
    row_part<uint16_t>(planes + d_at) = halves(row.super_scale() / factor, 0);
  }
};

// row.super_scale() · (row.scale(k) + ½), with 4 bits for 32 weights. They lie where `CodebookCodes` stores no eighth signs: the
// top nibble of lane t's signs has the scale of group t.
struct ScalesAmongSigns : WithoutOffsets {
  static constexpr int bytes = 2 * unit_rows, signs_at = -plane_bytes<uint32_t>;

  LUCE_DEVICE ScalesAmongSigns(const char * planes, int side) {
    const uint4 signs = lane_part<uint4, 4>(planes + signs_at, side);
#pragma unroll
    for (int pair = 0; pair < 2; pair++) {
      const uint32_t top_bytes = __byte_perm(word_of(signs, 2 * pair), word_of(signs, 2 * pair + 1), 0x7733);
      scales[pair] = times(without_carrier(4, -1, and_or(top_bytes, 0x00f000f0, carrier(4))), twice(row_part<uint16_t>(planes), 0));
    }
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, float factor, char * planes, int side) {
    lane_part<uint32_t>(planes + signs_at, side) |= uint32_t(row.scale(column_of(side, lane_id() % 4, 0))) << 28;
    row_part<uint16_t>(planes) = halves(row.super_scale() / factor, 0);
  }
};

// row.scale(k) has a scale for 16 weights in its low nibble and their minimum in its high one, in units of d and dmin.
struct NibbleScalesAndMinima : WithOffsets {
  static constexpr int d_at = plane_bytes<uint32_t, 2>, bytes = d_at + 4 * unit_rows;

  LUCE_DEVICE NibbleScalesAndMinima(const char * planes, int side) {
    const uint32_t both = lane_part<uint32_t, 2>(planes, side);
    const Halves factors = row_part<Halves>(planes + d_at);
#pragma unroll
    for (int pair = 0; pair < 2; pair++) {
      const uint32_t two = __byte_perm(both, 0, pair ? 0x4342 : 0x4140);
      scales[pair] = carried_times(0, and_or(two, 0x000f000f, carrier(0)), factors, 0);
      offsets[pair] = carried_times(4, and_or(two, 0x00f000f0, carrier(4)), factors, 1);
    }
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, float, char * planes, int side) {
    lane_part<uint32_t, 2>(planes, side) = scale_bytes_of(row, side);
    row_part<Halves>(planes + d_at) = factors_of(row);
  }
};

// d · row.scale(k) and dmin · row.minimum(k), with 6 bits each for 32 weights. A row has a word for each side, two bytes
// for each side, and then the factors. Half h of the word has the scales of groups h and 2 + h, and the low 4 bits of
// the minimum of group h. Byte h has the minimum of group 2 + h under the other 2 bits.
struct SixBitScalesAndMinima : WithOffsets {
  static constexpr int bytes = 16 * unit_rows;

  LUCE_DEVICE SixBitScalesAndMinima(const char * planes, int side) {
    const uint4 all = row_part<uint4>(planes);
    const uint32_t word = side ? all.y : all.x, two = __byte_perm(all.z, 0, 0x4140 + 0x202 * side);
    scales[0] = carried_times(0, and_or(word, 0x003f003f, carrier(0)), all.w, 0);
    scales[1] = carried_times(2, and_or(word >> 4, 0x00fc00fc, carrier(2)), all.w, 0);
    offsets[0] = carried_times(2, and_or(two, 0x00c000c0, and_or(word >> 10, 0x003c003c, carrier(2))), all.w, 1);
    offsets[1] = carried_times(0, and_or(two, 0x003f003f, carrier(0)), all.w, 1);
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, float, char * planes, int side) {
    uint32_t word = 0, two = 0;
#pragma unroll
    for (int h = 0; h < 2; h++) {
      const int k = column_of(side, h, 0);
      word |= uint32_t(row.scale(k) | row.scale(k + 64) << 6 | (row.minimum(k) & 15) << 12) << 16 * h;
      two |= (row.minimum(k + 64) | row.minimum(k) >> 4 << 6) << 8 * h;
    }
    char * all = &row_part<char[16]>(planes)[0];
    as<uint32_t>(all + 4 * side) = word, as<uint16_t>(all + 8 + 2 * side) = two, as<Halves>(all + 12) = factors_of(row);
  }
};

}  // namespace luce::gpu
