// The CPU kernels, which define what each operation means. Thread `thread` of `threads` does its share of a node.
#pragma once

#include "ops/ops.h"

namespace luce::cpu {

void attention_prepare(ggml_tensor * node, int thread, int threads, void *);
void paged_attention(ggml_tensor * node, int thread, int threads, void *);
void causal_conv(ggml_tensor * node, int thread, int threads, void *);
void gated_delta(ggml_tensor * node, int thread, int threads, void *);
void edit_logits(ggml_tensor * node, int thread, int threads, void *);
void sample(ggml_tensor * node, int thread, int threads, void *);

// Only a build with AVX2 has this one.
extern const bool has_avx2;
void few_rows(ggml_tensor * node, int thread, int threads, void *);

}  // namespace luce::cpu
