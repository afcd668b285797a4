#include "cpu/kernels.h"

namespace luce::cpu {

void block_conv(ggml_tensor * node, int thread, int threads, void *) {
  const BlockConv op(node);
  for (int row = thread; row < node->ne[1]; row += threads)
    for (int channel = 0; channel < op.channels; channel++) op.compute(row, channel);
}

}  // namespace luce::cpu
