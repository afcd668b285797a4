// How a unit stores the small integers of quantised weights. Each class here is a lane's share of one side.
//
// `bytes` is the size of its planes. `integers(group)` gives eight integers as exact F16 values, times `factor`.
// `pack(row, planes, side)` takes them from a row of one of the types in `types.h`.
#pragma once

#include "gpu/formats/unit.h"

#define GGML_COMMON_DECL_CPP
#define GGML_COMMON_IMPL_CUDA
#include "ggml-common.h"

namespace luce::gpu {

struct WithoutCodebook {
  static constexpr int codebook_bytes = 0;
  static constexpr float factor = 1;
  static LUCE_DEVICE const char * codebook() { return nullptr; }
};

// row.code(k) − bias, for codes of 2 or 3 bits. Pairs of weights lie in the two halves of a word, 2 bits apart.
template <int bits, int bias>
struct TwoBitCodes : WithoutCodebook {
  static constexpr int high_at = plane_bytes<uint2>, bytes = 256 * bits;
  uint2 low;
  uint32_t high = 0;

  // Where the third bit of a group's first weight is.
  static LUCE_DEVICE int high_place(int group) { return group % 2 + 8 * (group / 2); }

  LUCE_DEVICE TwoBitCodes(const char * planes, int side) : low(lane_part<uint2>(planes, side)) {
    if (bits == 3) high = lane_part<uint32_t>(planes + high_at, side);
  }

  template <int bit>
  static LUCE_DEVICE Halves pair_at(uint32_t low, uint32_t high) {
    const Halves x = and_or(low, 0x30003 << bit, carrier(bit));
    return without_carrier(bit, 2 * bias, bits == 3 ? and_or(high, 0x40004 << bit, x) : x);
  }

  LUCE_DEVICE Fragment integers(int group, const char *) const {
    const uint32_t l = (group / 2 ? low.y : low.x) >> 8 * (group % 2), h = shifted(high, 2 - high_place(group));
    return {{pair_at<0>(l, h), pair_at<2>(l, h), pair_at<4>(l, h), pair_at<6>(l, h)}};
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, char * planes, int side) {
    uint32_t low[2] = {}, high = 0;
#pragma unroll
    for (int group = 0; group < 4; group++)
#pragma unroll
      for (int i = 0; i < 8; i++) {
        const uint32_t code = row.code(column_of(side, group, i)), place = 2 * (i / 2) + 16 * (i % 2);
        low[group / 2] |= (code & 3) << (place + 8 * (group % 2));
        high |= code >> 2 << (place + high_place(group));
      }
    lane_part<uint2>(planes, side) = {low[0], low[1]};
    if (bits == 3) lane_part<uint32_t>(planes + high_at, side) = high;
  }
};

// row.code(k) − bias, for codes of 4 or 6 bits. Weight i has its low bits in nibble i / 2 + 4·(i % 2) of its group's word.
template <int bits, int bias>
struct NibbleCodes : WithoutCodebook {
  static constexpr int high_at = plane_bytes<uint4>, bytes = 256 * bits;
  uint4 low;
  uint2 high{};

  // Weights 4n to 4n + 3 of the side have their high bits at `place` and 4 above, in both halves of word n / 4.
  static LUCE_DEVICE int place(int n) { return 2 * (n % 2) + 8 * (n / 2 % 2); }

  LUCE_DEVICE NibbleCodes(const char * planes, int side) : low(lane_part<uint4>(planes, side)) {
    if (bits == 6) high = lane_part<uint2>(planes + high_at, side);
  }

