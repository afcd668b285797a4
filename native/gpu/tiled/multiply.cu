// Tiled products. Each multiprocessor gets one block, which takes items in turn. Eight warps turn their weights into
// fragments in registers, and multiply. Their two groups run out of step, so that one converts while the other has the
// tensor cores. One warp for each group copies its weights to a ring in shared memory, and one more copies the inputs.
#include <stdexcept>

#include "gpu/narrow.h"
#include "gpu/tiled/sums.h"

namespace luce::gpu::tiled {
namespace {

constexpr int most_stages = 24, barriers_bytes = 1024;

struct Barriers {
  StageBarriers inputs[most_stages], weights[most_stages];
  Barrier head_start;
};
static_assert(sizeof(Barriers) <= barriers_bytes);

// Shared memory has the barriers, the inputs' ring, the weights' ring and the codebooks. A stage of inputs is one panel
// or four, and after an item's steps comes one with its rows' headers. A stage of weights is one group's part of a step.
struct Multiply {
  Work work;
  int input_stages, input_stage_bytes, weight_stages, weight_stage_bytes;
};

// A lone warp needs several cycles for each instruction, so the addresses are found once for an item.
LUCE_DEVICE void produce_weights(const Work & work, Ring ring, int group) {
  if (work.sources[0].matrix.type == rounded_type) await_inputs();
  // Weights that no other tile needs should not push the step's activations and code out of the cache. In a small step,
  // most experts have one job.
  const bool read_once = work.jobs ? work.job_rows <= 64 : work.row_tiles == 1;
  ring.at.stage = group;
  each_item(work, [&](const Item & item, int) {
    const char * from[2];
    int bytes[2], to_next_step[2];
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
      const PackedMatrix & matrix = work.source_of(item, lower).matrix;
      const int start = work.run_start(group, lower);
      from[lower] = matrix.data + matrix.index(item.unit + start, item.first_step) * matrix.unit_bytes;
      bytes[lower] = max(0, min(item.units - start, run_units)) * matrix.unit_bytes;
      to_next_step[lower] = matrix.units_in((item.unit + start) / tile_units) * matrix.unit_bytes;
    }
#pragma unroll 1
    for (int left = item.end_step - item.first_step; left > 0; left--, ring.advance(), ring.advance()) {
      char * to = ring.await_empty();
      const Run upper{to, from[0], bytes[0]}, lower{to + ring.stage_bytes / 2, from[1], bytes[1]};
      if (read_once) ring.filled().stream_in<true>(upper, lower);
      else ring.filled().stream_in<false>(upper, lower);
      from[0] += to_next_step[0], from[1] += to_next_step[1];
    }
  });
}

template <class Sums>
LUCE_DEVICE void produce_inputs(const Work & work, Ring ring) {
  constexpr int panels = panels_per_step(Sums::form);
  await_inputs();
  each_item(work, [&](const Item & item, int) {
#pragma unroll 1
    for (int panel = panels * item.first_step; panel < panels * item.end_step; panel += Sums::stage_panels, ring.advance()) {
      char * to = ring.await_empty();
      const auto run = [&](int i) -> Run { return {to + i * work.tile_rows * panel_bytes, work.input.bytes(panel + i, item.first_row), item.rows * panel_bytes}; };
      const Run scales{to + work.tile_rows * panel_bytes, &as<char>(work.input.block_scales(panel, item.first_row)), 16 * item.rows};
      if constexpr (Sums::stage_panels == 4) ring.filled().stream_in<false>(run(0), run(1), run(2), run(3));
      else ring.filled().stream_in<false>(run(0), Sums::form == InputForm::blocks ? scales : Run{});
    }
    char * to = ring.await_empty();
    ring.filled().stream_in<false>({to, &as<char>(work.input.header(item.first_row)), 16 * item.rows});
    ring.advance();
    // A row of the tile is four lines of the residual.
    const int column = 32 * (lane_id() % 4);
    for (int row = lane_id() / 4; work.residual && item.part == 0 && row < item.rows && column < unit_rows * item.units; row += 8)
      prefetch(work.residual + int64_t(item.first_row + row) * work.out_stride + item.column + column);
  });
}

template <class Sums>
LUCE_DEVICE void consume(const Work & work, Feed feed, char * shared) {
  const int warp = uniform(warp_id()), group = warp / run_units, place = warp % run_units;
  feed.weights.at.stage = group;
  if (group == 1) feed.head_start->await(0);
  feed.owes_head_start = group == 0;
  each_item(work, [&](const Item & item, int index) LUCE_INLINED {
    Sums sums;
#pragma unroll
    for (int lower = 0; lower < 2; lower++)
      sums.open(lower, work.source_of(item, lower), (item.unit + min(work.run_start(group, lower) + place, item.units - 1)) * unit_rows + lane_id() / 4);
    const Source & source = work.sources[item.source];
    feed.own_unit = place * source.matrix.unit_bytes, feed.codebook = shared + source.codebook_at;
    const bool idle = Sums::skips_idle_warps && work.run_start(group, 0) + place >= item.units;
    const int steps = uniform(item.end_step - item.first_step), rows = computed_here(idle ? 0 : item.rows);
    if (Sums::by_warpgroups) pin(sums.at);
    Sums::with_weights(ggml_type(uniform(source.matrix.type)), [&](auto tag) LUCE_INLINED {
#pragma unroll 1
      for (int left = steps; left > 0; left--) sums.add_step(tag, feed, rows);
    });
    if (Sums::by_warpgroups) pin(sums.at);
    await_inputs();
    // Finding the item again leaves its registers to the loop above.
    const Item ended = work.item(computed_here(index));
    const RowHeader * headers = &as<RowHeader>(feed.inputs.await_filled());
    if (ended.split < 0 || join_parts(work, ended, sums)) store(work, ended, warp_id() % run_units, sums, headers);
    feed.inputs.release();
  });
  feed.give_head_start();
}

template <class Sums>
constexpr int threads_of = 32 * consumers + (Sums::by_warpgroups ? warpgroup_threads : 32 * (groups + 1));

template <class Sums>
__global__ void __launch_bounds__(threads_of<Sums>, 1) multiply_items(LUCE_IN_PLACE Multiply op) {
  if constexpr (Sums::is_compiled) {
    release_next_kernel();
    char * shared = kept_in_register(shared_memory());
    Barriers & barriers = as<Barriers>(shared);
    const Ring inputs{barriers.inputs, shared + barriers_bytes, op.input_stages, op.input_stage_bytes};
    const Ring weights{barriers.weights, inputs.bytes + op.input_stages * op.input_stage_bytes, op.weight_stages, op.weight_stage_bytes};
    inputs.init(32, consumers), weights.init(32, run_units);
    if (threadIdx.x == 0) barriers.head_start.init(run_units);
#pragma unroll 1
    for (const Source & source : op.work.sources)
      if (source.codebook_at) copy_codebook_of(source.matrix.type, shared + source.codebook_at, threads_of<Sums>);
    publish_barriers();
    if (op.work.jobs) await_inputs();

    const int warp = uniform(warp_id());
    if (warp < consumers) {
      if (Sums::by_warpgroups) take_registers();
      consume<Sums>(op.work, {weights, inputs, &barriers.head_start}, shared);
    } else {
      if (Sums::by_warpgroups) give_up_registers();
      if (warp < consumers + groups) produce_weights(op.work, weights, warp - consumers);
      if (warp == consumers + groups) produce_inputs<Sums>(op.work, inputs);
    }
  }
}

// Gives where they start. Matrices of one type share one.
int place_codebooks(Work & work, int end) {
  for (Source & source : work.sources) {
    const int bytes = source.matrix.data ? codebook_bytes_of(source.matrix.type) : 0;
    const Source & first = *std::find_if(work.sources, &source, [&](const Source & other) { return other.matrix.type == source.matrix.type; });
    if (bytes) source.codebook_at = &first == &source ? end -= bytes : first.codebook_at;
  }
  return end;
}

// Tiles that are never split go in equal waves, since a last wave of a few blocks could not keep the memory busy.
int blocks_for(const Gpu & gpu, const Work & work) {
  if (work.jobs) return gpu.multiprocessors;
  const int items = work.dense_items();
  return gpu.exact ? ceil_div(items, ceil_div(items, gpu.multiprocessors)) : std::min(gpu.multiprocessors, items);
}

template <class Sums>
void launch(Gpu & gpu, const Work & work) {
  Multiply op{work, 2, work.tile_rows * (Sums::stage_panels * panel_bytes + (Sums::form == InputForm::blocks ? 16 : 0)), groups, 0};
  for (int i = 0; i < most_sources; i++)
    if (!work.jobs || (i % to_gated == ExpertJob::shared ? work.shared_jobs : work.routed_jobs))
      op.weight_stage_bytes = std::max(op.weight_stage_bytes, 2 * run_units * work.sources[i].matrix.unit_bytes);
  const int shared_bytes = work.tile_rows == least_tile_rows ? narrow_shared_bytes(gpu) : gpu.shared_bytes;
  // The rings grow together, with the inputs a stage ahead, since both groups must have read a stage of theirs.
  int left = place_codebooks(op.work, shared_bytes) - barriers_bytes - 2 * op.input_stage_bytes - groups * op.weight_stage_bytes;
  if (left < 0) throw std::runtime_error("the card has too little shared memory for tiled products");
  const auto grow = [&](int & stages, int count, int stage_bytes) {
    const bool fits = stages + count <= most_stages && count * stage_bytes <= left;
    if (fits) stages += count, left -= count * stage_bytes;
    return fits;
  };
  const auto grow_inputs = [&] { return grow(op.input_stages, 1, op.input_stage_bytes); };
  const auto inputs_lag = [&] { return op.input_stages < op.weight_stages / groups * panels_per_step(Sums::form) / Sums::stage_panels + 1; };
  while ((inputs_lag() && grow_inputs()) || grow(op.weight_stages, groups, op.weight_stage_bytes) || grow_inputs()) {}
  gpu.run(multiply_items<Sums>, {blocks_for(gpu, work), 1, threads_of<Sums>, shared_bytes}, op);
}

}  // namespace

void multiply(Gpu & gpu, const Work & work, InputForm form) {
  const bool rounded = work.sources[0].matrix.type == rounded_type;
  if (form == InputForm::halves)
    return (work.tile_rows <= few_tile_rows ? launch<FewRowSums> : gpu.warpgroups ? launch<HalfSums> : launch<WarpHalfSums>)(gpu, work);
  if (gpu.warpgroups && !rounded) throw std::runtime_error("this card has no tiled product for that form");
  if (gpu.warpgroups) launch<RoundedSums>(gpu, work);
  else (rounded ? multiply_rounded : form == InputForm::blocks ? launch<BlockSums> : launch<RotatedSums>)(gpu, work);
}

}  // namespace luce::gpu::tiled
