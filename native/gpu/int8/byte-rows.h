// The input of a product on integer tensor cores.
#pragma once

#include "gpu/formats/unit.h"

namespace luce::gpu {

// `rotated`: one scale for a row, after the rotation of `rotation.h`. `blocks`: a scale for every 32 values.
enum class Int8Form { rotated, blocks };

constexpr int side_columns = step_columns / 2;

struct alignas(16) RowHeader {
  float scale;
  int out_row;
};

// Side after side, so that a tile's rows are one run of memory. In a row's side, word 4j + t holds the j-th four of
// the values that lanes t have, which is the order of the weights' fragments. Its chunks of 16 bytes are swizzled as in
// a `Tile` that starts at the first row of the batch, or of the expert's job. Then come the headers, and for each
// side the scales of its four blocks. `byteRowSize` in @luce/ggml gives the size.
struct ByteRows {
  char * data;
  int sides, capacity;

  ByteRows() = default;
  explicit ByteRows(const ggml_tensor * t)
      : data(data_of<char>(t)), sides((t->ne[0] - sizeof(RowHeader)) / (side_columns + sizeof(float4))), capacity(t->ne[1]) {}

  LUCE_DEVICE char * bytes(int side, int row) const { return data + (int64_t(side) * capacity + row) * side_columns; }
  LUCE_DEVICE RowHeader * header(int row) const { return reinterpret_cast<RowHeader *>(bytes(sides, 0)) + row; }
  LUCE_DEVICE float4 * block_scales(int side, int row) const { return reinterpret_cast<float4 *>(header((side + 1) * capacity + row)); }
};

}  // namespace luce::gpu
