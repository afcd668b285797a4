// A packed matrix: quantised, in the layout that `unit.h` describes, or else rows of F16 values.
#pragma once

#include "gpu/formats/types.h"

namespace luce::gpu {

struct PackedMatrix {
  char * data = nullptr;
  ggml_type type = GGML_TYPE_Q8_0;
  int units = 0, steps = 0;  // down and across
  int unit_bytes = 0;        // zero in one that a kernel has made, which asks the format

  PackedMatrix() = default;
  LUCE_SHARED PackedMatrix(char * data, ggml_type type, int units, int steps) : data(data), type(type), units(units), steps(steps) {}
  explicit PackedMatrix(const ggml_tensor * t)
      : data(data_of<char>(t)), type(t->type), units(ggml_nrows(t) / unit_rows), steps(t->ne[0] / step_columns),
        unit_bytes(unit_rows * ggml_row_size(type, step_columns)) {}

  LUCE_SHARED int tiles() const { return ceil_div(units, tile_units); }
  LUCE_SHARED int units_in(int tile) const { return tile < units / tile_units ? tile_units : units % tile_units; }
  // The place in memory, counted in units, of the unit that is `row` units down.
  LUCE_SHARED int64_t index(int row, int step) const {
    const int tile = row / tile_units;
    return int64_t(tile) * tile_units * steps + step * units_in(tile) + row % tile_units;
  }
  // What a format is made from.
  template <class Format>
  LUCE_DEVICE char * unit(int row, int step) const {
    if constexpr (Format::quantised) return data + index(row, step) * Format::unit_bytes;
    else return data + ((int64_t(row) * unit_rows + lane_id() / 4) * steps + step) * (Format::unit_bytes / unit_rows);
  }
};

// In kernels that convert a matrix, a warp has one side of one unit. A block's warps lie along a row of units, so that
// they write long runs.
constexpr int side_warps = 8;

inline Grid grid_of_sides(const PackedMatrix & matrix) { return {matrix.units, ceil_div(2 * matrix.steps, side_warps), 32 * side_warps, 0}; }

// Calls use(format, the lane's row, step, side) for the warp's side in such a grid.
template <int max_fragments = 8, class Use>
LUCE_DEVICE void with_warps_side(const PackedMatrix & matrix, Use use) {
  const int side = blockIdx.y * side_warps + warp_id();
  if (side >= 2 * matrix.steps) return;
  const int64_t row = int64_t(blockIdx.x) * unit_rows + lane_id() / 4;
  with_format<max_fragments>(matrix.type, [&](auto tag) {
    using Format = typename decltype(tag)::type;
    use(Format(matrix.unit<Format>(blockIdx.x, side / 2), side % 2), row, side / 2, side % 2);
  });
}

}  // namespace luce::gpu
