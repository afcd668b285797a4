#pragma once

#include "gpu/formats.h"
#include "gpu/half-rows.h"
#include "gpu/tile.h"
#include "ops/experts.h"

namespace luce::gpu {

constexpr int few_entries = 8, many_entries = 64;

// The most entries in a job. In a small step an expert seldom has more than a few.
LUCE_SHARED int rows_per_job(int rows) { return rows <= 128 ? few_entries : many_entries; }

// Packed matrices of one shape, one after another. Each is whole tiles.
struct ExpertStack {
  char * data = nullptr;
  ggml_type type = GGML_TYPE_Q8_0;
  int64_t expert_bytes = 0;

  ExpertStack() = default;
  explicit ExpertStack(const ggml_tensor * t) {
    if (t) data = data_of<char>(t), type = t->type, expert_bytes = t->nb[2];
  }
};

}  // namespace luce::gpu
