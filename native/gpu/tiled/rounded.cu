// The tiled product by rounded weights on Ampere, Ada and Blackwell. Nothing is converted, so what bounds it is how often
// a byte is read: from the cache, once for each tile, and from shared memory, once for each warp. A tile therefore has 256
// input rows, and a warp all 64 weight rows of its group by a quarter of those. All warps copy, three stages ahead.
#include <stdexcept>

#include "gpu/hopper/warpgroup.h"
#include "gpu/tiled/result.h"

namespace luce::gpu::tiled {
namespace {

// A stage is a quarter of a step: two slices of 32 columns, each the depth of a matrix instruction.
constexpr int stages = 4, threads = 32 * consumers, most_rows = 256, quarter_rows = most_rows / row_quarters;
constexpr int unit_bytes = unit_rows * step_columns, unit_stage_bytes = unit_bytes / stages, slice_bytes = unit_stage_bytes / 2;

// Shared memory has two panels of inputs, which hold two stages each, and then the stages of weights.
constexpr int input_bytes = most_rows * panel_bytes, weight_stage_bytes = 2 * consumers * unit_stage_bytes;
constexpr int shared_bytes = 2 * input_bytes + stages * weight_stage_bytes;

LUCE_DEVICE int inputs_at(int stage) { return stage / 2 * input_bytes; }
LUCE_DEVICE int weights_at(int stage, int group, int lower, int place) {
  return 2 * input_bytes + stage * weight_stage_bytes + ((2 * group + lower) * run_units + place) * unit_stage_bytes;
}

// A thread's part in the copies. A warp copies the upper and the lower unit at its place, and eight rows of each quarter.
struct Copier {
  const char *inputs, *weights[2];
  int64_t to_next_panel;
  int to_next_step[2], own_input, own_weights, rows_left;

  LUCE_DEVICE Copier(const Work & work, const Item & item) : to_next_panel(int64_t(work.input.capacity) * panel_bytes) {
    const int group = warp_id() / run_units, place = warp_id() % run_units;
    // Eight lanes take rows four apart, whose halves of a panel lie in different banks.
    const int row = 8 * warp_id() + lane_id() / 8 + 4 * (lane_id() / 4 % 2);
    own_input = row * panel_bytes + 16 * (lane_id() % 4 ^ (row & 7)), rows_left = item.rows - row;
    own_weights = weights_at(0, group, 0, place) + 16 * lane_id();
    inputs = work.input.bytes(2 * item.first_step, item.first_row);
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
      const PackedMatrix & matrix = work.source_of(item, lower).matrix;
      const int unit = item.unit + min(work.run_start(group, lower) + place, item.units - 1);
      weights[lower] = matrix.data + matrix.index(unit, item.first_step) * unit_bytes + 16 * lane_id();
      to_next_step[lower] = matrix.units_in(unit / tile_units) * unit_bytes;
    }
  }

  template <int quarters>
  LUCE_DEVICE void copy(char * shared, int stage) {
#pragma unroll
    for (int quarter = 0; quarter < quarters; quarter++) {
      const int at = (own_input ^ panel_bytes / 2 * (stage % 2)) + quarter * quarter_rows * panel_bytes;
      copy_async(shared + inputs_at(stage) + at, inputs + at, quarter + 1 < quarters || quarter * quarter_rows < rows_left);
    }
    if (stage % 2) inputs += to_next_panel;
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
      copy_async(shared + own_weights + weights_at(stage, 0, lower, 0) - weights_at(0, 0, 0, 0), weights[lower] + stage * unit_stage_bytes);
      if (stage == stages - 1) weights[lower] += to_next_step[lower];
    }
  }
};

// A warp has 16 input rows for each quarter of the tile that is in use.
template <int quarters>
struct Slice {
  Fragment weights[run_units], inputs[quarters];

  LUCE_DEVICE void load(char * shared, int stage, int slice) {
    const int lane = lane_id(), group = warp_id() / run_units;
    const char * own = shared + weights_at(0, group, lane / 8 % 2, 0) + lane / 16 * 128 + lane % 8 * 16;
    const Panel panel{shared + inputs_at(stage) + warp_id() % run_units * 16 * quarters * panel_bytes};
#pragma unroll
    for (int i = 0; i < quarters; i++) inputs[i] = panel.right_transposed(i, 2 * (stage % 2) + slice);
#pragma unroll
    for (int place = 0; place < run_units; place++)
      weights[place] = load_matrices<false>(own + stage * weight_stage_bytes + place * unit_stage_bytes + slice * slice_bytes);
  }
};

