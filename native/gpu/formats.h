// Quantised weights in the order that tensor cores want them. Packing only moves bits, so the size stays the same.
//
// A unit is 8 rows of 256 weights: two sides, each of four groups of 32. Of each group, a lane has weights 8t to
// 8t + 7 of row g, where g = lane / 4 and t = lane % 4, and its words lie beside its neighbours'. A tile is 16 units,
// or fewer at the matrix's end. Memory holds tile after tile, each as steps of 256 columns, each as its units.
//
// A format is made from a lane's share of one side, and `group` gives eight weights in F16. Small integers become
// halves with no conversion: q in the low bits of 1024 is 1024 + q, and q four bits up in 64 is 64 + q.
#pragma once

#include "gpu/gpu.h"

namespace luce::gpu {

constexpr int unit_rows = 8, step_columns = 256, tile_units = 16, tile_rows = tile_units * unit_rows;

// A lane's `T` in a plane that starts at `offset`.
template <class T>
LUCE_DEVICE T & lane_part(const char * unit, int offset, int side) {
  return as<T>(unit + offset + (32 * side + lane_id()) * sizeof(T));
}

// Bytes 2·pair and 2·pair + 1 as halves, less `bias`.
LUCE_DEVICE Halves bytes_less(uint32_t bytes, int pair, int bias) {
  return minus(__byte_perm(bytes, 0x64646464, pair ? 0x4342 : 0x4140), (0x6400 + bias) * 0x10001);
}

// The column, within its step, of a lane's weight i of a group.
LUCE_DEVICE int column_of(int side, int group, int i) { return 128 * side + 32 * group + 8 * (lane_id() % 4) + i; }

// Codes of 4 + extra bits. Weight i of a group has its low bits in nibble i / 2 + 4·(i % 2) of the group's word.
template <int extra>
struct Codes {
  static constexpr int bytes = 1024 + 256 * extra;
  struct alignas(extra == 2 ? 8 : 4) High {
    uint32_t words[extra ? extra : 1];
  };
  uint4 low;
  High high;

  // Weights 4n to 4n + 3 of the side have their high bits at `place` and 4 above, in both halves of a word.
  static LUCE_DEVICE int word(int n) { return extra == 2 ? n / 4 : 0; }
  static LUCE_DEVICE int place(int n) { return extra == 2 ? 2 * (n % 2) + 8 * (n / 2 % 2) : n % 4 + 8 * (n / 4); }

  LUCE_DEVICE Codes(const char * unit, int side) : low(lane_part<uint4>(unit, 0, side)) {
    if (extra) high = lane_part<High>(unit, 1024, side);
  }

  LUCE_DEVICE Fragment less(int group, int bias) const {
    constexpr uint32_t mask = ((1 << extra) - 1) * 0x100010;
    Fragment f;
#pragma unroll
    for (int j = 0; j < 2; j++) {
      const uint32_t nibbles = word_of(low, group) >> 8 * j;
      uint32_t even = and_or(nibbles, 0x000f000f, 0x64006400), odd = and_or(nibbles, 0x00f000f0, 0x54005400);
      if (extra) {
        const int n = 2 * group + j;
        const uint32_t bits = place(n) < 4 ? high.words[word(n)] << (4 - place(n)) : high.words[word(n)] >> (place(n) - 4);
        even = and_or(bits, mask, even), odd = and_or(bits, mask << 4, odd);
      }
      f.at[2 * j] = minus(even, (0x6400 + bias) * 0x10001);
      f.at[2 * j + 1] = minus(odd, (0x5400 + 16 * bias) * 0x10001);
    }
    return f;
  }

  template <class CodeAt>
  static LUCE_DEVICE void pack(char * unit, int side, CodeAt code_at) {
    uint32_t words[4] = {};
    High high{};
#pragma unroll
    for (int group = 0; group < 4; group++)
#pragma unroll
      for (int i = 0; i < 8; i++) {
        const uint32_t code = code_at(column_of(side, group, i));
        const int n = 2 * group + i / 4;
        words[group] |= (code & 15) << (4 * (i / 2) + 16 * (i % 2));
        high.words[word(n)] |= code >> 4 << (place(n) + 4 * (i / 2 % 2) + 16 * (i % 2));
      }
    lane_part<uint4>(unit, 0, side) = {words[0], words[1], words[2], words[3]};
    if (extra) lane_part<High>(unit, 1024, side) = high;
  }
};

LUCE_DEVICE void copy_bytes(char * to, const uint8_t * from, int count) {
  for (int i = 0; i < count; i++) to[i] = from[i];
}

// Q4_K and Q5_K. After the codes come the rows' headers, as ggml has them: two halves and twelve bytes of scales.
template <int extra>
struct ScaleAndMinimum {
  static constexpr int unit_bytes = Codes<extra>::bytes + 16 * unit_rows;
  Codes<extra> codes;
  Halves scales[2], offsets[2];

