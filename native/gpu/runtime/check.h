#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#ifdef __HIPCC__
#include "gpu/hip/vendor.h"
#else
#include "gpu/cuda/vendor.h"
#endif

namespace luce::gpu {

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // clears the error, or ggml would find it and abort
  throw std::runtime_error(std::string(vendor::name) + ": " + cudaGetErrorString(status));
}

using DeviceMemory = std::unique_ptr<void, cudaError_t (*)(void *)>;

inline DeviceMemory allocate(size_t bytes) {
  void * memory;
  check(cudaMalloc(&memory, bytes));
  return {memory, cudaFree};
}

}  // namespace luce::gpu
