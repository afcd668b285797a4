// CUDA's warp functions on AMD. A warp is 32 lanes, and so half of a wave of 64. The halves may diverge, since no
// exchange crosses between them, and no kernel for this platform has one warp poll for another.
#pragma once

#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

namespace luce::gpu {

template <class T>
__device__ inline T __shfl_sync(unsigned, T value, int lane) { return __shfl(value, lane, 32); }

template <class T>
__device__ inline T __shfl_xor_sync(unsigned, T value, int distance) { return __shfl_xor(value, distance, 32); }

__device__ inline bool __any_sync(unsigned, bool value) { return unsigned(__ballot(value) >> (__lane_id() & 32)); }

__device__ inline void __syncwarp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// The instruction takes a byte for each selector where CUDA's takes a nibble. HIP's own goes through memory.
__device__ inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const unsigned spread = (selectors & 7) | (selectors & 0x70) << 4 | (selectors & 0x700) << 8 | (selectors & 0x7000) << 12;
  return __builtin_amdgcn_perm(high, low, spread);
}

}  // namespace luce::gpu