struct WarpSums {
  static constexpr int most_rows = tiled::most_rows;
  // For each block of eight input rows, those of the four places.
  int at[most_rows / 8][4] = {};

  template <int quarters>
  LUCE_DEVICE void add(const Slice<quarters> & slice) {
#pragma unroll
    for (int block = 0; block < 2 * quarters; block++)
#pragma unroll
      for (int place = 0; place < run_units; place++) {
        const Fragment & inputs = slice.inputs[block / 2];
        multiply_add(at[run_units * block + place], slice.weights[place], inputs.at[2 * (block % 2)], inputs.at[2 * (block % 2) + 1]);
      }
  }

  // A slice is loaded while the one before it is multiplied. The barrier also tells that all have read the stage before.
  template <int quarters>
  LUCE_DEVICE void add_item(const Work & work, const Item & item, char * shared) {
    Copier copier(work, item);
#pragma unroll
    for (int stage = 0; stage < stages - 1; stage++) copier.copy<quarters>(shared, stage), end_copy_group();
    await_copies<stages - 2>(), __syncthreads();
    Slice<quarters> first, second;
    first.load(shared, 0, 0);
#pragma unroll 1
    for (int left = item.end_step - item.first_step; left > 0; left--)
#pragma unroll
      for (int stage = 0; stage < stages; stage++) {
        second.load(shared, stage, 1);
        if (stage == 0 || left > 1) copier.copy<quarters>(shared, (stage + stages - 1) % stages);
        end_copy_group();
        add(first);
        await_copies<stages - 2>(), __syncthreads();
        first.load(shared, (stage + 1) % stages, 0);
        add(second);
      }
  }
};

// Those of one place, as `store` takes them.
struct PlaceSums {
  static constexpr int most_rows = quarter_rows;
  const WarpSums & all;
  int place;
  uint16_t factors[2];

  LUCE_DEVICE const int * of_rows(int block) const { return all.at[run_units * block + place]; }
  LUCE_DEVICE float weight_scale(int lower) const { return scale_of_factor(factors[lower]); }
};

LUCE_DEVICE void store_places(const Work & work, Item item, const WarpSums & sums, const RowHeader * headers) {
  uint16_t factors[run_units][2];
#pragma unroll
  for (int i = 0; i < 2 * run_units; i++) {
    const int unit = item.unit + min(work.run_start(warp_id() / run_units, i % 2) + i / 2, item.units - 1);
    factors[i / 2][i % 2] = work.source_of(item, i % 2).factors[unit * unit_rows + lane_id() / 4];
  }
  const int rows = 16 * ceil_div(item.rows, quarter_rows), first = warp_id() % run_units * rows;
  item.rows = min(item.rows - first, rows);
#pragma unroll
  for (int place = 0; place < run_units; place++) store(work, item, place, PlaceSums{sums, place, {factors[place][0], factors[place][1]}}, headers + first);
}

__global__ void __launch_bounds__(threads, 1) multiply_rounded_items(LUCE_IN_PLACE Work work) {
  if constexpr (lacks_warpgroups) {
    release_next_kernel();
    await_inputs();
    char * shared = shared_memory();
    each_item(work, [&](const Item & item, int index) LUCE_INLINED {
      const RowHeader header = *work.input.header(item.first_row + min(int(threadIdx.x), item.rows - 1));
      WarpSums sums;
      if (item.rows > 3 * quarter_rows) sums.add_item<4>(work, item, shared);
      else if (item.rows > 2 * quarter_rows) sums.add_item<3>(work, item, shared);
      else if (item.rows > quarter_rows) sums.add_item<2>(work, item, shared);
      else sums.add_item<1>(work, item, shared);
      // The headers take the place of the last stage of weights, which the next item fills after its first barrier.
      RowHeader * headers = &as<RowHeader>(shared + weights_at(stages - 1, 0, 0, 0));
      headers[threadIdx.x] = header;
      __syncthreads();
      // Finding the item again leaves its registers to the loop above.
      const Item ended = work.item(computed_here(index));
      if (ended.split < 0 || join_parts(work, ended, sums)) store_places(work, ended, sums, headers);
    });
  }
}

}  // namespace

void multiply_rounded(Gpu & gpu, const Work & work) {
  if (gpu.shared_bytes < shared_bytes) throw std::runtime_error("the card has too little shared memory for tiled products");
  gpu.run(multiply_rounded_items, {std::min(gpu.multiprocessors, work.dense_items()), 1, threads, shared_bytes}, work);
}

}  // namespace luce::gpu::tiled
