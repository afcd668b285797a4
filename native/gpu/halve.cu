// Computes a product's input in one pass: norm, gate and activation, and the conversion to F16. A block has one row.
#include "gpu/activation.h"
#include "gpu/half-rows.h"

namespace luce::gpu {
namespace {

// Sources: x and gate as [size, heads, rows], the norm's weight, and a bias. Parameters: extent, mode, epsilon.
// With `half_swiglu`, the first source is a product's F16 result, whose rows are the gate and then x, and the second is
// that product's input, for its scales. Each row of that input gave `repeats` rows of the result, one for each expert,
// and the extent counts the input's rows.
struct Halve : Activation {
  HalfRows out, first_input;
  int repeats;
};

// Without `centred`, the mean counts as zero.
template <bool centred>
LUCE_DEVICE Moments moments_of(const Halve & op) {
  const float * row = op.x.at(blockIdx.x);
  float sum = 0, squares = 0;
  for (int i = 4 * threadIdx.x; centred && i < op.size; i += 4 * blockDim.x) sum += dot(as<float4>(row + i), {1, 1, 1, 1});
  const float mean = centred ? block_reduce(sum, Sum(), shared_memory()) / op.size : 0;
#pragma unroll 4
  for (int i = 4 * threadIdx.x; i < op.size; i += 4 * blockDim.x) {
    const float4 x = as<float4>(row + i), rest = {x.x - mean, x.y - mean, x.z - mean, x.w - mean};
    squares += dot(rest, rest);
  }
  return {mean, rsqrtf(block_reduce(squares, Sum(), shared_memory()) / op.size + op.epsilon)};
}

template <Halve::Mode mode>
constexpr int quads_at_once = mode == Halve::gated_norm || mode == Halve::layer_norm ? 2 : 5;

// Writes the row times `factor`, and gives the largest magnitude that this thread saw. With `finds_moments`, the block
// must hold the whole row at once.
template <Halve::Mode mode>
LUCE_DEVICE float write_row(const Halve & op, Moments moments, bool finds_moments, float factor) {
  constexpr int at_once = quads_at_once<mode>;
  const int row = blockIdx.x, stride = 4 * blockDim.x, width = op.out.width;
  const uint16_t * both = reinterpret_cast<const uint16_t *>(op.x.data) + int64_t(row) * 2 * width;
  const float half_scale = mode == Halve::half_swiglu ? half_result_scale * op.first_input.scale(row / op.repeats) : 1;
  float largest = 0;
  for (int done = 0; done < width; done += at_once * stride) {
    const int first = done + 4 * threadIdx.x;
    Quad<mode> quads[at_once];
    float squares = 0;
#pragma unroll
    for (int j = 0; j < at_once; j++) {
      const int i = first + j * stride;
      if (i >= width) quads[j].x = {};
      else if (mode != Halve::half_swiglu) quads[j].read(op, row, i);
      else quads[j].gate = four_floats(both + i, half_scale), quads[j].x = four_floats(both + width + i, half_scale);
    }
    if (finds_moments) {
      for (const Quad<mode> & quad : quads) squares += dot(quad.x, quad.x);
      moments.inverse_deviation = rsqrtf(block_reduce(squares, Sum(), shared_memory()) / op.size + op.epsilon);
    }
#pragma unroll
    for (int j = 0; j < at_once; j++)
      if (first + j * stride < width) as<uint2>(op.out.row(row) + 2 * (first + j * stride)) = quads[j].in_halves(op, moments, factor, largest);
  }
  return largest;
}

template <Halve::Mode mode>
__global__ void __launch_bounds__(1024) halve_rows(Halve op) {
  release_next_kernel();
  if (op.weight && blockIdx.x == 0)
    for (int i = 32 * threadIdx.x; i < op.size; i += 32 * blockDim.x) prefetch(op.weight + i);
  await_inputs();
  const bool at_once = mode == Halve::norm && op.size <= 4 * quads_at_once<mode> * int(blockDim.x);
  const bool has_norm = mode == Halve::norm || mode == Halve::layer_norm;
  const Moments moments = has_norm && !at_once ? moments_of<mode == Halve::layer_norm>(op) : Moments{};
  // A row that does not fit F16 as it is gets written again.
  float scale = 1;
#pragma unroll 1
  for (int pass = 0; pass == 0 || (pass == 1 && scale != 1); pass++) {
    const float largest = block_reduce(write_row<mode>(op, moments, at_once, 1 / scale), Largest(), shared_memory());
    if (pass == 0) scale = scale_for_halves(largest);
  }
  if (threadIdx.x == 0) op.out.scale(blockIdx.x) = scale;
}

}  // namespace

void halve(Gpu & gpu, const ggml_tensor * node, int rows) {
  const double * params = call_of(node).params;
  const ggml_tensor * first_input = params[1] == Halve::half_swiglu ? node->src[1] : node;
  const Activation activation{Floats::heads(node->src[0]),  Floats::heads(node->src[1]), data_of<float>(node->src[2]),
                              data_of<float>(node->src[3]), int(node->src[0]->ne[0]),    float(params[2])};
  const Halve op{activation, HalfRows(node), HalfRows(first_input), int(node->ne[1] / first_input->ne[1])};
  rows *= op.repeats;
  void (*const kernels[])(Halve) = {halve_rows<Halve::plain>, halve_rows<Halve::norm>, halve_rows<Halve::swiglu>,
                                    halve_rows<Halve::sigmoid_gate>, halve_rows<Halve::gated_norm>, halve_rows<Halve::half_swiglu>,
                                    halve_rows<Halve::layer_norm>, halve_rows<Halve::gelu>};
  // A few rows are bound by latency, so a large block reads each at once. Many are bound by bandwidth, and want small blocks.
  // A norm's sum depends on the size of the block.
  const int max_threads = rows > 2 * gpu.multiprocessors && !gpu.exact ? 256 : 1024;
  const bool has_three_operands = params[1] == Halve::gated_norm || params[1] == Halve::layer_norm;
  const int at_once = has_three_operands ? quads_at_once<Halve::gated_norm> : quads_at_once<Halve::plain>;
  const int threads = std::min(max_threads, 32 * ceil_div(op.out.width, 32 * 4 * at_once));
  gpu.run(kernels[int(params[1])], {rows, 1, threads, 128}, op);
}

}  // namespace luce::gpu