  LUCE_DEVICE ScaleAndMinimum(const char * unit, int side) : codes(unit, side) {
    const uint4 h = as<uint4>(unit + Codes<extra>::bytes + 16 * (lane_id() / 4));
    const uint32_t scale_bytes = side ? (h.w & 0x0f0f0f0f) | (h.y >> 2 & 0x30303030) : h.y & 0x3f3f3f3f;
    const uint32_t minimum_bytes = side ? (h.w >> 4 & 0x0f0f0f0f) | (h.z >> 2 & 0x30303030) : h.z & 0x3f3f3f3f;
#pragma unroll
    for (int pair = 0; pair < 2; pair++) {
      scales[pair] = times(bytes_less(scale_bytes, pair, 0), twice(h.x, 0));
      offsets[pair] = times(bytes_less(minimum_bytes, pair, 0), twice(h.x ^ 0x80000000, 1));
    }
  }

  LUCE_DEVICE Fragment group(int index) const {
    Fragment f = codes.less(index, 0);
    for (Halves & x : f.at) x = times_plus(x, twice(scales[index / 2], index % 2), twice(offsets[index / 2], index % 2));
    return f;
  }

  static LUCE_DEVICE void pack(const uint8_t * block, char * unit, int side) {
    Codes<extra>::pack(unit, side, [&](int k) {
      const int low = block[16 + 32 * extra + k / 64 * 32 + k % 32] >> 4 * (k / 32 % 2) & 15;
      return extra ? low | (block[16 + k % 32] >> k / 32 & 1) << 4 : low;
    });
    if (side == 0 && lane_id() % 4 == 0) copy_bytes(unit + Codes<extra>::bytes + 16 * (lane_id() / 4), block, 16);
  }
};

// After the codes: four scale bytes for each side and pair of lanes, then each row's half.
struct Q6K {
  static constexpr int scales_at = Codes<2>::bytes, steps_at = scales_at + 128, unit_bytes = steps_at + 2 * unit_rows;
  Codes<2> codes;
  Halves scales[2];

  LUCE_DEVICE Q6K(const char * unit, int side) : codes(unit, side) {
    const uint32_t bytes = as<uint32_t>(unit + scales_at + 64 * side + 4 * (lane_id() / 2));
    const Halves step = twice(as<uint16_t>(unit + steps_at + 2 * (lane_id() / 4)), 0);
    for (int pair = 0; pair < 2; pair++) scales[pair] = times(bytes_less(bytes, pair, 128), step);
  }

  LUCE_DEVICE Fragment group(int index) const {
    Fragment f = codes.less(index, 32);
    for (Halves & x : f.at) x = times(x, twice(scales[index / 2], index % 2));
    return f;
  }

  static LUCE_DEVICE void pack(const uint8_t * block, char * unit, int side) {
    Codes<2>::pack(unit, side, [&](int k) {
      const int group = k / 32 % 4;
      const int low = block[64 * side + 32 * (group % 2) + k % 32] >> 4 * (group / 2) & 15;
      return low | (block[128 + 32 * side + k % 32] >> 2 * group & 3) << 4;
    });
    for (int group = 0; group < 4 && lane_id() % 2 == 0; group++)
      unit[scales_at + 64 * side + 4 * (lane_id() / 2) + group] = block[192 + column_of(side, group, 0) / 16] ^ 128;
    if (side == 0 && lane_id() % 4 == 0) copy_bytes(unit + steps_at + 2 * (lane_id() / 4), block + 208, 2);
  }
};

// Nibbles in their natural order index a table of 16 levels. Then come the rows' 8-byte headers, as ggml has them.
struct IQ4XS {
  static constexpr int unit_bytes = 1024 + 8 * unit_rows;
  uint4 codes;
  Halves scales[2];

  LUCE_DEVICE IQ4XS(const char * unit, int side) : codes(lane_part<uint4>(unit, 0, side)) {
    const uint2 h = as<uint2>(unit + 1024 + 8 * (lane_id() / 4));
    uint32_t low = __byte_perm(h.y, 0, side ? 0x4342 : 0x4140), high = h.x >> (16 + 8 * side) & 255;
    high = (high | high << 12) & 0x000f000f;
    const uint32_t bytes = ((low | low << 4) & 0x0f0f0f0f) | ((high << 4 | high << 10) & 0x30303030);
    for (int pair = 0; pair < 2; pair++) scales[pair] = times(bytes_less(bytes, pair, 32), twice(h.x, 0));
  }

  static LUCE_DEVICE constexpr uint32_t biased(int a, int b, int c, int d) {
    return uint32_t(a + 128) | uint32_t(b + 128) << 8 | uint32_t(c + 128) << 16 | uint32_t(d + 128) << 24;
  }

  LUCE_DEVICE Fragment group(int index) const {
    const uint32_t word = word_of(codes, index), within = word & 0x77777777, which = and_or(word >> 1, 0x44444444, 0x32103210);
    Fragment f;
#pragma unroll
    for (int j = 0; j < 2; j++) {
      const uint32_t lower = __byte_perm(biased(-127, -104, -83, -65), biased(-49, -35, -22, -10), within >> 16 * j);
      const uint32_t upper = __byte_perm(biased(1, 13, 25, 38), biased(53, 69, 89, 113), within >> 16 * j);
      const uint32_t levels = __byte_perm(lower, upper, which >> 16 * j);
      for (int pair = 0; pair < 2; pair++)
        f.at[2 * j + pair] = times(bytes_less(levels, pair, 128), twice(scales[index / 2], index % 2));
    }
    return f;
  }

