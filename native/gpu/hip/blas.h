#pragma once

#include <hipblas/hipblas.h>

#include "gpu/runtime/check.h"

namespace luce::gpu {

// Wide products through hipBLAS, with F32 sums.
class Blas {
 public:
  Blas();
  Blas(const Blas &) = delete;
  ~Blas();

  bool has_card() const { return handle; }
  // Gives false if the library has no kernel for the types. It must have the card.
  bool multiply(const Gemm & gemm, hipStream_t stream);

 private:
  hipblasHandle_t handle = nullptr;
};

}  // namespace luce::gpu
