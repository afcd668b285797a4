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
  void multiply(const Gemm & gemm, hipStream_t stream);

 private:
  hipblasHandle_t handle;
};

}  // namespace luce::gpu
