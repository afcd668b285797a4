// Products of F16 matrices on any card. They go to the BLAS library in the form that it is tuned for, and to Luce's own
// tiles where it lacks the card or the types.
#include "gpu/generic/squares.h"
#include "gpu/half-rows.h"

namespace luce::gpu {
namespace {

constexpr int warps = 4, threads = 32 * warps, block_weights = 32 * warps, block_inputs = 64, step = 64;

using Rows = PaddedRows<step>;

// A thread's share of one step of `count` rows, on its way to shared memory. Past the matrix's edges it has zeros.
template <int count>
struct Staged {
  static constexpr int chunks = step / 8, at_once = threads / chunks;
  uint4 values[count / at_once];

  LUCE_DEVICE void load(const void * matrix, int stride, int first_row, int height, int first_column, int width) {
    const int column = first_column + 8 * (threadIdx.x % chunks);
#pragma unroll
    for (int i = 0; i < count / at_once; i++) {
      const int row = first_row + i * at_once + threadIdx.x / chunks;
      values[i] = {};
      if (row >= height || column >= width) continue;
      // With ROCm 7's vector types, a copy of the whole vector would keep `values` in memory instead of registers.
      const uint4 & x = as<uint4>(static_cast<const uint16_t *>(matrix) + int64_t(row) * stride + column);
      values[i] = {x.x, x.y, x.z, x.w};
    }
  }
  LUCE_DEVICE void store(Rows rows) const {
#pragma unroll
    for (int i = 0; i < count / at_once; i++) as<uint4>(rows.at(i * at_once + threadIdx.x / chunks, 8 * (threadIdx.x % chunks))) = values[i];
  }
};

// Neighbouring blocks have the same weights, which are therefore read from memory once. A warp has 32 rows of them.
__global__ void __launch_bounds__(threads) multiply_halves(Gemm op) {
  release_next_kernel();
  await_inputs();
  const int first_input = blockIdx.x * block_inputs, first_weight = blockIdx.y * block_weights;
  const Rows x{shared_memory()}, weights{x.after(block_inputs)};
  Staged<block_inputs> next_x;
  Staged<block_weights> next_weights;
  const auto load = [&](int column) LUCE_INLINED {
    next_x.load(op.input, op.input_stride, first_input, op.rows, column, op.width);
    next_weights.load(op.weights, op.width, first_weight, op.height, column, op.width);
  };
  Square sums[block_inputs / 16][2];
  load(0);
#pragma unroll 1
  for (int first = 0; first < op.width; first += step) {
    __syncthreads();
    next_x.store(x), next_weights.store(weights);
    __syncthreads();
    load(first + step);
#pragma unroll 1
    for (int column = 0; column < step; column += 16) {
      const Sixteen right[2] = {own_row(weights, 32 * warp_id(), column), own_row(weights, 32 * warp_id() + 16, column)};
#pragma unroll
      for (int m = 0; m < block_inputs / 16; m++)
        if (first_input + 16 * m < op.rows) multiply_add(sums[m], x, 16 * m, column, right);
    }
  }
#pragma unroll
  for (int i = 0; i < block_inputs; i++) {
    const int m = i / 16, n = i / 8 % 2;
    const int row = first_input + 16 * m + Square::row(i % 8), column = first_weight + 32 * warp_id() + 16 * n + Square::column();
    if (row >= op.rows || column >= op.height) continue;
    const int64_t at = int64_t(row) * op.out_stride + column;
    const float sum = op.factor * sums[m][n].at[i % 8] + (op.residual ? op.residual[at] : 0);
    if (op.half_out) static_cast<uint16_t *>(op.out)[at] = halves(sum, 0);
    else static_cast<float *>(op.out)[at] = sum;
  }
}

void multiply_in_tiles(Gpu & gpu, const Gemm & gemm) {
  constexpr int shared_bytes = (block_inputs + block_weights) * Rows::row_bytes;
  gpu.run(multiply_halves, {ceil_div(gemm.rows, block_inputs), ceil_div(gemm.height, block_weights), threads, shared_bytes}, gemm);
}

// A block widens one row of F16 results in place. They lie in the second half of the row's bytes, so that a round's
// stores reach only values that it or an earlier round has read.
__global__ void __launch_bounds__(threads) widen_results(Gemm op) {
  release_next_kernel();
  await_inputs();
  const int64_t start = int64_t(blockIdx.x) * op.out_stride;
  float * row = static_cast<float *>(op.out) + start;
  for (int first = 0; first < op.height; first += 4 * threads) {
    const int i = first + 4 * threadIdx.x;
    const float4 x = four_floats(reinterpret_cast<uint16_t *>(row) + op.height + min(i, op.height - 4), half_result_scale);
    __syncthreads();
    if (i >= op.height) continue;
    const float4 base = op.residual ? as<float4>(op.residual + start + i) : float4{};
    as<float4>(row + i) = {base.x + x.x, base.y + x.y, base.z + x.z, base.w + x.w};
  }
}

// Gives false if the library lacks the card or the types.
bool multiply_through_halves(Gpu & gpu, const Gemm & gemm) {
  Gemm rounded = gemm;
  rounded.out = static_cast<uint16_t *>(gemm.out) + gemm.height, rounded.out_stride *= 2;
  rounded.half_out = true, rounded.factor /= half_result_scale, rounded.residual = nullptr;
  if (!gpu.multiply(rounded)) return false;
  gpu.run(widen_results, {gemm.rows, 1, threads, 0}, gemm);
  return true;
}

}  // namespace

void generic::wide_product(Gpu & gpu, const Gemm & gemm, int exact_columns) {
  if (gemm.half_out || !gpu.blas_wants_half_results) {
    if (!gpu.multiply(gemm)) multiply_in_tiles(gpu, gemm);
    return;
  }
  Gemm first = gemm, rest = gemm;
  first.height -= exact_columns;
  if (first.height == 0 || !multiply_through_halves(gpu, first)) return multiply_in_tiles(gpu, gemm);
  rest.height = exact_columns, rest.out = static_cast<float *>(gemm.out) + first.height;
  rest.weights = static_cast<const uint16_t *>(gemm.weights) + int64_t(first.height) * gemm.width;
  if (gemm.residual) rest.residual += first.height;
  multiply_in_tiles(gpu, rest);
}

}  // namespace luce::gpu
