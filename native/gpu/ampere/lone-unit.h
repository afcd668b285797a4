// A warp's product of one unit with a single row. The unit's two sides are the upper and the lower rows of a matrix
// instruction, and meet their inputs in its columns 0 and 1.
#pragma once

#include "gpu/formats/matrix.h"

namespace luce::gpu {

struct UnitSums {
  float at[2][4] = {};

  // `inputs` is the row's F16 values for the unit's step.
  template <class Format>
  LUCE_DEVICE void add(const char * unit, const char * codebook, const char * inputs) {
    const Format sides[2] = {Format(unit, 0, codebook), Format(unit, 1, codebook)};
    inputs += step_columns * (lane_id() / 4 % 2) + 16 * (lane_id() % 4);
#pragma unroll 4
    for (int i = 0; i < Format::fragments; i++) {
      const uint4 x = as<uint4>(inputs + 64 * (i % 4));
      const Fragment upper = sides[0].fragment(i), lower = sides[1].fragment(i);
      multiply_add(at[0], {{upper.at[0], lower.at[0], upper.at[1], lower.at[1]}}, x.x, x.y);
      multiply_add(at[1], {{upper.at[2], lower.at[2], upper.at[3], lower.at[3]}}, x.z, x.w);
    }
  }

  // Of weight row lane / 4. Only the first of that row's four lanes has it.
  LUCE_DEVICE float total() const { return at[0][0] + at[1][0] + (at[0][3] + at[1][3]); }
};

}  // namespace luce::gpu
