#include "gpu/ampere/shares.h"

namespace luce::gpu {
namespace {

// About how many instructions a warp spends on dequantising its part of a step.
int instructions_of(const Share & share) {
  switch (share.matrix.type) {
    case GGML_TYPE_Q4_0: case GGML_TYPE_Q4_1: case GGML_TYPE_Q5_0: case GGML_TYPE_Q5_1: case GGML_TYPE_Q8_0: return 280;
    case GGML_TYPE_Q3_K: case GGML_TYPE_Q6_K: return 420;
    case GGML_TYPE_IQ4_NL: case GGML_TYPE_IQ4_XS: case GGML_TYPE_MXFP4: return 600;
    default: return share.codebook_bytes ? 490 : 350;
  }
}

// The time of a step, in the bytes that memory delivers meanwhile. On an H100, reading quantised weights and
// dequantising them matter about equally. Unquantised ones wait for the memory, the longer the more rows there are.
int step_cost(const Share & share, int input_bytes) {
  if (share.quantised) return tile_units * (share.matrix.unit_bytes + 3 * instructions_of(share)) / 2 + input_bytes;
  return std::min(share.matrix.units + 4, tile_units) * share.matrix.unit_bytes + share.matrix.unit_bytes / 1024 * input_bytes;
}

}  // namespace

Shares share_blocks(const std::vector<PackedMatrix> & matrices, int blocks, int input_bytes) {
  const int count = matrices.size();
  Shares shares;
  int64_t costs[max_matrices], times[max_matrices];
  for (int i = 0; i < count; i++) {
    shares.of[i] = Share(matrices[i]);
    costs[i] = step_cost(shares.of[i], input_bytes), times[i] = costs[i] * shares.of[i].steps();
  }
  for (shares.blocks = count; shares.blocks < blocks; shares.blocks++) {
    const int slowest = std::max_element(times, times + count) - times;
    Share & share = shares.of[slowest];
    if (share.blocks == share.steps()) break;
    times[slowest] = costs[slowest] * ceil_div(share.steps(), ++share.blocks);
  }
  for (int i = 1; i < max_matrices; i++) {
    const Share & before = shares.of[i - 1];
    shares.of[i].first_block = i < count ? before.first_block + before.blocks : shares.blocks;
    shares.of[i].first_column = before.first_column + unit_rows * before.matrix.units;
  }
  return shares;
}

}  // namespace luce::gpu
