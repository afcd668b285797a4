// The CPU kernels, which are the reference for their GPU kernels. Thread `thread` of `threads` does its share of a node.
#pragma once

#include "ops/ops.h"

namespace luce::cpu {

void attention_prepare(ggml_tensor * node, int thread, int threads, void *);
void paged_attention(ggml_tensor * node, int thread, int threads, void *);
void causal_conv(ggml_tensor * node, int thread, int threads, void *);
void block_conv(ggml_tensor * node, int thread, int threads, void *);
void gated_delta(ggml_tensor * node, int thread, int threads, void *);
void edit_logits(ggml_tensor * node, int thread, int threads, void *);
void sample(ggml_tensor * node, int thread, int threads, void *);

// Only a build with AVX2 has this one.
extern const bool has_avx2;
void few_rows(ggml_tensor * node, int thread, int threads, void *);

// All of them, as built for one instruction set.
struct Kernels {
  ggml_custom_op_t attention_prepare, paged_attention, causal_conv, block_conv, gated_delta, edit_logits, sample, few_rows;
  bool has_avx2;
};

}  // namespace luce::cpu

extern "C" __attribute__((visibility("default"))) const luce::cpu::Kernels * luce_cpu_kernels();
