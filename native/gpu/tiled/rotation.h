// Both operands of a rotated product are multiplied by a Hadamard matrix before they are rounded to bytes. That spreads
// an outlier over 64 values, so that one scale serves a whole row. The 64 are those that a lane has of a step, so no lane
// needs another. The matrix has entries of ±1, and the product of two rotated rows is 64 times that of the rows.
#pragma once

#include "gpu/formats/matrix.h"

namespace luce::gpu {

constexpr int rotation_size = 64;

template <class T, int count, class Butterfly>
LUCE_DEVICE void each_butterfly(T (&x)[count], Butterfly butterfly) {
#pragma unroll
  for (int distance = 1; distance < count; distance *= 2)
#pragma unroll
    for (int i = 0; i < count; i++)
      if (!(i & distance)) butterfly(x[i], x[i + distance]);
}

LUCE_DEVICE void rotate(float (&x)[rotation_size]) {
  each_butterfly(x, [](float & a, float & b) {
    const float sum = a + b;
    b = a - b, a = sum;
  });
}

// Q8_0 keeps its own bytes. Rounding them again would triple their error.
template <class Format>
constexpr bool is_rotated = Format::quantised && !std::is_same_v<Format, types::Q8_0::Format>;

inline bool is_rotated_type(ggml_type type) { return ggml_is_quantized(type) && type != GGML_TYPE_Q8_0; }

template <class Use>
LUCE_DEVICE void with_rotated_format(ggml_type type, Use use) {
  with_format(type, [&](auto tag) LUCE_INLINED {
    if constexpr (is_rotated<typename decltype(tag)::type>) use(tag);
  });
}

// Weights that have been rotated and rounded are a packed matrix of this type. A unit holds the lanes' first words side
// by side, then their second ones, and so on.
constexpr ggml_type rounded_type = GGML_TYPE_I8;

// A lane's weights of one unit, rotated in F16. That rounds a tenth as much as the bytes will.
struct RotatedWeights {
  Halves pairs[rotation_size / 2];

  template <class Format>
  LUCE_DEVICE RotatedWeights(Tag<Format>, const char * unit, const char * codebook) {
    const Format sides[2] = {Format(unit, 0, codebook), Format(unit, 1, codebook)};
#pragma unroll
    for (int group = 0; group < 8; group++) as<Fragment>(pairs + 4 * group) = sides[group / 4].fragment(group % 4);
    constexpr Halves plus_and_minus_one = 0xbc003c00;
#pragma unroll
    for (Halves & x : pairs) x = times_plus(twice(x, 1), plus_and_minus_one, twice(x, 0));
    each_butterfly(pairs, [](Halves & a, Halves & b) {
      const Halves sum = plus(a, b);
      b = minus(a, b), a = sum;
    });
  }

  // Weights 4 · index and on, times their row's factor. In F16, 1536 + n has the signed byte n as its low byte.
  LUCE_DEVICE uint32_t four_bytes(int index, Halves factor) const {
    const auto rounded = [&](int i) { return times_plus(pairs[2 * index + i], factor, 0x66006600); };
    return __byte_perm(rounded(0), rounded(1), 0x6420);
  }
};

// For each row of a packed matrix, the F16 factor that takes its largest rotated weight to 127.
// Null for experts that a step fetches.
inline uint16_t * row_factors_of(const ggml_tensor * matrix) {
  if (matrix->type == rounded_type && !matrix->extra) return row_factors_of(matrix->src[0]);
  return data_of<uint16_t>(static_cast<ggml_tensor *>(matrix->extra));
}

// Some consecutive matrices of a stack, or a lone one.
struct RowFactors {
  PackedMatrix stack;
  uint16_t * factors;
  int units_each, first, most;
  const int32_t * count;  // null: there are `most`
};

void find_row_factors(Gpu & gpu, const RowFactors & op);

}  // namespace luce::gpu