  LUCE_DEVICE Fragment integers(int group, const char *) const {
    Fragment f;
#pragma unroll
    for (int j = 0; j < 2; j++) {
      const uint32_t nibbles = word_of(low, group) >> 8 * j;
      uint32_t even = and_or(nibbles, 0x000f000f, carrier(0)), odd = and_or(nibbles, 0x00f000f0, carrier(4));
      if (bits == 6) {
        const uint32_t above = shifted(group / 2 ? high.y : high.x, 4 - place(2 * group + j));
        even = and_or(above, 0x00300030, even), odd = and_or(above, 0x03000300, odd);
      }
      f.at[2 * j] = without_carrier(0, 2 * bias, even);
      f.at[2 * j + 1] = without_carrier(4, 2 * bias, odd);
    }
    return f;
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, char * planes, int side) {
    uint32_t low[4] = {}, high[2] = {};
#pragma unroll
    for (int group = 0; group < 4; group++)
#pragma unroll
      for (int i = 0; i < 8; i++) {
        const uint32_t code = row.code(column_of(side, group, i));
        low[group] |= (code & 15) << (4 * (i / 2) + 16 * (i % 2));
        high[group / 2] |= code >> 4 << (place(2 * group + i / 4) + 4 * (i / 2 % 2) + 16 * (i % 2));
      }
    lane_part<uint4>(planes, side) = {low[0], low[1], low[2], low[3]};
    if (bits == 6) lane_part<uint2>(planes + high_at, side) = {high[0], high[1]};
  }
};

// row.code(k) − bias, for codes of 5 bits. The two halves of word w hold pairs 3w to 3w + 2 of the side's sixteen, at
// bits 0, 5 and 11, and bit w of the last pair at bit 10.
template <int bias>
struct FiveBitCodes : WithoutCodebook {
  static constexpr int last_at = plane_bytes<uint4>, bytes = last_at + plane_bytes<uint32_t>;
  uint4 first_words;
  uint32_t last_word;

  LUCE_DEVICE FiveBitCodes(const char * planes, int side)
      : first_words(lane_part<uint4>(planes, side)), last_word(lane_part<uint32_t>(planes + last_at, side)) {}

  LUCE_DEVICE uint32_t word(int w) const { return w < 4 ? word_of(first_words, w) : last_word; }
  // One shift serves twice: it puts the last pair's bit at w, and the word's third pair just above.
  LUCE_DEVICE uint32_t top(int w) const { return word(w) >> (10 - w); }

  LUCE_DEVICE Halves pair(int p) const {
    if (p < 15) {
      const int w = p / 3, bit = p % 3 == 2 ? w + 1 : 5 * (p % 3);
      return without_carrier(bit, 2 * bias, and_or(p % 3 == 2 ? top(w) : word(w), 0x1f001f << bit, carrier(bit)));
    }
    Halves x = carrier(0);
#pragma unroll
    for (int w = 0; w < 5; w++) x = and_or(top(w), 0x10001 << w, x);
    return without_carrier(0, 2 * bias, x);
  }

  LUCE_DEVICE Fragment integers(int group, const char *) const {
    return {{pair(4 * group), pair(4 * group + 1), pair(4 * group + 2), pair(4 * group + 3)}};
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, char * planes, int side) {
    const auto pair = [&](int p) -> uint32_t {
      const int k = column_of(side, p / 4, 2 * (p % 4));
      return row.code(k) | row.code(k + 1) << 16;
    };
    const uint32_t last = pair(15);
    const auto word = [&](int w) { return pair(3 * w) | pair(3 * w + 1) << 5 | (last >> w & 0x10001) << 10 | pair(3 * w + 2) << 11; };
    lane_part<uint4>(planes, side) = {word(0), word(1), word(2), word(3)};
    lane_part<uint32_t>(planes + last_at, side) = word(4);
  }
};

// The low `bits` bits of row.code(k) for `32 / bits` columns, the first in the lowest bits.
template <int bits, class Row>
LUCE_DEVICE uint32_t word_of_codes(const Row & row, int first) {
  uint32_t word = 0;
#pragma unroll
  for (int i = 0; i < 32 / bits; i++) word |= uint32_t(row.code(first + i)) << bits * i;
  return word;
}

// row.code(k) − 128, for codes of 8 bits. Each of two planes has two groups.
struct ByteCodes : WithoutCodebook {
  static constexpr int bytes = 2 * plane_bytes<uint4>;
  uint4 codes[2];

