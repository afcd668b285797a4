#pragma once

#include <vector>

#include "gpu/formats.h"
#include "gpu/half-rows.h"

namespace luce::gpu {

constexpr int most_matrices = 4, most_narrow_rows = 64;

// What each multiprocessor needs of `Gpu::partial_sums` and `Gpu::arrivals`.
constexpr int partial_sums_per_block = 2 * tile_rows * most_narrow_rows, arrivals_per_block = 8;

struct Product {
  HalfRows input;
  Floats out, residual;
  int rows;
};

// The matrices' results lie side by side in `out`. `warps` is a hint; zero, or one that doesn't fit, is the default.
namespace ampere {
void narrow_product(Gpu & gpu, const Product & product, const std::vector<PackedMatrix> & matrices, int warps);
}
namespace generic {
void narrow_product(Gpu & gpu, const Product & product, const std::vector<PackedMatrix> & matrices);
}

}  // namespace luce::gpu
