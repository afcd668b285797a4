// What kernels read weights through. A format is a lane's share of one side of a unit, and `fragment(i)` gives the
// lane's eight weights of group i % 4 in F16. A weight is the sum of its fragments.
#pragma once

#include "gpu/formats/codes.h"
#include "gpu/formats/scales.h"

namespace luce::gpu {

template <class Codes, class Scales>
struct Quantised {
  static constexpr bool quantised = true;
  static constexpr int unit_bytes = Codes::bytes + Scales::bytes, fragments = 4, codebook_bytes = Codes::codebook_bytes;
  Codes codes;
  Scales block;
  const char * codebook;

  // A kernel that is bound by look-ups passes a copy of the codebook in shared memory.
  LUCE_DEVICE Quantised(const char * unit, int side, const char * codebook = Codes::codebook())
      : codes(unit, side), block(unit + Codes::bytes, side), codebook(codebook) {}

  static LUCE_DEVICE const char * global_codebook() { return Codes::codebook(); }

  // The block's first `threads` threads call this, and then pass a barrier before they read the copy.
  static LUCE_DEVICE void copy_codebook(char * to, int threads) {
#pragma unroll 4
    for (int at = 4 * threadIdx.x; at < codebook_bytes; at += 4 * threads) as<uint32_t>(to + at) = as<uint32_t>(Codes::codebook() + at);
  }

  LUCE_DEVICE Fragment fragment(int group) const {
    Fragment f = codes.integers(group, codebook);
    const Halves scale = twice(block.scales[group / 2], group % 2);
    for (Halves & x : f.at) {
      if constexpr (Scales::has_offsets) x = times_plus(x, scale, twice(block.offsets[group / 2], group % 2));
      else x = times(x, scale);
    }
    return f;
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, char * unit, int side) {
    Codes::pack(row, unit, side);
    Scales::pack(row, Codes::factor, unit + Codes::bytes, side);
  }
};

// row.value(k) in F16. These weights stay row after row, where the BLAS library can read them too, and `unit` is the
// lane's own row of it. With two terms, each step of a row is followed by what the rounding to F16 left of it, as
// fragments 4 to 7. That keeps 22 bits of an F32 weight, down to an error of 2^−25.
template <int terms>
struct Unquantised {
  static constexpr bool quantised = false;
  static constexpr int fragments = 4 * terms, unit_bytes = terms * 2 * unit_rows * step_columns, codebook_bytes = 0;
  const char * first;

  static LUCE_DEVICE const char * global_codebook() { return nullptr; }
  static LUCE_DEVICE int offset(int fragment) { return 2 * (fragment / 4 * step_columns + fragment % 4 * 32); }

  LUCE_DEVICE Unquantised(const char * unit, int side, const char * = nullptr) : first(unit + 2 * column_of(side, 0, 0)) {}

  LUCE_DEVICE Fragment fragment(int index) const {
    const uint4 x = as<uint4>(first + offset(index));
    return {{x.x, x.y, x.z, x.w}};
  }

  template <class Row>
  static LUCE_DEVICE void pack(const Row & row, char * unit, int side) {
    for (int index = 0; index < fragments; index++) {
      const auto term = [&](int i) {
        const float value = row.value(column_of(side, index % 4, i));
        return index < 4 ? value : value - float_of_half(halves(value, 0));
      };
      const auto pair = [&](int j) { return halves(term(2 * j), term(2 * j + 1)); };
      as<uint4>(unit + 2 * column_of(side, 0, 0) + offset(index)) = {pair(0), pair(1), pair(2), pair(3)};
    }
  }
};

constexpr int max_codebook_bytes = 8192;

}  // namespace luce::gpu
