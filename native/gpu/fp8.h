#pragma once

#include "gpu/narrow.h"

namespace luce::gpu {

// Rounds both operands of a wide product to E4M3 in the workspace, and points `gemm` at them. The workspace has a
// byte for each of their values, and a float for each of their rows.
void round_to_fp8(Gpu & gpu, const Product & product, const std::vector<PackedMatrix> & matrices, char * workspace, Gemm & gemm);

}  // namespace luce::gpu
