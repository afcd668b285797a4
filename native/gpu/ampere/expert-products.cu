// Grouped products: each job multiplies its entries by its expert's packed weights, which go from memory straight to
// tensor-core fragments. A warp has 32 weight rows. The result is in F16, as `half_result_scale` describes.
#include "gpu/experts.h"

namespace luce::gpu {
namespace {

constexpr int warps = 8, warp_rows = 32, block_rows = warps * warp_rows, input_row_bytes = 2 * step_columns;

// use(format's tag, the warp's four units at the first step). `column` is their first in the result.
template <class Use>
LUCE_DEVICE void with_units(const Grouped & op, const ExpertJob & job, int column, Use use) {
  const ExpertStack stack = op.stack_of(job, column);
  const int row = column % op.height, unit = row / tile_rows * tile_units * op.steps() + row % tile_rows / unit_rows;
  with_format(stack.type, [&](auto tag) {
    use(tag, stack.data + job.index * stack.expert_bytes + unit * decltype(tag)::type::unit_bytes);
  });
}

// Two blocks of 16 weight rows by `across` blocks of 8 entries.
template <int across>
struct EntrySums {
  float at[2][across][4] = {};

  // input(block of entries, group) gives the lane's eight values. Blocks past `entries` are skipped.
  template <class Format, class Input>
  LUCE_DEVICE void add_side(const char * units, int side, int entries, Input input) {
    const Format formats[4] = {Format(units, side), Format(units + Format::unit_bytes, side),
                               Format(units + 2 * Format::unit_bytes, side), Format(units + 3 * Format::unit_bytes, side)};
#pragma unroll
    for (int group = 0; group < 4; group++) {
      Fragment left[2][2];
#pragma unroll
      for (int m = 0; m < 2; m++) {
        const Fragment upper = formats[2 * m].group(group), lower = formats[2 * m + 1].group(group);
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

// Bound by latency, then by bandwidth: a warp asks for all that it needs at once.
__global__ void __launch_bounds__(32 * warps, 3) multiply_few(Grouped op) {
  release_next_kernel();
  await_inputs();
  const int jobs = op.routing.totals[1];
  const ExpertJob job = op.routing.jobs[blockIdx.y];
  if (int(blockIdx.y) >= jobs) return;
  const int parts = op.parts(), columns = block_rows / parts, first_column = blockIdx.x * columns;
  const char * input = op.input_of(op.entry(job, lane_id() / 4)) + 16 * (lane_id() % 4);
  EntrySums<1> sums;
  with_units(op, job, first_column + warp_id() / parts * warp_rows, [&](auto tag, const char * units) {
    using Format = typename decltype(tag)::type;
    for (int step = warp_id() % parts; step < op.steps(); step += parts) {
      const char * own = units + step * tile_units * Format::unit_bytes;
      for (int at = 128 * lane_id(); at < 4 * Format::unit_bytes; at += 128 * 32) prefetch(own + at);
#pragma unroll
      for (int side = 0; side < 2; side++)
        sums.add_side<Format>(own, side, few_entries, [&](int, int group) {
          return as<uint4>(input + step * input_row_bytes + 256 * side + 64 * group);
        });
    }
  });

  auto & shared = as<float[warps][few_entries][warp_rows + 4]>(shared_memory());
  sums.each([&](float sum, int row, int entry) { shared[warp_id()][entry][row] = sum; });
  __syncthreads();
  if (warp_id() >= job.count) return;
  uint16_t * out = op.out + int64_t(op.entry(job, warp_id())) * op.out_width + first_column;
  for (int column = lane_id(); column < columns; column += 32) {
    float sum = 0;
    for (int part = 0; part < parts; part++) sum += shared[column / warp_rows * parts + part][warp_id()][lane_id()];
    out[column] = halves(sum / half_result_scale, 0);
  }
}

constexpr int stage_bytes = many_entries * input_row_bytes, result_row_bytes = 2 * block_rows + 16;

// The entries' inputs pass through two stages of shared memory, swizzled as in the narrow product.
__global__ void __launch_bounds__(32 * warps, 2) multiply_many(Grouped op) {
  release_next_kernel();
  await_inputs();
  if (int(blockIdx.y) >= op.routing.totals[1]) return;
  const ExpertJob job = op.routing.jobs[blockIdx.y];
  // A warp moves every eighth entry, and its lane i knows the i-th of those.
  const int own_entry = op.entry(job, warp_id() + warps * (lane_id() % 8)), own_row = own_entry / op.entries_per_input;
  const auto load = [&](int step) {
    char * to = shared_memory() + step % 2 * stage_bytes + warp_id() * input_row_bytes + 16 * (lane_id() ^ 4 * (warp_id() & 1));
    for (int i = 0; warps * i < job.count; i++)
      copy_async(to + i * warps * input_row_bytes, op.input.row(from_lane(own_row, i)) + step * input_row_bytes + 16 * lane_id());
    end_copy_group();
  };
  load(0);
  EntrySums<many_entries / 8> sums;
  with_units(op, job, blockIdx.x * block_rows + warp_id() * warp_rows, [&](auto tag, const char * units) {
    using Format = typename decltype(tag)::type;
    const auto prefetch_step = [&](const char * at) {
      for (int done = 128 * lane_id(); done < 4 * Format::unit_bytes; done += 128 * 32) prefetch(at + done);
    };
    prefetch_step(units);
#pragma unroll 1
    for (int step = 0; step < op.steps(); step++, units += tile_units * Format::unit_bytes) {
      await_copies<0>();
      __syncthreads();
      if (step + 1 < op.steps()) load(step + 1), prefetch_step(units + tile_units * Format::unit_bytes);
      const int row = lane_id() / 4;
      const char * inputs = shared_memory() + step % 2 * stage_bytes + row * input_row_bytes + 16 * (lane_id() % 4);
#pragma unroll 1
      for (int side = 0; side < 2; side++)
        sums.template add_side<Format>(units, side, job.count, [&](int n, int group) {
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
  if (job_rows == few_entries)
    gpu.run(multiply_few, {op.out_width * op.parts() / block_rows, jobs, 32 * warps, 4 * warps * few_entries * (warp_rows + 4)}, op);
  else
    gpu.run(multiply_many, {op.out_width / block_rows, jobs, 32 * warps, 2 * stage_bytes}, op);
}

}  // namespace luce::gpu
