#pragma once

#include <cublasLt.h>

#include <array>
#include <map>

#include "gpu/runtime/check.h"
#include "gpu/gpu.h"

namespace luce::gpu {

// Wide products through cuBLASLt, with F32 sums. Its choice of kernel is asked for once for each shape.
class Blas {
 public:
  Blas();
  Blas(const Blas &) = delete;
  ~Blas();
  void multiply(const Gemm & gemm, cudaStream_t stream);

 private:
  cublasLtHandle_t handle;
  DeviceMemory workspace;
  std::map<std::array<int, 7>, cublasLtMatmulAlgo_t> choices;
};

}  // namespace luce::gpu
