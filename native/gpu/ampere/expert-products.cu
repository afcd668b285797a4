// Grouped products of a large step: each job multiplies its entries by its expert's packed weights, which go from
// memory straight to tensor-core fragments. A warp has 32 weight rows. The result is in F16, as `half_result_scale` describes.
#include "gpu/experts.h"

namespace luce::gpu {
namespace {

constexpr int warps = 8, warp_rows = 32, block_rows = warps * warp_rows, input_row_bytes = 2 * step_columns;

// A warp's four units, one below the other, at one step.
template <class F>
struct Units {
  using Format = F;
  const char * first;
  int steps;

  LUCE_DEVICE const char * at(int i) const { return first + i * Format::unit_bytes * (Format::quantised ? 1 : steps); }
  LUCE_DEVICE Units later(int count) const {
    return {first + count * (Format::quantised ? tile_units * Format::unit_bytes : Format::unit_bytes / unit_rows), steps};
  }
  LUCE_DEVICE void prefetch_all() const {
    if constexpr (Format::quantised)
      for (int done = 128 * lane_id(); done < 4 * Format::unit_bytes; done += 128 * 32) prefetch(first + done);
    else
      for (int i = 0; i < 4; i++) prefetch(at(i) + 128 * (lane_id() % 4));
  }
};

// Calls `use` with the warp's units at the first step. `column` is their first in the result.
template <class Use>
LUCE_DEVICE void with_units(const Grouped & op, const ExpertJob & job, int column, Use use) {
  const ExpertStack stack = op.stack_of(job, column);
  const PackedMatrix matrix(stack.matrix_of(job), stack.type, op.height / unit_rows, op.steps());
  const int row = column % op.height / unit_rows;
  with_format<4>(stack.type, [&](auto tag) {
    using Format = typename decltype(tag)::type;
    use(Units<Format>{matrix.unit<Format>(row, 0), matrix.steps});
  });
}

// Two blocks of 16 weight rows by `across` blocks of 8 entries.
struct EntrySums {
  static constexpr int across = many_entries / 8;
  float at[2][across][4] = {};

  // input(block of entries, group) gives the lane's eight values. Blocks past `entries` are skipped.
  template <class Format, class Input>
  LUCE_DEVICE void add_side(Units<Format> units, int side, const char * codebook, int entries, Input input) {
    const auto unit = [&](int i) { return Format(units.at(i), side, codebook); };
    const Format formats[4] = {unit(0), unit(1), unit(2), unit(3)};
#pragma unroll
    for (int group = 0; group < 4; group++) {
      Fragment left[2][2];
#pragma unroll
      for (int m = 0; m < 2; m++) {
        const Fragment upper = formats[2 * m].fragment(group), lower = formats[2 * m + 1].fragment(group);
        left[m][0] = {{upper.at[0], lower.at[0], upper.at[1], lower.at[1]}};
        left[m][1] = {{upper.at[2], lower.at[2], upper.at[3], lower.at[3]}};
      }
#pragma unroll
      for (int n = 0; n < across; n++) {
        if (n > 0 && n / 2 * 16 >= entries) break;
        const uint4 x = input(n, group);
        multiply_add(at[0][n], left[0][0], x.x, x.y), multiply_add(at[1][n], left[1][0], x.x, x.y);
        multiply_add(at[0][n], left[0][1], x.z, x.w), multiply_add(at[1][n], left[1][1], x.z, x.w);
      }
    }
  }

  // visit(sum, weight row, entry)
  template <class Visit>
  LUCE_DEVICE void each(Visit visit) const {
#pragma unroll
    for (int m = 0; m < 2; m++)
#pragma unroll
      for (int n = 0; n < across; n++)
#pragma unroll
        for (int i = 0; i < 4; i++) visit(at[m][n][i], 16 * m + lane_id() / 4 + 8 * (i / 2), 8 * n + 2 * (lane_id() % 4) + i % 2);
  }
};

constexpr int stage_bytes = many_entries * input_row_bytes, result_row_bytes = 2 * block_rows + 16;

// The entries' inputs pass through two stages of shared memory, swizzled as in the narrow product. The codebook
// lies after them.
__global__ void __launch_bounds__(32 * warps, 2) multiply_many(Grouped op) {
  release_next_kernel();
  await_inputs();
  if (!op.has_job()) return;
  const ExpertJob job = op.job();
  // A warp copies every eighth entry of the job, and its lane i holds the number of the i-th of those.
  const int own_entry = op.entry(job, warp_id() + warps * (lane_id() % 8)), own_row = own_entry / op.entries_per_input;
  const auto load = [&](int step) {
    char * to = shared_memory() + step % 2 * stage_bytes + warp_id() * input_row_bytes + 16 * (lane_id() ^ 4 * (warp_id() & 1));
    for (int i = 0; warps * i < job.count; i++)
      copy_async(to + i * warps * input_row_bytes, op.input.row(from_lane(own_row, i)) + step * input_row_bytes + 16 * lane_id());
    end_copy_group();
  };
  load(0);
  EntrySums sums;
  with_units(op, job, blockIdx.x * block_rows + warp_id() * warp_rows, [&](auto units) {
    using Format = typename decltype(units)::Format;
    char * codebook = shared_memory() + 2 * stage_bytes;
    units.prefetch_all();
    if constexpr (Format::codebook_bytes > 0) Format::copy_codebook(codebook, 32 * warps);
#pragma unroll 1
    for (int step = 0; step < op.steps(); step++, units = units.later(1)) {
      await_copies<0>();
      __syncthreads();
      if (step + 1 < op.steps()) load(step + 1), units.later(1).prefetch_all();
      const int row = lane_id() / 4;
      const char * inputs = shared_memory() + step % 2 * stage_bytes + row * input_row_bytes + 16 * (lane_id() % 4);
#pragma unroll 1
      for (int side = 0; side < 2; side++)
        sums.add_side(units, side, codebook, job.count, [&](int n, int group) {
          return as<uint4>(inputs + 8 * n * input_row_bytes + 256 * side + 64 * (group ^ (row & 1)));
        });
    }
  });

  __syncthreads();
  sums.each([&](float sum, int row, int entry) {
    as<uint16_t>(shared_memory() + entry * result_row_bytes + 2 * (warp_id() * warp_rows + row)) = halves(sum / half_result_scale, 0);
  });
  __syncthreads();
  for (int i = 0, index = warp_id(); index < job.count; i++, index += warps)
    store_global(op.out + int64_t(from_lane(own_entry, i)) * op.out_width + blockIdx.x * block_rows + 8 * lane_id(),
                 as<uint4>(shared_memory() + index * result_row_bytes + 16 * lane_id()));
}

}  // namespace

void ampere::expert_product(Gpu & gpu, const Grouped & op, int job_rows, int jobs) {
  if (job_rows == few_entries) return few_entries_product(gpu, op, jobs);
  gpu.run(multiply_many, {op.out_width / block_rows, jobs, 32 * warps, 2 * stage_bytes + max_codebook_bytes}, op);
}

}  // namespace luce::gpu
