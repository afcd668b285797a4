// Warp functions in terms of AMD's waves. A warp is 32 lanes, and so half of a wave of 64. The halves may diverge, since
// no exchange crosses between them, and no kernel for this platform has one warp poll for another. Whoever includes
// this has declared HIP's functions, or the emulator's.
#pragma once

namespace luce::gpu::wave {

template <class T>
__device__ inline T shuffle(T value, int lane) { return __shfl(value, lane, 32); }

template <class T>
__device__ inline T shuffle_xor(T value, int distance) { return __shfl_xor(value, distance, 32); }

__device__ inline bool any(bool value) { return unsigned(__ballot(value) >> (__lane_id() & 32)); }

// The instruction takes a byte for each selector where CUDA's takes a nibble. HIP's own goes through memory.
__device__ inline unsigned permute_bytes(unsigned low, unsigned high, unsigned selectors) {
  const unsigned spread = (selectors & 7) | (selectors & 0x70) << 4 | (selectors & 0x700) << 8 | (selectors & 0x7000) << 12;
  return __builtin_amdgcn_perm(high, low, spread);
}

}  // namespace luce::gpu::wave
