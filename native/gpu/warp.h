// What kernels use beyond plain arithmetic. Each use of PTX has a fallback in plain C++.
// A warp is 32 lanes. In a matrix fragment, a lane is in row `lane / 4`, at place `lane % 4`.
#pragma once

#include <cstdint>

#ifdef LUCE_EMULATOR
#include "gpu/emulator/simt.h"
#elif defined(__HIPCC__)
#include "gpu/hip/device.h"
#else
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#endif

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define LUCE_PTX 1
#endif
#define LUCE_DEVICE __device__ __forceinline__
// A compiler may leave a large lambda as a call, which moves all that it captures out of the registers.
#if defined(__HIP_DEVICE_COMPILE__) || defined(__CUDA_ARCH__)
#define LUCE_INLINED __attribute__((always_inline))
#else
#define LUCE_INLINED
#endif
// For a kernel's argument that is indexed at run time, which would otherwise be copied to local memory.
#ifdef LUCE_PTX
#define LUCE_IN_PLACE const __grid_constant__
#else
#define LUCE_IN_PLACE const
#endif

namespace luce::gpu {

#ifndef LUCE_EMULATOR
LUCE_DEVICE char * shared_memory() {
  extern __shared__ __attribute__((aligned(1024))) char bytes[];
  return bytes;
}
#endif

LUCE_DEVICE int lane_id() { return threadIdx.x % 32; }
LUCE_DEVICE int warp_id() { return threadIdx.x / 32; }

LUCE_DEVICE uint32_t word_of(const uint4 & v, int i) { return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w; }

template <class T>
LUCE_DEVICE T & as(const void * address) {
  return *static_cast<T *>(const_cast<void *>(address));
}

// From Hopper on, a kernel may start before the one ahead of it has ended. Until it has called `await_inputs`, it
// writes nothing and reads only segment tables and packed weights. At least one block of every kernel calls it, so
// that a kernel's end implies the end of all before it.
LUCE_DEVICE void release_next_kernel() {
#if defined(LUCE_PTX) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

LUCE_DEVICE void await_inputs() {
#if defined(LUCE_PTX) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// For a block that has no work.
LUCE_DEVICE void leave() {
  if (blockIdx.x == 0 && blockIdx.y == 0) await_inputs();
}

template <class T>
LUCE_DEVICE T from_lane(T value, int lane) {
  return __shfl_sync(~0u, value, lane);
}

// Gives back a value that all lanes have, in a form that tells the compiler so. A branch on it keeps the warp together.
LUCE_DEVICE int uniform(int value) { return from_lane(value, 0); }

// A value of every lane, for the fallbacks of matrix instructions, which read many of them. The emulator exchanges them
// once, and keeps them until the warp's next exchange.
template <class T>
struct AllLanes {
#ifdef LUCE_EMULATOR
  const uint64_t * values;
  explicit AllLanes(T own) : values(exchange(own)) {}
  T operator[](int lane) const { return values[lane]; }
#else
  T own;
  LUCE_DEVICE explicit AllLanes(T own) : own(own) {}
  LUCE_DEVICE T operator[](int lane) const { return from_lane(own, lane); }
#endif
};

// Over aligned groups of `width` lanes. Every lane of a group gets the result.
template <int width = 32, class T, class Combine>
LUCE_DEVICE T warp_reduce(T value, Combine combine) {
#pragma unroll
  for (int distance = width / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(~0u, value, distance));
  return value;
}

struct Sum {
  template <class T>
  LUCE_DEVICE T operator()(T a, T b) const { return a + b; }
};
struct Largest {
  template <class T>
  LUCE_DEVICE T operator()(T a, T b) const { return a > b ? a : b; }
};

// The sum over this lane and those before it.
template <class T>
LUCE_DEVICE T warp_scan(T value) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const T earlier = from_lane(value, (lane_id() - distance) & 31);
    if (lane_id() >= distance) value += earlier;
  }
  return value;
}

// `slots` is 32 values of shared memory. Zero must leave the result as it is, unless the block has 32 warps.
template <class T, class Combine>
LUCE_DEVICE T block_reduce(T value, Combine combine, void * slots) {
  value = warp_reduce(value, combine);
  __syncthreads();
  if (lane_id() == 0) static_cast<T *>(slots)[warp_id()] = value;
  __syncthreads();
  return warp_reduce(lane_id() < int(blockDim.x / 32) ? static_cast<T *>(slots)[lane_id()] : T(0), combine);
}

// Two F16 values, the first in the low bits.
using Halves = uint32_t;

LUCE_DEVICE __half2 unpacked(Halves x) { return as<__half2>(&x); }
LUCE_DEVICE Halves packed(__half2 x) { return as<Halves>(&x); }
LUCE_DEVICE Halves halves(float first, float second) { return packed(__floats2half2_rn(first, second)); }
LUCE_DEVICE Halves plus(Halves a, Halves b) { return packed(__hadd2(unpacked(a), unpacked(b))); }
LUCE_DEVICE Halves minus(Halves a, Halves b) { return packed(__hsub2(unpacked(a), unpacked(b))); }
LUCE_DEVICE Halves times(Halves a, Halves b) { return packed(__hmul2(unpacked(a), unpacked(b))); }
LUCE_DEVICE Halves times_plus(Halves a, Halves b, Halves c) {
  return packed(__hfma2(unpacked(a), unpacked(b), unpacked(c)));
}
LUCE_DEVICE Halves twice(Halves x, int which) {
  return packed(which ? __high2half2(unpacked(x)) : __low2half2(unpacked(x)));
}

// (x & mask) | bits in one instruction, which the compiler won't use for two constants.
LUCE_DEVICE uint32_t and_or(uint32_t x, uint32_t mask, uint32_t bits) {
#ifdef LUCE_PTX
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(x) : "r"(x), "r"(mask), "r"(bits));
  return x;
#else
  return (x & mask) | bits;
#endif
}

