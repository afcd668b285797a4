// A product's input before it is computed: the values, with their norm or gate. `Activation` in @luce/ggml has the modes.
#pragma once

#include "gpu/gpu.h"

namespace luce::gpu {

struct Activation {
  enum Mode { plain, norm, swiglu, sigmoid_gate, gated_norm, half_swiglu, layer_norm, gelu };
  Floats x, gate;  // [size, heads, rows]
  const float *weight, *bias;
  int size;
  float epsilon;
};

// Of a row. `norm` has only the second.
struct Moments {
  float mean = 0, inverse_deviation = 1;
};

// GELU's approximation by tanh, as x · σ(2u).
LUCE_DEVICE float gelu_tanh(float x) { return x * sigmoid(1.59576912f * x * (1 + 0.044715f * x * x)); }

// The operands of four values in a row. A thread reads several before it uses any, which hides the latency of the reads.
template <Activation::Mode mode>
struct Quad {
  static constexpr bool biased = mode >= Activation::layer_norm, gated = mode >= Activation::swiglu && !biased;
  static constexpr bool weighted = mode == Activation::norm || mode == Activation::gated_norm || mode == Activation::layer_norm;
  float4 x, gate, weight, bias;

  LUCE_DEVICE void read(const Activation & of, int row, int column) {
    const int size = mode == Activation::gated_norm ? 128 : of.size;
    const int head = mode == Activation::sigmoid_gate || mode == Activation::gated_norm ? column / size : 0, within = column - head * size;
    x = as<float4>(of.x.at(row, head) + within);
    if (gated) gate = as<float4>(of.gate.at(row, head) + within);
    if (weighted) weight = as<float4>(of.weight + within);
    if (biased) bias = as<float4>(of.bias + within);
  }

  // The four values times `factor`, in F16. `largest` takes in their magnitudes. With `gated_norm`, the lanes of the warp
  // hold one head of 128.
  LUCE_DEVICE uint2 in_halves(const Activation & of, Moments moments, float factor, float & largest) const {
    if (mode == Activation::gated_norm) factor *= rsqrtf(warp_reduce(dot(x, x), Sum()) / 128 + of.epsilon);
    if (mode == Activation::norm) factor *= moments.inverse_deviation;
    float y[4];
#pragma unroll
    for (int c = 0; c < 4; c++) {
      const auto part = [c](const float4 & v) { return c == 0 ? v.x : c == 1 ? v.y : c == 2 ? v.z : v.w; };
      if (mode == Activation::layer_norm) y[c] = ((part(x) - moments.mean) * moments.inverse_deviation * part(weight) + part(bias)) * factor;
      else if (mode == Activation::gelu) y[c] = gelu_tanh(part(x) + part(bias)) * factor;
      else y[c] = part(x) * factor * (weighted ? part(weight) : 1);
      if (gated) y[c] *= sigmoid(part(gate)) * (mode == Activation::sigmoid_gate ? 1 : part(gate));
      largest = fmaxf(largest, fabsf(y[c]));
    }
    return {halves(y[0], y[1]), halves(y[2], y[3])};
  }
};

// The power of two by which to divide a row with this largest magnitude. Nearly every row fits F16 as it is, but one
// may overflow, or lose bits as subnormals.
LUCE_DEVICE float scale_for_halves(float largest) {
  const bool too_large = largest > 0x1p15f && largest < INFINITY, too_small = largest < 0x1p-6f && largest > 0x1p-100f;
  return too_large || too_small ? __uint_as_float(__float_as_uint(largest) & 0x7f800000) * (too_large ? 0x1p-14f : 1) : 1;
}

}  // namespace luce::gpu