  LUCE_DEVICE ByteCodes(const char * planes, int side)
      : codes{lane_part<uint4>(planes, side), lane_part<uint4>(planes + plane_bytes<uint4>, side)} {}

  LUCE_DEVICE Fragment integers(int group, const char *) const {
    Fragment f;
#pragma unroll
    for (int j = 0; j < 4; j++) f.at[j] = bytes_as_halves<128>(word_of(codes[group / 2], 2 * (group % 2) + j / 2), j % 2);
    return f;
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, char * planes, int side) {
    for (int plane = 0; plane < 2; plane++) {
      const auto word = [&](int i) { return word_of_codes<8>(row, column_of(side, 2 * plane + i / 2, 4 * (i % 2))); };
      lane_part<uint4>(planes + plane * plane_bytes<uint4>, side) = {word(0), word(1), word(2), word(3)};
    }
  }
};

// For each of the low four nibbles, that byte of the eight in `low` and `high`, or zero for a nibble of 8 or more. The
// bytes must be below 128, because for such a nibble the instruction spreads a byte's top bit.
LUCE_DEVICE uint32_t look_up_four(uint32_t low, uint32_t high, uint32_t nibbles) {
#ifdef LUCE_PTX
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(low) : "r"(low), "r"(high), "r"(nibbles));
  return low;
#else
  return __byte_perm(low, high, nibbles & 0x7777) & __byte_perm(0xff, 0, nibbles >> 3 & 0x1111);
#endif
}

// levels[row.code(k)], for codes of 4 bits. The first eight levels are at most zero, and the others at least zero, so
// a level is the difference of two look-ups among eight magnitudes.
template <int... levels>
struct LevelCodes : WithoutCodebook {
  static constexpr int bytes = plane_bytes<uint4>;
  uint4 codes;

  // The magnitudes of levels 4n to 4n + 3.
  template <int n>
  static LUCE_DEVICE constexpr uint32_t four_levels() {
    constexpr int all[] = {(n < 2 ? -levels : levels)...};
    static_assert(unsigned(all[4 * n] | all[4 * n + 1] | all[4 * n + 2] | all[4 * n + 3]) < 128);
    constexpr uint32_t word = all[4 * n] | all[4 * n + 1] << 8 | all[4 * n + 2] << 16 | uint32_t(all[4 * n + 3]) << 24;
    return word;
  }

  LUCE_DEVICE LevelCodes(const char * planes, int side) : codes(lane_part<uint4>(planes, side)) {}

  LUCE_DEVICE Fragment integers(int group, const char *) const {
    const uint32_t word = word_of(codes, group), flipped = word ^ 0x88888888;
    Fragment f;
#pragma unroll
    for (int j = 0; j < 2; j++) {
      const uint32_t negative = look_up_four(four_levels<0>(), four_levels<1>(), word >> 16 * j);
      const uint32_t positive = look_up_four(four_levels<2>(), four_levels<3>(), flipped >> 16 * j);
      for (int pair = 0; pair < 2; pair++) f.at[2 * j + pair] = bytes_as_halves<128>(0x80808080 + positive - negative, pair);
    }
    return f;
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, char * planes, int side) {
    const auto word = [&](int group) { return word_of_codes<4>(row, column_of(side, group, 0)); };
    lane_part<uint4>(planes, side) = {word(0), word(1), word(2), word(3)};
  }
};

// The IQ2 and IQ3 families. row.index(k) picks the magnitudes of `entry_bytes` weights from one of ggml's codebooks, and
// row.signs(k) has the signs of eight. Where only seven are stored, the eighth makes the number of negative ones even.
//
// A lane's indices are one string of bits. What does not fit their words goes to a plane of bytes, or to the place of the
// eighth signs. The signs are the last plane: bit `group` of nibble 2·(i % 4) + i / 4 is that of weight i.
template <int entry_bytes, int index_bits, int sign_bits>
struct CodebookCodes {
  static constexpr int words = 8 / entry_bytes, overflow_bits = 4 * words * (index_bits - 8);
  struct alignas(4 * words) Indices {
    uint32_t at[words];
  };
  static constexpr int overflow_at = plane_bytes<Indices>, signs_at = overflow_at + (overflow_bits == 8 ? plane_bytes<uint8_t> : 0);
  static constexpr int bytes = signs_at + plane_bytes<uint32_t>, codebook_bytes = entry_bytes << index_bits;
  // A magnitude's byte under its sign's byte is the subnormal F16 value ±magnitude · 2^−24. No F16 factor undoes all of that.
  static constexpr Halves two_to_the_15 = 0x78007800;
  static constexpr float factor = 0x1p-9f;
  Indices indices;
  uint32_t signs, overflow;

