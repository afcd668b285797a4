// Just enough of a GPU's programming model to run Luce's kernels on the CPU, each thread as a fiber.
#pragma once

#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>

#include "gpu/emulator/amd.h"

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)

// Aligned as on a GPU, so that the alignment sanitizer finds what would fault there.
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) float2 { float x, y; };
struct alignas(16) uint4 { uint32_t x, y, z, w; };
struct alignas(8) uint2 { uint32_t x, y; };
struct __half2 { _Float16 x, y; };

namespace luce::gpu {

struct Place {
  unsigned x, y;
};

// One kernel runs at a time in the whole process.
extern Place threadIdx, blockIdx, blockDim, gridDim;
constexpr int max_block_threads = 1024;
// `chip` is null for NVIDIA's cards.
void emulate(const AmdChip * chip, Place grid, int threads, int shared_bytes, const std::function<void()> & kernel);

char * shared_memory();
// The line tells one barrier from another.
void __syncthreads(int line = __builtin_LINE());
// For all lanes of a warp that polls, in a kernel that has passed its last `__syncthreads`.
inline void let_other_warps_run() { __syncthreads(); }
// Gives the values that all lanes of the wave passed. Those of a warp that took no part are zeros.
const uint64_t * exchange_in_wave(uint64_t value);
// The same for the lanes of the warp.
const uint64_t * exchange(uint64_t value);

template <class To, class From>
To same_bits(From from) {
  To to{};
  std::memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class T>
T __shfl_sync(unsigned, T value, int lane) {
  const uint64_t bits = same_bits<uint64_t>(value);
  return same_bits<T>(amd_chip ? amd::shuffle(bits, lane) : exchange(bits)[lane]);
}
template <class T>
T __shfl_xor_sync(unsigned, T value, int distance) {
  const uint64_t bits = same_bits<uint64_t>(value);
  return same_bits<T>(amd_chip ? amd::shuffle_xor(bits, distance) : exchange(bits)[threadIdx.x % 32 ^ distance]);
}
inline bool __any_sync(unsigned, bool value) {
  if (amd_chip) return amd::any(value);
  const uint64_t * all = exchange(value);
  return std::memchr(all, 1, 32 * sizeof *all);
}
inline void __syncwarp() { exchange(0); }
inline void __threadfence() {}
inline void __threadfence_system() { std::atomic_thread_fence(std::memory_order_release); }

inline unsigned atomicAdd(unsigned * at, unsigned amount) { return (*at += amount) - amount; }
inline unsigned atomicInc(unsigned * at, unsigned last) {
  const unsigned old = *at;
  *at = old >= last ? 0 : old + 1;
  return old;
}

template <class T>
T min(T a, T b) { return b < a ? b : a; }
template <class T>
T max(T a, T b) { return a < b ? b : a; }
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline unsigned __float_as_uint(float x) { return same_bits<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return same_bits<float>(x); }

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t selectors) {
  if (amd_chip) return amd::permute_bytes(low, high, selectors);
  uint32_t result = 0;
  for (int i = 0; i < 4; i++) result |= ((uint64_t(high) << 32 | low) >> 8 * (selectors >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

inline __half2 __floats2half2_rn(float x, float y) { return {_Float16(x), _Float16(y)}; }
inline float2 __half22float2(__half2 h) { return {h.x, h.y}; }
inline __half2 __low2half2(__half2 h) { return {h.x, h.x}; }
inline __half2 __high2half2(__half2 h) { return {h.y, h.y}; }
inline __half2 __hadd2(__half2 a, __half2 b) { return __floats2half2_rn(float(a.x) + b.x, float(a.y) + b.y); }
inline __half2 __hsub2(__half2 a, __half2 b) { return __floats2half2_rn(float(a.x) - b.x, float(a.y) - b.y); }
inline __half2 __hmul2(__half2 a, __half2 b) { return __floats2half2_rn(float(a.x) * b.x, float(a.y) * b.y); }
inline __half2 __hfma2(__half2 a, __half2 b, __half2 c) {
  return __floats2half2_rn(float(a.x) * b.x + c.x, float(a.y) * b.y + c.y);
}

}  // namespace luce::gpu