// Gives x, but keeps the compiler from moving what depends on it out of an enclosing loop.
LUCE_DEVICE int computed_here(int x) {
#ifdef LUCE_PTX
  asm volatile("" : "+r"(x));
#elif defined(__HIP_DEVICE_COMPILE__)
  asm volatile("" : "+v"(x));
#endif
  return x;
}

LUCE_DEVICE float power_of_two(float x) {
#ifdef LUCE_PTX
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x));
  return x;
#else
  return exp2f(x);
#endif
}

constexpr float log2_e = 1.44269504f;

LUCE_DEVICE float sigmoid(float x) { return __fdividef(1, 1 + power_of_two(-log2_e * x)); }
// The compiler could fuse a plain sum of products differently at each use, and exact nodes need the same bits from all.
LUCE_DEVICE float dot(float4 a, float4 b) { return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, a.x * b.x))); }

#ifdef LUCE_PTX
LUCE_DEVICE uint32_t shared_address(const void * at) { return __cvta_generic_to_shared(at); }
#endif

// Gives an address in shared memory back, as a value that stays in a register. On Hopper the compiler would otherwise
// derive it anew in each turn of a loop, from a special register that is slow to read. The whole warp calls this.
LUCE_DEVICE char * kept_in_register(char * shared) {
#ifdef LUCE_PTX
  return static_cast<char *>(__cvta_shared_to_generic(from_lane(shared_address(shared), 0)));
#else
  return shared;
#endif
}

// One store, where the compiler might make four.
LUCE_DEVICE void store_global(void * to, uint4 x) {
#ifdef LUCE_PTX
  asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w) : "memory");
#else
  as<uint4>(to) = x;
#endif
}

// A store with a condition in place of a branch, so that the compiler can interleave the work of many.
LUCE_DEVICE void store_global_if(bool condition, float * to, float x) {
#ifdef LUCE_PTX
  asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.f32 [%1], %2;}" ::"r"(int(condition)), "l"(to), "f"(x));
#else
  if (condition) *to = x;
#endif
}

LUCE_DEVICE void store_global_if(bool condition, uint16_t * to, uint16_t x) {
#ifdef LUCE_PTX
  asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.b16 [%1], %2;}" ::"r"(int(condition)), "l"(to), "h"(x));
#else
  if (condition) *to = x;
#endif
}

// For memory that the host rewrites while kernels overlap, so that nothing else would drop a cached copy.
LUCE_DEVICE float4 load_from_host(const float * from) {
#ifdef LUCE_PTX
  return __ldcv(&as<float4>(from));
#else
  const volatile float * fresh = from;
  return {fresh[0], fresh[1], fresh[2], fresh[3]};
#endif
}

// Brings a line into the cache that all multiprocessors share. It is safe before `await_inputs`.
LUCE_DEVICE void prefetch([[maybe_unused]] const void * at) {
#ifdef LUCE_PTX
  asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
#endif
}

// The same for a multiple of 16 bytes, from Hopper on.
LUCE_DEVICE void prefetch_bulk([[maybe_unused]] const void * from, [[maybe_unused]] int bytes) {
#if defined(LUCE_PTX) && __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes) : "memory");
#endif
}

// The same by a whole warp, on any card.
LUCE_DEVICE void prefetch_run(const char * from, int bytes) {
#if defined(LUCE_PTX) && __CUDA_ARCH__ >= 900
  constexpr int piece = 8192;
  for (int at = piece * lane_id(); at < bytes; at += 32 * piece) prefetch_bulk(from + at, min(piece, bytes - at));
#else
  for (int at = 128 * lane_id(); at < bytes; at += 32 * 128) prefetch(from + at);
#endif
}

