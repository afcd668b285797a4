// How the blocks of a narrow product are shared out among its matrices. A matrix's steps are numbered tile after tile.
#pragma once

#include "gpu/narrow.h"

namespace luce::gpu {

// The blocks that one matrix gets, and where its results start.
struct Share {
  PackedMatrix matrix;
  int first_block = 0, blocks = 1, first_column = 0, codebook_bytes = 0;
  bool quantised = false;

  Share() = default;
  explicit Share(const PackedMatrix & matrix)
      : matrix(matrix), codebook_bytes(codebook_bytes_of(matrix.type)), quantised(ggml_is_quantized(matrix.type)) {}

  LUCE_SHARED int steps() const { return matrix.tiles() * matrix.steps; }
  LUCE_SHARED int bytes_in_ring() const { return quantised ? tile_units * matrix.unit_bytes : 0; }  // for each step
  LUCE_DEVICE int first_step_of(int block) const { return steps() * block / blocks; }
  LUCE_DEVICE int block_of(int step) const { return ((step + 1) * blocks - 1) / steps(); }
  // Where a step starts in a quantised matrix, in bytes.
  LUCE_DEVICE int64_t offset_of(int step) const {
    return matrix.index(step / matrix.steps * tile_units, step % matrix.steps) * matrix.unit_bytes;
  }
};

struct Shares {
  Share of[max_matrices];
  int blocks = 0;

  LUCE_DEVICE Share of_this_block() const {
    Share share = of[0];
#pragma unroll
    for (int i = 1; i < max_matrices; i++)
      if (int(blockIdx.x) >= of[i].first_block) share = of[i];
    return share;
  }
};

// Uses up to `blocks`, so that the slowest ends as early as it can. `input_bytes` is what a step reads of the input.
Shares share_blocks(const std::vector<PackedMatrix> & matrices, int blocks, int input_bytes);

}  // namespace luce::gpu
