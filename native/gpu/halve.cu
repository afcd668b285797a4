// Computes a product's input in one pass: norm, gate and activation, and the conversion to F16. A block has one row.
#include "gpu/half-rows.h"

namespace luce::gpu {
namespace {

// Sources: x and gate as [size, heads, rows], the norm's weight, and a bias. Parameters: extent, mode, epsilon.
// With `half_swiglu`, the first source is a product's F16 result, whose rows are the gate and then x, and the second is
// that product's input, for its scales. Each row of that input gave `repeats` rows of the result, one for each expert,
// and the extent counts the input's rows.
struct Halve {
  enum Mode { plain, norm, swiglu, sigmoid_gate, gated_norm, half_swiglu, layer_norm, gelu };
  Floats x, gate;
  const float * weight;
  HalfRows out;
  int size;
  float epsilon;
  HalfRows first_input;
  int repeats;
  const float * bias;
};

// Of a row, for `layer_norm`.
struct Moments {
  float mean = 0, inverse_deviation = 1;
};

LUCE_DEVICE Moments moments_of(const Halve & op) {
  const float * row = op.x.at(blockIdx.x);
  float sum = 0, squares = 0;
  for (int i = 4 * threadIdx.x; i < op.size; i += 4 * blockDim.x) sum += dot(as<float4>(row + i), {1, 1, 1, 1});
  const float mean = block_reduce(sum, Sum(), shared_memory()) / op.size;
  for (int i = 4 * threadIdx.x; i < op.size; i += 4 * blockDim.x) {
    const float4 x = as<float4>(row + i), centred = {x.x - mean, x.y - mean, x.z - mean, x.w - mean};
    squares += dot(centred, centred);
  }
  return {mean, rsqrtf(block_reduce(squares, Sum(), shared_memory()) / op.size + op.epsilon)};
}

// GELU's approximation by tanh, as x · σ(2u).
LUCE_DEVICE float gelu_tanh(float x) { return x * sigmoid(1.59576912f * x * (1 + 0.044715f * x * x)); }

// A thread reads this many runs of four values before it uses any, which hides the latency of the reads.
template <Halve::Mode mode>
constexpr int quads_at_once = mode == Halve::gated_norm || mode == Halve::layer_norm ? 2 : 5;

// Writes the row times `factor`, and gives the largest magnitude that this thread saw.
template <Halve::Mode mode>
LUCE_DEVICE float write_row(const Halve & op, Moments moments, float factor) {
  constexpr bool biased = mode >= Halve::layer_norm, gated = mode >= Halve::swiglu && !biased;
  constexpr bool weighted = mode == Halve::norm || mode == Halve::gated_norm || mode == Halve::layer_norm;
  constexpr bool has_heads = mode == Halve::sigmoid_gate || mode == Halve::gated_norm;
  constexpr int at_once = quads_at_once<mode>;
  const int row = blockIdx.x, stride = 4 * blockDim.x, width = op.out.width;
  const uint16_t * both = reinterpret_cast<const uint16_t *>(op.x.data) + int64_t(row) * 2 * width;
  const float half_scale = mode == Halve::half_swiglu ? half_result_scale * op.first_input.scale(row / op.repeats) : 1;
  float largest = 0;
  for (int first = 4 * threadIdx.x; first < width; first += at_once * stride) {
    float4 x[at_once], gate[at_once], weight[at_once], bias[at_once];
#pragma unroll
    for (int j = 0; j < at_once; j++) {
      const int i = first + j * stride, size = mode == Halve::gated_norm ? 128 : op.size;
      if (i >= width) continue;
      if (mode == Halve::half_swiglu) {
        gate[j] = four_floats(both + i, half_scale), x[j] = four_floats(both + width + i, half_scale);
        continue;
      }
      const int head = has_heads ? i / size : 0, within = i - head * size;
      x[j] = as<float4>(op.x.at(row, head) + within);
      if (gated) gate[j] = as<float4>(op.gate.at(row, head) + within);
      if (weighted) weight[j] = as<float4>(op.weight + within);
      if (biased) bias[j] = as<float4>(op.bias + within);
    }
#pragma unroll
    for (int j = 0; j < at_once; j++) {
      if (first + j * stride >= width) continue;
      float scale = factor, y[4];
      // The lanes of a warp hold four values each, which is exactly one head of 128.
      if (mode == Halve::gated_norm) scale *= rsqrtf(warp_reduce(dot(x[j], x[j]), Sum()) / 128 + op.epsilon);
#pragma unroll
      for (int c = 0; c < 4; c++) {
        const auto part = [c](const float4 & v) { return c == 0 ? v.x : c == 1 ? v.y : c == 2 ? v.z : v.w; };
        if (mode == Halve::layer_norm)
          y[c] = ((part(x[j]) - moments.mean) * moments.inverse_deviation * part(weight[j]) + part(bias[j])) * scale;
        else if (mode == Halve::gelu) y[c] = gelu_tanh(part(x[j]) + part(bias[j])) * scale;
        else y[c] = part(x[j]) * scale * (weighted ? part(weight[j]) : 1);
        if (gated) y[c] *= sigmoid(part(gate[j])) * (mode == Halve::sigmoid_gate ? 1 : part(gate[j]));
        largest = fmaxf(largest, fabsf(y[c]));
      }
      as<uint2>(op.out.row(row) + 2 * (first + j * stride)) = {halves(y[0], y[1]), halves(y[2], y[3])};
    }
  }
  return largest;
}

template <Halve::Mode mode>
__global__ void __launch_bounds__(1024) halve_rows(Halve op) {
  release_next_kernel();
  if (op.weight && blockIdx.x == 0)
    for (int i = 32 * threadIdx.x; i < op.size; i += 32 * blockDim.x) prefetch(op.weight + i);
  await_inputs();
  float factor = 1, scale = 1;
  if (mode == Halve::norm) {
    float squares = 0;
#pragma unroll 4
    for (int i = 4 * threadIdx.x; i < op.size; i += 4 * blockDim.x) {
      const float4 x = as<float4>(op.x.at(blockIdx.x) + i);
      squares += dot(x, x);
    }
    factor = rsqrtf(block_reduce(squares, Sum(), shared_memory()) / op.size + op.epsilon);
  }
  const Moments moments = mode == Halve::layer_norm ? moments_of(op) : Moments{};
  // Nearly every row fits F16 as it is. One that would overflow, or lose bits as subnormals, is written again.
  const float largest = block_reduce(write_row<mode>(op, moments, factor), Largest(), shared_memory());
  const bool too_large = largest > 0x1p15f && largest < INFINITY, too_small = largest < 0x1p-6f && largest > 0x1p-100f;
  if (too_large || too_small) {
    scale = __uint_as_float(__float_as_uint(largest) & 0x7f800000) * (too_large ? 0x1p-14f : 1);
    write_row<mode>(op, moments, factor / scale);
  }
  if (threadIdx.x == 0) op.out.scale(blockIdx.x) = scale;
}

}  // namespace

void halve(Gpu & gpu, const ggml_tensor * node, int rows) {
  const double * params = call_of(node).params;
  const ggml_tensor * first_input = params[1] == Halve::half_swiglu ? node->src[1] : node;
  const Halve op{Floats::heads(node->src[0]), Floats::heads(node->src[1]), data_of<float>(node->src[2]),
                 HalfRows(node),              int(node->src[0]->ne[0]),    float(params[2]),
                 HalfRows(first_input),       int(node->ne[1] / first_input->ne[1]), data_of<float>(node->src[3])};
  rows *= op.repeats;
  void (*const kernels[])(Halve) = {halve_rows<Halve::plain>, halve_rows<Halve::norm>, halve_rows<Halve::swiglu>,
                                    halve_rows<Halve::sigmoid_gate>, halve_rows<Halve::gated_norm>, halve_rows<Halve::half_swiglu>,
                                    halve_rows<Halve::layer_norm>, halve_rows<Halve::gelu>};
  // A few rows are bound by latency, so a large block reads each at once. Many are bound by bandwidth, and want small blocks.
  const int max_threads = rows > 2 * gpu.multiprocessors ? 256 : 1024;
  const bool has_three_operands = params[1] == Halve::gated_norm || params[1] == Halve::layer_norm;
  const int at_once = has_three_operands ? quads_at_once<Halve::gated_norm> : quads_at_once<Halve::plain>;
  const int threads = std::min(max_threads, 32 * ceil_div(op.out.width, 32 * 4 * at_once));
  gpu.run(kernels[int(params[1])], {rows, 1, threads, 128}, op);
}

}  // namespace luce::gpu
