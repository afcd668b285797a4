// What the kernels that compute a tiled product's input have in common.
#pragma once

#include "gpu/experts.h"
#include "gpu/tiled/input.h"

namespace luce::gpu::tiled {

// Sources: x and gate as [size, heads, rows], the norm's weight, and a routing. With `from_halves` x is the result of
// `halve`, and with `from_bfloats` that of a gated product. With a routing the result has a row for each entry, in the
// order of the jobs; then halves have a row for each row of the step, and BF16 values are in that order already.
// Parameters: extent, mode, epsilon, the form, that for the shared expert's jobs, and how many steps may be set apart.
struct Round {
  enum Mode { norm, sigmoid_gate, gated_norm, from_halves, from_bfloats };
  static constexpr int most_steps = 128;
  Floats x, gate;
  const float * weight;
  HalfRows halves;
  TiledInput out;
  int size, steps, rows;
  float epsilon;
  InputForm form, shared_form;
  int row_threads;  // in `round_rows`: a power of two up to 32, or the whole block
  const ExpertJob * jobs;
  const int32_t *job_count, *order;
  int picks;

  LUCE_DEVICE void prefetch_weight() const {
    if (weight && blockIdx.x == 0)
      for (int i = 32 * threadIdx.x; i < size; i += 32 * blockDim.x) prefetch(weight + i);
  }
  // With a routing, a row of the grid has one job. The grid is sized for the most jobs that a step can have.
  LUCE_DEVICE bool has_job() const { return !jobs || int(blockIdx.y) < *job_count; }
  LUCE_DEVICE ExpertJob job() const { return jobs ? jobs[blockIdx.y] : ExpertJob{ExpertJob::resident, 0, 0, rows}; }
  // The lane's chunk in a row's half panel, which is counted from `first_panel`. `index` is the row's place in its job.
  LUCE_DEVICE char * chunk(int first_panel, int half, int row, int index) const {
    return out.bytes(first_panel + half / 2, row) + 16 * ((4 * (half % 2) + lane_id() % 4) ^ (index & 7));
  }
};

LUCE_DEVICE int first_column(int step, int group) { return step * step_columns + column_of(group / 4, group % 4, 0); }

// The thread's eight values of a group, from an input that has 16 bits for each.
template <Round::Mode mode>
LUCE_DEVICE void read_group(float * to, const Round & op, int row, int step, int group) {
  const char * from = mode == Round::from_halves ? op.halves.row(row) : op.halves.data + int64_t(row) * 2 * op.size;
  const uint4 eight = as<uint4>(from + 2 * first_column(step, group));
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const float2 two = mode == Round::from_halves ? __half22float2(unpacked(word_of(eight, i))) : floats_of_bfloats(word_of(eight, i));
    to[2 * i] = two.x, to[2 * i + 1] = two.y;
  }
}

LUCE_DEVICE void read_eight(float * to, const float * from) {
  const float4 a = as<float4>(from), b = as<float4>(from + 4);
  to[0] = a.x, to[1] = a.y, to[2] = a.z, to[3] = a.w, to[4] = b.x, to[5] = b.y, to[6] = b.z, to[7] = b.w;
}

// Eight values of a head, from its column `first` on, times their weights and gates. Their squares before that are added
// to `squares`.
template <Round::Mode mode>
LUCE_DEVICE void compute_group(float * to, float & squares, const Round & op, int row, int head, int first) {
  float gate[8], weight[8];
  read_eight(to, op.x.at(row, head) + first);
  if (mode != Round::norm) read_eight(gate, op.gate.at(row, head) + first);
  if (mode != Round::sigmoid_gate) read_eight(weight, op.weight + first);
#pragma unroll
  for (int i = 0; i < 8; i++) {
    squares += to[i] * to[i];
    if (mode != Round::sigmoid_gate) to[i] *= weight[i];
    if (mode != Round::norm) to[i] *= sigmoid(gate[i]) * (mode == Round::gated_norm ? gate[i] : 1);
  }
}

// The power of two that takes a row's largest magnitude, given by its bits, to between 128 and 256.
LUCE_DEVICE float size_for_halves(uint32_t largest) { return __uint_as_float(largest & 0x7f800000) / 128; }

// Of four neighbouring lanes, lane t gets word t of each.
LUCE_DEVICE uint4 transposed(const uint32_t * words) {
  uint32_t w[4] = {words[0], words[1], words[2], words[3]};
#pragma unroll
  for (int distance = 1; distance < 4; distance *= 2)
#pragma unroll
    for (int i = 0; i < 4; i++) {
      if (i & distance) continue;
      const bool second = lane_id() & distance;
      const uint32_t got = __shfl_xor_sync(~0u, second ? w[i] : w[i + distance], distance);
      w[i] = second ? got : w[i], w[i + distance] = second ? w[i + distance] : got;
    }
  return {w[0], w[1], w[2], w[3]};
}

// To the form `halves`, for `jobs` jobs of up to `job_rows` rows.
void round_exactly(Gpu & gpu, const Round & op, Round::Mode mode, int job_rows, int jobs);

}  // namespace luce::gpu::tiled
