// CUDA's warp functions on AMD.
#pragma once

#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include "gpu/hip/wave.h"

namespace luce::gpu {

template <class T>
__device__ inline T __shfl_sync(unsigned, T value, int lane) { return wave::shuffle(value, lane); }

template <class T>
__device__ inline T __shfl_xor_sync(unsigned, T value, int distance) { return wave::shuffle_xor(value, distance); }

__device__ inline bool __any_sync(unsigned, bool value) { return wave::any(value); }

__device__ inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) { return wave::permute_bytes(low, high, selectors); }

__device__ inline void __syncwarp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

}  // namespace luce::gpu
