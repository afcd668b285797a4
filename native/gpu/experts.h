// Grouped products: one launch multiplies the entries of every job by that job's expert. `ops/experts.h` has the words.
#pragma once

#include "gpu/formats/matrix.h"
#include "gpu/half-rows.h"
#include "gpu/tile.h"
#include "ops/experts.h"

namespace luce::gpu {

constexpr int few_entries = 8, many_entries = 64, fewer_entries = 48;

// The most input rows in a tile of a tiled product. A warp that converts its weights itself has registers for fewer.
inline int most_tile_rows(const Gpu & gpu, bool rounded_weights = false) { return gpu.warpgroups || rounded_weights ? 256 : 128; }

// The most entries in a job. In a small step an expert seldom has more than a few. A tiled job converts its expert's
// weights once whatever its size, so it has room for twice an expert's even share.
inline int rows_per_job(const Gpu & gpu, const ggml_tensor * route, int rows) {
  const Routing routing(route);
  if (routing.tiled) {
    int job_rows = 32;
    while (job_rows < most_tile_rows(gpu) && job_rows * routing.experts < 2 * rows * routing.routed) job_rows *= 2;
    return job_rows;
  }
  // Only the generic kernels have the smaller tile that a route node can ask for. Larger jobs add in another order.
  return rows <= 128 || gpu.exact ? few_entries : gpu.generic && call_of(route).params[3] == fewer_entries ? fewer_entries : many_entries;
}

inline int most_jobs(const Routing & routing, int rows, int job_rows) {
  const int entries = rows * routing.picks;
  return std::min(entries, routing.experts + 1 + entries / job_rows);
}

// Packed matrices of one shape, one after another. Their height is a multiple of a tile's.
struct ExpertStack {
  char * data = nullptr;
  ggml_type type = GGML_TYPE_Q8_0;
  bool by_job = false;  // it has a matrix for each job of the launch, instead of one for each expert
  int64_t expert_bytes = 0;

  ExpertStack() = default;
  explicit ExpertStack(const ggml_tensor * t) {
    if (t) data = data_of<char>(t), type = t->type, expert_bytes = t->nb[2];
  }
  LUCE_DEVICE char * matrix_of(const ExpertJob & job) const { return data + (by_job ? int(blockIdx.y) : job.index) * expert_bytes; }
};

struct Grouped {
  Routing routing;
  HalfRows input;
  int entries_per_input;
  ExpertStack stacks[2][3];  // for each matrix, by `ExpertJob::Store`
  int height, out_width;     // of one matrix, and of all side by side
  uint16_t * out;
  int first_job = 0;  // of this launch, whose grid has a row for each job

  // The grid is sized for the most jobs that a step can have, so its last rows have none.
  LUCE_DEVICE bool has_job() const { return first_job + int(blockIdx.y) < routing.totals[1]; }
  LUCE_DEVICE ExpertJob job() const { return routing.jobs[first_job + blockIdx.y]; }
  LUCE_SHARED int steps() const { return input.width / step_columns; }
  LUCE_DEVICE int entry(const ExpertJob & job, int index) const { return routing.order[job.first + min(index, job.count - 1)]; }
  LUCE_DEVICE const char * input_of(int entry) const { return input.row(entry / entries_per_input); }
  // The stack behind a column of the result. This is a loop because an index would move the stacks to local memory.
  LUCE_DEVICE ExpertStack stack_of(const ExpertJob & job, int column) const {
    ExpertStack stack = stacks[0][0];
#pragma unroll
    for (int i = 1; i < 6; i++)
      if (3 * (column / height) + job.store == i) stack = stacks[i / 3][i % 3];
    return stack;
  }
};

namespace ampere {
void expert_product(Gpu & gpu, const Grouped & op, int job_rows, int jobs);
void few_entries_product(Gpu & gpu, const Grouped & op, int jobs);
}
namespace generic {
void expert_product(Gpu & gpu, const Grouped & op, int job_rows, int jobs);
}

}  // namespace luce::gpu
