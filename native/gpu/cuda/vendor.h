// What `runtime/` needs of CUDA beyond the calls that HIP has too.
#pragma once

#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <unordered_set>

#include "gpu/gpu.h"

namespace luce::gpu::vendor {

constexpr const char * name = "CUDA";

// 90 for compute capability 9.0.
inline int capability(int device) {
  int major = 0, minor = 0;
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
  return 10 * major + minor;
}

// Before Ampere, ggml's own kernels are faster than the C++ fallbacks for Luce's PTX.
inline bool suits(const cudaFuncAttributes & compiled) { return compiled.ptxVersion >= 80; }
inline uint64_t begin_range(const char * text) { return nvtxRangeStartA(text); }
inline void end_range(uint64_t range) { nvtxRangeEnd(range); }

class Launcher {
 public:
  Launcher(const cudaFuncAttributes & compiled, int shared_bytes) : starts_early(compiled.ptxVersion >= 90), shared_bytes(shared_bytes) {}

  cudaError_t launch(const void * kernel, Grid grid, void ** arguments, cudaStream_t stream) {
    if (configured.insert(kernel).second) {
      if (const auto status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes)) return status;
      // Kernels can share a multiprocessor only if they split its cache from its shared memory alike.
      if (const auto status = cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared)) return status;
    }
    cudaLaunchAttribute early{};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{dim3(grid.x, grid.y), dim3(grid.threads), size_t(grid.shared_bytes), stream, &early, starts_early};
    return cudaLaunchKernelExC(&config, kernel, arguments);
  }

 private:
  const bool starts_early;
  const int shared_bytes;
  std::unordered_set<const void *> configured;
};

}  // namespace luce::gpu::vendor
