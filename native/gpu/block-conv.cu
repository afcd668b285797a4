// The convolution within blocks of rows, a thread to a value.
#include "gpu/gpu.h"

namespace luce::gpu {
namespace {

constexpr int threads = 256;

__global__ void __launch_bounds__(threads) convolve_blocks(BlockConv op) {
  release_next_kernel();
  await_inputs();
  const int channel = blockIdx.y * threads + threadIdx.x;
  if (channel < op.channels) op.compute(blockIdx.x, channel);
}

}  // namespace

void block_conv(Gpu & gpu, const BlockConv & op, int rows) {
  gpu.run(convolve_blocks, {rows, ceil_div(op.channels, threads), threads, 0}, op);
}

}  // namespace luce::gpu
