// Hopper's matrix instructions. The four warps of a warpgroup issue each together, and it runs while they go on. A warp
// has 16 rows of the left operand and of the sums, laid out as for `multiply_add`, which is also the fallback.
#pragma once

#include <type_traits>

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

// The emulator stands in for cards of both kinds.
#ifdef LUCE_WGMMA
constexpr bool lacks_warpgroups = false;
#else
constexpr bool lacks_warpgroups = true;
#endif

constexpr int warpgroup_threads = 128;

// Rows of 128 bytes, from a multiple of 1,024 bytes on. Its swizzle is the one that the instructions undo.
using Panel = Tile<64>;

// Rows of F16 values, as a panel for every 64 columns.
template <int rows>
struct Panels {
  char * bytes;

  LUCE_DEVICE Panel panel(int index) const { return {bytes + index * rows * Panel::row_bytes}; }
  LUCE_DEVICE char * chunk(int row, int index) const { return panel(index / Panel::chunks).chunk(row, index % Panel::chunks); }
};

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

template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
LUCE_DEVICE void pin([[maybe_unused]] T & x) {
#ifdef LUCE_WGMMA
  asm volatile("" : "+r"(x)::"memory");
#endif
}

LUCE_DEVICE void pin(Fragment & fragment) {
#pragma unroll
  for (int i = 0; i < 4; i++) pin(fragment.at[i]);
}

template <class T, int count>
LUCE_DEVICE void pin(T (&all)[count]) {
#pragma unroll
  for (int i = 0; i < count; i++) pin(all[i]);
}

#ifdef LUCE_WGMMA
// Both strides are the 1,024 bytes of eight rows, in units of 16 bytes. The top bits ask for the swizzle of 128 bytes.
LUCE_DEVICE uint64_t descriptor_of(Panel panel, int offset) {
  return uint64_t(1 << 30 | 64) << 32 | ((64 << 16) + (shared_address(panel.bytes) >> 4) + offset / 16);
}

// An instruction names each of its sums: 32 for every 64 columns.
#define LUCE_FOUR(kind, c) kind((c)[0]), kind((c)[1]), kind((c)[2]), kind((c)[3])
#define LUCE_SIXTEEN(kind, c) LUCE_FOUR(kind, (c)[0]), LUCE_FOUR(kind, (c)[1]), LUCE_FOUR(kind, (c)[2]), LUCE_FOUR(kind, (c)[3])
#define LUCE_SUMS_64(kind, c) LUCE_SIXTEEN(kind, c), LUCE_SIXTEEN(kind, c + 4)
#define LUCE_SUMS_128(kind, c) LUCE_SUMS_64(kind, c), LUCE_SUMS_64(kind, c + 8)
#define LUCE_SUMS_192(kind, c) LUCE_SUMS_128(kind, c), LUCE_SUMS_64(kind, c + 16)
#define LUCE_SUMS_256(kind, c) LUCE_SUMS_128(kind, c), LUCE_SUMS_128(kind, c + 16)
#define LUCE_TEN(tens) ", %" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, %" #tens "5, %" #tens "6, %" #tens "7, %" #tens "8, %" #tens "9"
#define LUCE_PLACES_30 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9" LUCE_TEN(1) LUCE_TEN(2)
#define LUCE_PLACES_60 LUCE_PLACES_30 LUCE_TEN(3) LUCE_TEN(4) LUCE_TEN(5)
#define LUCE_PLACES_90 LUCE_PLACES_60 LUCE_TEN(6) LUCE_TEN(7) LUCE_TEN(8)
#define LUCE_PLACES_120 LUCE_PLACES_90 LUCE_TEN(9) LUCE_TEN(10) LUCE_TEN(11)
// The places of the sums, of a left operand in registers, and of the right one's descriptor.
#define LUCE_OPERANDS_64 LUCE_PLACES_30 ", %30, %31}, {%32, %33, %34, %35}, %36"
#define LUCE_OPERANDS_128 LUCE_PLACES_60 ", %60, %61, %62, %63}, {%64, %65, %66, %67}, %68"
#define LUCE_OPERANDS_192 LUCE_PLACES_90 ", %90, %91, %92, %93, %94, %95}, {%96, %97, %98, %99}, %100"
#define LUCE_OPERANDS_256 LUCE_PLACES_120 ", %120, %121, %122, %123, %124, %125, %126, %127}, {%128, %129, %130, %131}, %132"
#define LUCE_PRODUCT(n, types, kind, flags, descriptor)                               \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n types " " LUCE_OPERANDS_##n flags \
               : LUCE_SUMS_##n(kind, c) : LUCE_FOUR("r", a.at), "l"(descriptor))
