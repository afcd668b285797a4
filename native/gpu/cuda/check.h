#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace luce::gpu {

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or ggml would find it, and abort
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

using DeviceMemory = std::unique_ptr<void, cudaError_t (*)(void *)>;

inline DeviceMemory allocate(size_t bytes) {
  void * memory;
  check(cudaMalloc(&memory, bytes));
  return {memory, cudaFree};
}

}  // namespace luce::gpu
