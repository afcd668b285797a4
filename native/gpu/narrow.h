// Products of few rows, which read each weight once, straight from its packed form.
#pragma once

#include <vector>

#include "gpu/formats/matrix.h"
#include "gpu/half-rows.h"

namespace luce::gpu {

constexpr int max_matrices = 4, max_narrow_rows = 64;

// What each multiprocessor needs of `Gpu::partial_sums`, `Gpu::arrivals` and `Gpu::passed_sums`.
constexpr int partial_sums_per_block = 2 * tile_rows * max_narrow_rows, arrivals_per_block = 16, passed_sums_per_block = tile_rows;

// On a card with much shared memory, 16 KiB are left so that the small kernels that follow can start beside a product.
inline int narrow_shared_bytes(const Gpu & gpu) { return gpu.shared_bytes - (gpu.shared_bytes > 128 << 10 ? 16 << 10 : 0); }

struct Product {
  HalfRows input;
  Floats out, residual;
  int rows;
};

// The matrices' results lie side by side in `out`. `warps` asks for a variant of the kernel; if there is none with
// that many, the default one runs. `next` has the matrices of the narrow product that follows, if one does.
namespace ampere {
void narrow_product(Gpu & gpu, const Product & product, const std::vector<PackedMatrix> & matrices, int warps,
                    const std::vector<PackedMatrix> & next);
void lone_row_product(Gpu & gpu, const ggml_tensor * node, const std::vector<PackedMatrix> & matrices, const std::vector<PackedMatrix> & next);
}
namespace generic {
void narrow_product(Gpu & gpu, const Product & product, const std::vector<PackedMatrix> & matrices);
}

}  // namespace luce::gpu
