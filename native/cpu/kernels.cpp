#include "cpu/kernels.h"

const luce::cpu::Kernels * luce_cpu_kernels() {
  using namespace luce::cpu;
  static const Kernels all{attention_prepare, paged_attention, causal_conv, block_conv, gated_delta,
                           edit_logits,       sample,          few_rows,    has_avx2};
  return &all;
}
