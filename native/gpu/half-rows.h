#pragma once

#include "gpu/gpu.h"

namespace luce::gpu {

// A product with an F16 result stores it divided by this, and without its input rows' scales. The result therefore
// overflows only past 1.6e7 times the row's scale, and values near zero are right to 8e-6.
constexpr float half_result_scale = 256;

LUCE_DEVICE float4 four_floats(const uint16_t * from, float scale) {
  const uint2 pairs = as<uint2>(from);
  const float2 a = __half22float2(unpacked(pairs.x)), b = __half22float2(unpacked(pairs.y));
  return {scale * a.x, scale * a.y, scale * b.x, scale * b.y};
}

// Results of tiled products pass between kernels in BF16, whose range needs no scale. The first is in the low bits.
LUCE_DEVICE uint32_t two_bfloats(float first, float second) {
#ifdef LUCE_PTX
  uint32_t both;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
  return both;
#else
  const auto one = [](float x) { return x != x ? 0x7fff : (__float_as_uint(x) + 0x7fff + (__float_as_uint(x) >> 16 & 1)) >> 16; };
  return one(first) | one(second) << 16;
#endif
}

LUCE_DEVICE float2 floats_of_bfloats(uint32_t both) { return {__uint_as_float(both << 16), __uint_as_float(both & 0xffff0000)}; }

// The input of a product: rows of `width` F16 values, each followed by the power of two that restores its size.
struct HalfRows {
  static constexpr int padding = 64;
  char * data;
  int width;

  explicit HalfRows(const ggml_tensor * tensor) : data(data_of<char>(tensor)), width(tensor ? tensor->ne[0] - padding : 0) {}
  LUCE_SHARED int row_bytes() const { return 2 * (width + padding); }
  LUCE_SHARED char * row(int index) const { return data + int64_t(index) * row_bytes(); }
  LUCE_SHARED float & scale(int index) const { return *reinterpret_cast<float *>(row(index) + 2 * width); }
};

}  // namespace luce::gpu
