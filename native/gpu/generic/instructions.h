// The arithmetic instructions that AMD's cards have and plain C++ lacks. Each function is one instruction, with its
// operands as they lie in a lane's registers. `emulator/amd.cpp` has the matrix instructions for the CPU.
#pragma once

#include "gpu/warp.h"

#if defined(__gfx1200__) || defined(__gfx1201__) || defined(__gfx12_generic__)
#define LUCE_RDNA4 1
#endif

namespace luce::gpu {

enum class MatrixInstruction { none, rdna3, rdna4 };

// Sixteen F16 values.
struct Sixteen {
  uint4 first, last;
};

// A lane's share of a 16×16 block of sums.
struct EightSums {
  float at[8] = {};
};

#ifdef LUCE_EMULATOR
MatrixInstruction matrix_instruction();
EightSums multiply_on_rdna3(const Sixteen & a, const Sixteen & b, EightSums c);
EightSums multiply_on_rdna4(const uint4 & a, const uint4 & b, EightSums c);
#else
LUCE_DEVICE constexpr MatrixInstruction matrix_instruction() {
#if defined(__GFX11__)
  return MatrixInstruction::rdna3;
#elif defined(LUCE_RDNA4)
  return MatrixInstruction::rdna4;
#else
  return MatrixInstruction::none;
#endif
}

#ifdef __HIP_DEVICE_COMPILE__
template <class Element, int count, class T>
LUCE_DEVICE auto in_registers(const T & values) {
  using Vector = Element __attribute__((ext_vector_type(count)));
  return __builtin_bit_cast(Vector, values);
}
#endif

// On any other card than its own, each is never called.
LUCE_DEVICE EightSums multiply_on_rdna3([[maybe_unused]] const Sixteen & a, [[maybe_unused]] const Sixteen & b, EightSums c) {
#ifdef __GFX11__
  c = __builtin_bit_cast(EightSums, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(in_registers<_Float16, 16>(a), in_registers<_Float16, 16>(b),
                                                                               in_registers<float, 8>(c)));
#endif
  return c;
}

LUCE_DEVICE EightSums multiply_on_rdna4([[maybe_unused]] const uint4 & a, [[maybe_unused]] const uint4 & b, EightSums c) {
#ifdef LUCE_RDNA4
  c = __builtin_bit_cast(EightSums, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(in_registers<_Float16, 8>(a), in_registers<_Float16, 8>(b),
                                                                                     in_registers<float, 8>(c)));
#endif
  return c;
}
#endif

// Has x computed by this point, and keeps later loads from moving above it. In long unrolled runs, AMD's compiler would
// otherwise load operands ahead until it runs out of registers.
LUCE_DEVICE void settle([[maybe_unused]] float & x) {
#ifdef __HIP_DEVICE_COMPILE__
  asm volatile("" : "+v"(x) : : "memory");
#endif
}

LUCE_DEVICE float dot_add(Halves a, Halves b, float sum) {
#ifdef __HIP_DEVICE_COMPILE__
  return __builtin_amdgcn_fdot2(in_registers<_Float16, 2>(a), in_registers<_Float16, 2>(b), sum, false);
#else
  const float2 x = __half22float2(unpacked(a)), y = __half22float2(unpacked(b));
  return sum + x.x * y.x + x.y * y.y;
#endif
}

// Each word is four signed bytes.
LUCE_DEVICE int dot_add_bytes(uint32_t a, uint32_t b, int sum) {
#if defined(__gfx906__)
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#elif defined(__GFX11__) || defined(LUCE_RDNA4)
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif defined(LUCE_PTX)
  return __dp4a(int(a), int(b), sum);
#else
  return sum + int8_t(a) * int8_t(b) + int8_t(a >> 8) * int8_t(b >> 8) + int8_t(a >> 16) * int8_t(b >> 16) + int8_t(a >> 24) * int8_t(b >> 24);
#endif
}

}  // namespace luce::gpu
