// The operands of a wide product in E4M3, which has three bits of mantissa. Each input row is scaled to the format's
// range. Weights share one scale, and saturate at ±28. In both, every 64 columns are stored as eights in the order
// 0 4 1 5 2 6 3 7, so that a lane's two groups are one store.
#include "gpu/fp8.h"

namespace luce::gpu {
namespace {

constexpr float largest_fp8 = 448, weight_factor = 16;
constexpr int input_threads = 256;

LUCE_DEVICE uint32_t two_fp8(Halves pair, float factor) {
  const float2 x = __half22float2(unpacked(pair));
#if defined(LUCE_PTX) && __CUDA_ARCH__ >= 890
  uint16_t both;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(both) : "f"(x.y * factor), "f"(x.x * factor));
  return both;
#else
  const auto one = [](float value) -> uint32_t {
    const float size = fminf(fabsf(value), largest_fp8);
    const uint32_t bits = __float_as_uint(size), sign = __float_as_uint(value) >> 31 << 7;
    if (value != value) return 0x7f;
    return sign | (size < 0x1p-6f ? uint32_t(rintf(size * 512)) : ((bits + 0x7ffff + (bits >> 20 & 1)) >> 20) - (120 << 3));
  };
  return one(x.x * factor) | one(x.y * factor) << 8;
#endif
}

LUCE_DEVICE uint4 sixteen_fp8(const Fragment & a, const Fragment & b, float factor) {
  const auto four = [&](const Fragment & f, int i) { return two_fp8(f.at[i], factor) | two_fp8(f.at[i + 1], factor) << 16; };
  return {four(a, 0), four(a, 2), four(b, 0), four(b, 2)};
}

struct Weights {
  PackedMatrix matrix;
  char * out;
  float * scales;
};

__global__ void __launch_bounds__(32 * side_warps) round_weights(Weights op) {
  release_next_kernel();
  with_warps_side<4>(op.matrix, [&](const auto & format, int64_t row, int step, int side) {
    char * out = op.out + (row * op.matrix.steps + step) * step_columns + 128 * side + 16 * (lane_id() % 4);
    await_inputs();
#pragma unroll
    for (int pair = 0; pair < 2; pair++)
      store_global(out + 64 * pair, sixteen_fp8(format.fragment(2 * pair), format.fragment(2 * pair + 1), weight_factor));
    if (step == 0 && side == 0 && lane_id() % 4 == 0) op.scales[row] = 1 / weight_factor;
  });
}

struct Inputs {
  HalfRows input;
  char * out;
  float * scales;
};

__global__ void __launch_bounds__(input_threads) round_inputs(Inputs op) {
  release_next_kernel();
  await_inputs();
  const int width = op.input.width;
  const auto eight_at = [&](int column) {
    const uint4 x = as<uint4>(op.input.row(blockIdx.x) + 2 * column);
    return Fragment{{x.x, x.y, x.z, x.w}};
  };
  float largest = 0x1p-24f;
#pragma unroll 4
  for (int column = 8 * threadIdx.x; column < width; column += 8 * input_threads)
    for (const Halves pair : eight_at(column).at) {
      const float2 x = __half22float2(unpacked(pair));
      largest = fmaxf(largest, fmaxf(fabsf(x.x), fabsf(x.y)));
    }
  largest = block_reduce(largest, Largest(), shared_memory());
  if (threadIdx.x == 0) op.scales[blockIdx.x] = largest / largest_fp8;
  const float factor = largest_fp8 / largest;
  for (int at = 16 * threadIdx.x; at < width; at += 16 * input_threads) {
    const int column = at / 64 * 64 + at % 64 / 2;
    store_global(op.out + int64_t(blockIdx.x) * width + at, sixteen_fp8(eight_at(column), eight_at(column + 32), factor));
  }
}

}  // namespace

void round_to_fp8(Gpu & gpu, const Product & product, const std::vector<PackedMatrix> & matrices, char * workspace, Gemm & gemm) {
  char * const inputs = workspace + int64_t(gemm.height) * gemm.width;
  float * const scales = reinterpret_cast<float *>(inputs + int64_t(gemm.rows) * gemm.width);
  gpu.run(round_inputs, {gemm.rows, 1, input_threads, 128}, Inputs{product.input, inputs, scales + gemm.height});
  int64_t row = 0;
  for (const PackedMatrix & matrix : matrices) {
    gpu.run(round_weights, grid_of_sides(matrix), Weights{matrix, workspace + row * gemm.width, scales + row});
    row += matrix.units * unit_rows;
  }
  gemm.input = inputs, gemm.input_stride = gemm.width;
  gemm.weight_scales = scales, gemm.input_scales = scales + gemm.height;
}

}  // namespace luce::gpu