// Counts up to `last`, then back to zero, and gives the count before. Whoever counts later sees this warp's writes.
LUCE_DEVICE int count_warp_in(unsigned * counter, int last) {
  int before = 0;
  __syncwarp();
#ifdef LUCE_PTX
  if (lane_id() == 0) asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;" : "=r"(before) : "l"(counter), "r"(last) : "memory");
#else
  if (lane_id() == 0) __threadfence(), before = atomicInc(counter, last), __threadfence();
#endif
  __syncwarp();
  return from_lane(before, 0);
}

// 16 bytes from global to shared memory, or zeros. They have arrived once their group has been awaited.
LUCE_DEVICE void copy_async(void * to, const void * from, bool present = true) {
#ifdef LUCE_PTX
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
               "l"(from), "r"(present ? 16 : 0)
               : "memory");
#else
  as<uint4>(to) = present ? as<uint4>(from) : uint4{};
#endif
}

LUCE_DEVICE void end_copy_group() {
#ifdef LUCE_PTX
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until at most `pending` of this thread's groups are still on their way.
template <int pending>
LUCE_DEVICE void await_copies() {
#ifdef LUCE_PTX
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
}

struct Fragment {
  Halves at[4];
};

// Four 8×8 matrices from shared memory. Lane 8m + r gives the address of row r of matrix m.
template <bool transposed>
LUCE_DEVICE Fragment load_matrices(const char * row) {
  Fragment f;
#ifdef LUCE_PTX
  const uint32_t address = shared_address(row);
  if constexpr (transposed)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.at[0]), "=r"(f.at[1]), "=r"(f.at[2]), "=r"(f.at[3]) : "r"(address) : "memory");
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.at[0]), "=r"(f.at[1]), "=r"(f.at[2]), "=r"(f.at[3]) : "r"(address) : "memory");
#else
  const AllLanes<uint32_t> offsets(row - shared_memory());
  const int across = lane_id() / 4, along = 2 * (lane_id() % 4);
  const auto element = [&](int m, int r, int c) -> Halves { return as<uint16_t>(shared_memory() + offsets[8 * m + r] + 2 * c); };
  for (int m = 0; m < 4; m++) {
    f.at[m] = transposed ? element(m, along, across) : element(m, across, along);
    f.at[m] |= (transposed ? element(m, along + 1, across) : element(m, across, along + 1)) << 16;
  }
#endif
  return f;
}

// What a lane's four sums of a matrix instruction need of the other lanes: two rows of a, and two columns of b.
struct Operands {
  uint64_t rows[2][4], columns[2][4];

  LUCE_DEVICE Operands(const Fragment & a, uint32_t b0, uint32_t b1) {
    for (int i = 0; i < 2; i++) {
      const AllLanes<uint64_t> of_a(a.at[i] | uint64_t(a.at[i + 2]) << 32);
      for (int t = 0; t < 4; t++) rows[i][t] = of_a[(lane_id() & ~3) + t];
    }
    const AllLanes<uint64_t> of_b(b0 | uint64_t(b1) << 32);
    for (int i = 0; i < 8; i++) columns[i / 4][i % 4] = of_b[8 * (lane_id() % 4) + i];
  }
};

// c[16×8] += a[16×16] · b[16×8]. With g = lane / 4 and t = lane % 4, a lane holds
//   of a: columns 2t and 2t + 1 of rows g and g + 8, then the same 8 columns on;
//   of b: rows 2t and 2t + 1 of column g, then the same 8 rows on;
//   of c: columns 2t and 2t + 1 of row g, then of row g + 8.
LUCE_DEVICE void multiply_add(float (&c)[4], const Fragment & a, Halves b0, Halves b1) {
#ifdef LUCE_PTX
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1));
#else
  const Operands all(a, b0, b1);
  for (int t = 0; t < 4; t++)
    for (int i = 0; i < 4; i++)
      for (int k = 0; k < 64; k += 32) {
        const float2 x = __half22float2(unpacked(all.rows[i / 2][t] >> k)), y = __half22float2(unpacked(all.columns[i % 2][t] >> k));
        c[i] += x.x * y.x + x.y * y.y;
      }
#endif
}

// The same for signed bytes, of which a register has four: c[16×8] += a[16×32] · b[32×8].
LUCE_DEVICE void multiply_add(int (&c)[4], const Fragment & a, uint32_t b0, uint32_t b1) {
#ifdef LUCE_PTX
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1));
#else
  const Operands all(a, b0, b1);
  for (int t = 0; t < 4; t++)
    for (int i = 0; i < 4; i++)
      for (int k = 0; k < 64; k += 8) c[i] += int8_t(all.rows[i / 2][t] >> k) * int8_t(all.columns[i % 2][t] >> k);
#endif
}

}  // namespace luce::gpu