  static LUCE_DEVICE const char * codebook() {
    const void * table;
    if constexpr (entry_bytes == 4) table = index_bits == 8 ? +iq3xxs_grid : +iq3s_grid;
    else table = index_bits == 8 ? +iq2xxs_grid : index_bits == 9 ? +iq2xs_grid : +iq2s_grid;
    return static_cast<const char *>(table);
  }

  LUCE_DEVICE CodebookCodes(const char * planes, int side)
      : indices(lane_part<Indices>(planes, side)), signs(lane_part<uint32_t>(planes + signs_at, side)),
        overflow(overflow_bits == 8 ? lane_part<uint8_t>(planes + overflow_at, side) : signs >> 28) {
    if (sign_bits == 8) return;
    uint32_t parity = signs << 4;
    parity ^= parity << 16, parity ^= parity << 8, parity ^= parity << 4;
    signs = (signs & 0x0fffffff) | (parity & 0xf0000000);
  }

  // The offset in the codebook of the lane's entry n.
  LUCE_DEVICE uint32_t offset(int n) const {
    const int word = n * index_bits / 32, bit = n * index_bits % 32, left = entry_bytes == 8 ? 3 : 2;
    const uint64_t next = word + 1 < words ? indices.at[words - 1] : overflow;
    const uint32_t bits = bit + index_bits <= 32 ? shifted(indices.at[word], left - bit) : (next << 32 | indices.at[word]) >> (bit - left);
    return bits & (codebook_bytes - entry_bytes);
  }

  LUCE_DEVICE Fragment integers(int group, const char * codebook) const {
    const uint2 magnitudes = entry_bytes == 8 ? as<uint2>(codebook + offset(group))
                                              : uint2{as<uint32_t>(codebook + offset(words * group)),
                                                      as<uint32_t>(codebook + offset(words * group + words - 1))};
    Fragment f;
#pragma unroll
    for (int j = 0; j < 2; j++) {
      const uint32_t sign_bytes = signs << (7 - 4 * j - group) & 0x80808080;
      for (int pair = 0; pair < 2; pair++)
        f.at[2 * j + pair] = times(__byte_perm(j ? magnitudes.y : magnitudes.x, sign_bytes, pair ? 0x7362 : 0x5140), two_to_the_15);
    }
    return f;
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, char * planes, int side) {
    uint32_t string[words + 1] = {}, signs = 0;
#pragma unroll
    for (int n = 0; n < 4 * words; n++) {
      const uint64_t placed = uint64_t(row.index(column_of(side, n / words, n % words * entry_bytes))) << n * index_bits % 32;
      string[n * index_bits / 32] |= placed, string[n * index_bits / 32 + 1] |= placed >> 32;
    }
#pragma unroll
    for (int group = 0; group < 4; group++) {
      const uint32_t eight = row.signs(column_of(side, group, 0));
#pragma unroll
      for (int i = 0; i < sign_bits; i++) signs |= (eight >> i & 1) << (8 * (i % 4) + 4 * (i / 4) + group);
    }
    for (int i = 0; i < words; i++) lane_part<Indices>(planes, side).at[i] = string[i];
    if (overflow_bits == 8) lane_part<uint8_t>(planes + overflow_at, side) = string[words];
    lane_part<uint32_t>(planes + signs_at, side) = signs | (overflow_bits == 4 ? string[words] << 28 : 0);
  }
};

}  // namespace luce::gpu