  static LUCE_DEVICE void pack(const uint8_t * block, char * unit, int side) {
    for (int group = 0; group < 4; group++) {
      uint32_t word = 0;
      for (int i = 0; i < 8; i++) {
        const int k = column_of(side, group, i);
        word |= uint32_t(block[8 + k / 32 * 16 + k % 16] >> 4 * (k / 16 % 2) & 15) << 4 * i;
      }
      (&lane_part<uint4>(unit, 0, side).x)[group] = word;
    }
    if (side == 0 && lane_id() % 4 == 0) copy_bytes(unit + 1024 + 8 * (lane_id() / 4), block, 8);
  }
};

// Two planes of bytes biased by 128, each with two groups; then four halves for each side and row.
struct Q80 {
  static constexpr int unit_bytes = 2048 + 16 * unit_rows;
  uint4 codes[2];
  uint2 scales;

  LUCE_DEVICE Q80(const char * unit, int side)
      : codes{lane_part<uint4>(unit, 0, side), lane_part<uint4>(unit, 1024, side)},
        scales(as<uint2>(unit + 2048 + 64 * side + 8 * (lane_id() / 4))) {}

  LUCE_DEVICE Fragment group(int index) const {
    Fragment f;
#pragma unroll
    for (int j = 0; j < 4; j++)
      f.at[j] = times(bytes_less(word_of(codes[index / 2], 2 * (index % 2) + j / 2), j % 2, 128),
                      twice(index / 2 ? scales.y : scales.x, index % 2));
    return f;
  }

  static LUCE_DEVICE void pack(const uint8_t * blocks, char * unit, int side) {
    for (int group = 0; group < 4; group++) {
      const uint8_t * block = blocks + (4 * side + group) * q8_block_bytes;
      char * to = reinterpret_cast<char *>(&lane_part<uint4>(unit, 1024 * (group / 2), side)) + 8 * (group % 2);
      for (int i = 0; i < 8; i++) to[i] = block[2 + 8 * (lane_id() % 4) + i] ^ 128;
      if (lane_id() % 4 == 0) copy_bytes(unit + 2048 + 64 * side + 8 * (lane_id() / 4) + 2 * group, block, 2);
    }
  }
};

template <class Format>
struct Tag {
  using type = Format;
};

template <class Use>
LUCE_DEVICE void with_format(ggml_type type, Use use) {
  switch (type) {
    case GGML_TYPE_Q4_K: return use(Tag<ScaleAndMinimum<0>>());
    case GGML_TYPE_Q5_K: return use(Tag<ScaleAndMinimum<1>>());
    case GGML_TYPE_Q6_K: return use(Tag<Q6K>());
    case GGML_TYPE_IQ4_XS: return use(Tag<IQ4XS>());
    default: return use(Tag<Q80>());
  }
}

struct PackedMatrix {
  char * data = nullptr;
  ggml_type type = GGML_TYPE_Q8_0;
  int units = 0, steps = 0;  // down and across

  PackedMatrix() = default;
  LUCE_SHARED PackedMatrix(char * data, ggml_type type, int units, int steps) : data(data), type(type), units(units), steps(steps) {}
  explicit PackedMatrix(const ggml_tensor * t)
      : data(data_of<char>(t)), type(t->type), units(ggml_nrows(t) / unit_rows), steps(t->ne[0] / step_columns) {}

  int unit_bytes() const { return unit_rows * ggml_row_size(type, step_columns); }
  LUCE_SHARED int tiles() const { return ceil_div(units, tile_units); }
  LUCE_SHARED int units_in(int tile) const { return tile < units / tile_units ? tile_units : units % tile_units; }
  // Of the unit in `row` of the matrix's units.
  LUCE_SHARED int64_t index(int row, int step) const {
    const int tile = row / tile_units;
    return int64_t(tile) * tile_units * steps + step * units_in(tile) + row % tile_units;
  }
};

// For kernels in which a warp has one side of one unit. A block's warps lie along a row of units, to write long runs.
constexpr int side_warps = 8;

inline Grid grid_of_sides(const PackedMatrix & matrix) { return {matrix.units, ceil_div(2 * matrix.steps, side_warps), 32 * side_warps, 0}; }

// use(format's tag, unit, the lane's row, step, side)
template <class Use>
LUCE_DEVICE void with_own_side(const PackedMatrix & matrix, Use use) {
  const int side = blockIdx.y * side_warps + warp_id();
  if (side >= 2 * matrix.steps) return;
  with_format(matrix.type, [&](auto tag) {
    char * unit = matrix.data + matrix.index(blockIdx.x, side / 2) * decltype(tag)::type::unit_bytes;
    use(tag, unit, int64_t(blockIdx.x) * unit_rows + lane_id() / 4, side / 2, side % 2);
  });
}

}  // namespace luce::gpu