#define LUCE_PRODUCT_OF(n)                                                                          \
  if constexpr (rows == n && std::is_same_v<Sum, int>) LUCE_PRODUCT(n, "k32.s32.s8.s8", "+r", ", 1;", right); \
  else if constexpr (rows == n) LUCE_PRODUCT(n, "k16.f32.f16.f16", "+f", ", 1, 1, 1, 0;", right)
#endif

// In each of these, c is blocks of 8 columns. Unless it is given, their number is eight.

// c += a · bᵀ, over bytes 32 · part and on of b's rows. With integer sums those are signed bytes, and otherwise F16.
template <int rows = 64, class Sum>
LUCE_DEVICE void add_by_transposed(Sum (*c)[4], const Fragment & a, Panel b, int part) {
#ifdef LUCE_WGMMA
  const uint64_t right = descriptor_of(b, 32 * part);
  LUCE_PRODUCT_OF(64);
  LUCE_PRODUCT_OF(128);
  LUCE_PRODUCT_OF(192);
  LUCE_PRODUCT_OF(256);
#else
#pragma unroll
  for (int down = 0; down < rows / 16; down++) {
    const Fragment right = b.right_transposed(down, part);
    multiply_add(c[2 * down], a, right.at[0], right.at[1]), multiply_add(c[2 * down + 1], a, right.at[2], right.at[3]);
  }
#endif
}

// The same with both operands in shared memory, in F16. Unless it `accumulates`, c starts as zero.
template <bool accumulates>
LUCE_DEVICE void add_panels(float (*c)[4], Panel a, Panel b, int part) {
#ifdef LUCE_WGMMA
#define LUCE_PRODUCT_OF_PANELS(kind, flag)                                                                              \
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 " LUCE_PLACES_30 ", %30, %31}, %32, %33, " flag ", 1, 1, 0, 0;" \
               : LUCE_SUMS_64(kind, c) : "l"(descriptor_of(a, 32 * part)), "l"(descriptor_of(b, 32 * part)))
  if constexpr (accumulates) LUCE_PRODUCT_OF_PANELS("+f", "1");
  else LUCE_PRODUCT_OF_PANELS("=f", "0");
#else
  for (int i = 0; !accumulates && i < 32; i++) c[i / 4][i % 4] = 0;
  add_by_transposed(c, a.left(warp_id() % 4, part), b, part);
#endif
}

// c += a · b in F16, over rows 16 · part and on of b.
LUCE_DEVICE void add_by_rows(float (*c)[4], const Fragment & a, Panel b, int part) {
#ifdef LUCE_WGMMA
  LUCE_PRODUCT(64, "k16.f32.f16.f16", "+f", ", 1, 1, 1, 1;", descriptor_of(b, 16 * Panel::row_bytes * part));
#else
#pragma unroll
  for (int across = 0; across < 4; across++) {
    const Fragment right = b.right(part, across);
    multiply_add(c[2 * across], a, right.at[0], right.at[1]), multiply_add(c[2 * across + 1], a, right.at[2], right.at[3]);
  }
#endif
}

}  // namespace luce::gpu
