// Hopper's matrix instructions. The four warps of a warpgroup issue each together, and it runs while they go on. A warp
// has 16 rows of the left operand and of the sums, laid out as for `multiply_add`, which is also the fallback.
#pragma once

#include "gpu/tile.h"

// These instructions exist only in code for sm_90a.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define LUCE_WGMMA 1
#endif

namespace luce::gpu {

#if defined(LUCE_WGMMA) || defined(LUCE_EMULATOR)
constexpr bool has_warpgroups = true;
#else
constexpr bool has_warpgroups = false;
#endif

constexpr int warpgroup_threads = 128;

// Rows of 128 bytes, from a multiple of 1,024 bytes on. Its swizzle is the one that the instructions undo.
using Panel = Tile<64>;

// A block has one warpgroup that copies and two that multiply. The first gives the others most of its registers.
LUCE_DEVICE void give_up_registers() {
#ifdef LUCE_WGMMA
  asm volatile("setmaxnreg.dec.sync.aligned.u32 56;");
#endif
}

LUCE_DEVICE void take_registers() {
#ifdef LUCE_WGMMA
  asm volatile("setmaxnreg.inc.sync.aligned.u32 224;");
#endif
}

// Comes between the last ordinary write to the operands' registers and the products.
LUCE_DEVICE void begin_products() {
#ifdef LUCE_WGMMA
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#endif
}

LUCE_DEVICE void end_product_group() {
#ifdef LUCE_WGMMA
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#endif
}

// Waits until at most `pending` groups are still running.
template <int pending>
LUCE_DEVICE void await_products() {
#ifdef LUCE_WGMMA
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
#endif
}

// Keeps the compiler from moving other uses of these registers past `begin_products` or `await_products`.
LUCE_DEVICE void pin([[maybe_unused]] float & x) {
#ifdef LUCE_WGMMA
  asm volatile("" : "+f"(x)::"memory");
#endif
}

template <class T>
LUCE_DEVICE void pin([[maybe_unused]] T & x) {
#ifdef LUCE_WGMMA
  asm volatile("" : "+r"(x)::"memory");
#endif
}

template <class T, int count>
LUCE_DEVICE void pin(T (&all)[count]) {
#pragma unroll
  for (T & x : all) pin(x);
}

#ifdef LUCE_WGMMA
// Both strides are the 1,024 bytes of eight rows, in units of 16 bytes. The top bits ask for the swizzle of 128 bytes.
LUCE_DEVICE uint64_t descriptor_of(Panel panel, int offset) {
  return uint64_t(1 << 30 | 64) << 32 | ((64 << 16) + (shared_address(panel.bytes) >> 4) + offset / 16);
}

#define LUCE_FOUR(kind, c) kind((c)[0]), kind((c)[1]), kind((c)[2]), kind((c)[3])
#define LUCE_SUMS(kind, c)                                                                                      \
  LUCE_FOUR(kind, c[0]), LUCE_FOUR(kind, c[1]), LUCE_FOUR(kind, c[2]), LUCE_FOUR(kind, c[3]), LUCE_FOUR(kind, c[4]), \
      LUCE_FOUR(kind, c[5]), LUCE_FOUR(kind, c[6]), LUCE_FOUR(kind, c[7])
#define LUCE_SUM_PLACES                                                     \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}"
#endif

// In each of these, c is eight blocks of 8 columns.

// c += a · bᵀ in signed bytes, over bytes 32 · part and on of b's 64 rows.
LUCE_DEVICE void add_bytes_by_transposed(int (*c)[4], const Fragment & a, Panel b, int part) {
#ifdef LUCE_WGMMA
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k32.s32.s8.s8 " LUCE_SUM_PLACES ", {%32, %33, %34, %35}, %36, 1;"
               : LUCE_SUMS("+r", c)
               : LUCE_FOUR("r", a.at), "l"(descriptor_of(b, 32 * part)));
#else
  for (int down = 0; down < 4; down++) {
    const Fragment right = b.right_transposed(down, part);
    multiply_add(c[2 * down], a, right.at[0], right.at[1]), multiply_add(c[2 * down + 1], a, right.at[2], right.at[3]);
  }
#endif
}

// c += a · bᵀ in F16, over columns 16 · part and on of both. Unless it `accumulates`, c starts as zero.
template <bool accumulates>
LUCE_DEVICE void add_by_transposed(float (*c)[4], Panel a, Panel b, int part) {
#ifdef LUCE_WGMMA
  if constexpr (accumulates)
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 " LUCE_SUM_PLACES ", %32, %33, 1, 1, 1, 0, 0;"
                 : LUCE_SUMS("+f", c)
                 : "l"(descriptor_of(a, 32 * part)), "l"(descriptor_of(b, 32 * part)));
  else
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 " LUCE_SUM_PLACES ", %32, %33, 0, 1, 1, 0, 0;"
                 : LUCE_SUMS("=f", c)
                 : "l"(descriptor_of(a, 32 * part)), "l"(descriptor_of(b, 32 * part)));
#else
  for (int i = 0; !accumulates && i < 32; i++) c[i / 4][i % 4] = 0;
  const Fragment left = a.left(warp_id() % 4, part);
  for (int down = 0; down < 4; down++) {
    const Fragment right = b.right_transposed(down, part);
    multiply_add(c[2 * down], left, right.at[0], right.at[1]), multiply_add(c[2 * down + 1], left, right.at[2], right.at[3]);
  }
#endif
}

// c += a · b in F16, over rows 16 · part and on of b.
LUCE_DEVICE void add_by_rows(float (*c)[4], const Fragment & a, Panel b, int part) {
#ifdef LUCE_WGMMA
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 " LUCE_SUM_PLACES ", {%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
               : LUCE_SUMS("+f", c)
               : LUCE_FOUR("r", a.at), "l"(descriptor_of(b, 16 * Panel::row_bytes * part)));
#else
  for (int across = 0; across < 4; across++) {
    const Fragment right = b.right(part, across);
    multiply_add(c[2 * across], a, right.at[0], right.at[1]), multiply_add(c[2 * across + 1], a, right.at[2], right.at[3]);
  }
#endif
}

}  // namespace luce::gpu
