// The input of a tiled product.
#pragma once

#include "gpu/formats/unit.h"

namespace luce::gpu {

// `rotated`: bytes with one scale for a row, after the rotation of `rotation.h`. `blocks`: bytes with a scale for every
// 32. `halves`: F16 values with one scale for a row.
enum class InputForm { rotated, blocks, halves };

// A panel has this much of each row.
constexpr int panel_bytes = 128;

LUCE_SHARED constexpr int panels_per_step(InputForm form) { return (form == InputForm::halves ? 2 : 1) * step_columns / panel_bytes; }

struct alignas(16) RowHeader {
  float scale;
  int out_row;
  // A byte for each step that is set apart: its number plus one, or zero. Only an input with room for some has these.
  uint32_t outlier_steps;
  float outlier_scale;
};

constexpr int most_outlier_steps = sizeof(RowHeader::outlier_steps), outlier_step_bytes = 2 * step_columns;

// Panel after panel, so that a tile's rows are one run of memory. Word 4j + t of a row's step is the j-th word of the
// values that lanes t have, which is the order of the weights' fragments. A panel's chunks of 16 bytes are swizzled as in
// a `Tile` that starts at the first row of the batch, or of the expert's job. Then come the headers, and for each
// panel the scales of its four blocks. Last come the steps that are set apart, in F16 and not rotated, as the values of one
// lane after those of another. `tiledRowBytes` in @luce/ggml gives the size.
struct TiledInput {
  char * data;
  int outlier_steps;  // how many a row has room for
  int panels, capacity;

  TiledInput() = default;
  explicit TiledInput(const ggml_tensor * t)
      : data(data_of<char>(t)), outlier_steps(call_of(t).params[5]),
        panels((t->ne[0] - sizeof(RowHeader) - outlier_steps * outlier_step_bytes) / (panel_bytes + sizeof(float4))), capacity(t->ne[1]) {}

  LUCE_DEVICE char * bytes(int panel, int row) const { return data + (int64_t(panel) * capacity + row) * panel_bytes; }
  LUCE_DEVICE RowHeader * header(int row) const { return reinterpret_cast<RowHeader *>(bytes(panels, 0)) + row; }
  LUCE_DEVICE float4 * block_scales(int panel, int row) const { return reinterpret_cast<float4 *>(header((panel + 1) * capacity + row)); }
  // The lane's 64 values, eight at a time.
  LUCE_DEVICE uint4 * outliers(int row, int slot) const {
    return reinterpret_cast<uint4 *>(block_scales(panels, 0)) + (int64_t(row) * outlier_steps + slot) * (outlier_step_bytes / 16) + 8 * (lane_id() % 4);
  }
};

}  // namespace luce::gpu
