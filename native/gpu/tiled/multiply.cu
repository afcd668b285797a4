// Tiled products. Each multiprocessor gets one block, which takes items in turn. One warp copies weights to a ring in
// shared memory, and one the inputs. Eight warps turn their weights into fragments in registers, and multiply. Their two
// groups run out of step, so that one converts while the other has the tensor cores. The scales, the gate and the
// residual are applied as the sums are stored.
#include <stdexcept>

#include "gpu/half-rows.h"
#include "gpu/tiled/sums.h"

namespace luce::gpu::tiled {
namespace {

constexpr int most_stages = 24, barriers_bytes = 1024;

struct Barriers {
  StageBarriers inputs[most_stages], weights[most_stages];
  Barrier head_start;
};
static_assert(sizeof(Barriers) <= barriers_bytes);

// Shared memory has the barriers, the inputs' ring, the weights' ring and the codebooks. A stage of inputs is one panel,
// and after an item's steps comes one with its rows' headers. A stage of weights is one group's part of a step.
struct Multiply {
  Work work;
  int input_stages, input_stage_bytes, weight_stages, weight_stage_bytes;
};

template <class Use>
LUCE_DEVICE void each_item(const Work & work, Use use) {
  int index, end;
  work.range(index, end);
#pragma unroll 1
  for (; index < end; index += gridDim.x) use(work.item(index), index);
}

LUCE_DEVICE void produce_weights(const Work & work, Ring ring) {
  if (work.sources[0].matrix.type == rounded_type) await_inputs();
  each_item(work, [&](const Item & item, int) {
    const auto run = [&](char * to, int step, int group, int lower) -> Run {
      const PackedMatrix & matrix = work.source_of(item, lower).matrix;
      const int start = work.run_start(group, lower), units = max(0, min(item.units - start, run_units));
      return {to, matrix.data + matrix.index(item.unit + start, step) * matrix.unit_bytes, units * matrix.unit_bytes};
    };
#pragma unroll 1
    for (int i = groups * item.first_step; i < groups * item.end_step; i++, ring.advance()) {
      char * to = ring.await_empty();
      ring.filled().stream_in<false>(run(to, i / groups, i % groups, 0), run(to + ring.stage_bytes / 2, i / groups, i % groups, 1));
    }
  });
}

template <InputForm form>
LUCE_DEVICE void produce_inputs(const Work & work, Ring ring) {
  await_inputs();
  each_item(work, [&](const Item & item, int) {
#pragma unroll 1
    for (int panel = panels_per_step(form) * item.first_step; panel < panels_per_step(form) * item.end_step; panel++, ring.advance()) {
      char * to = ring.await_empty();
      const Run scales{to + work.tile_rows * panel_bytes, &as<char>(work.input.block_scales(panel, item.first_row)), 16 * item.rows};
      ring.filled().stream_in<false>({to, work.input.bytes(panel, item.first_row), item.rows * panel_bytes}, form == InputForm::blocks ? scales : Run{});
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

// Gives whether this warp is the last of those that share its tile. It then has the whole sums.
template <class Sums>
LUCE_DEVICE bool join_parts(const Work & work, const Item & item, Sums & sums) {
  using Sum = std::remove_all_extents_t<decltype(sums.at)>;
  struct alignas(16) Four {
    Sum at[4];
  };
  const auto each_four = [&](int part, auto visit) {
    Four * stored = &as<Four>(work.partial_sums + ((item.split * work.parts + part) * consumers + warp_id()) * 4 * work.tile_rows + lane_id());
#pragma unroll
    for (int n = 0; n < Sums::most_rows / 8; n++) {
      if (n % (Sums::most_rows / 32) == 0 && 8 * n >= item.rows) break;
      visit(sums.at[n], stored[32 * n]);
    }
  };
  each_four(item.part, [](Sum(&own)[4], Four & stored) { stored = {{own[0], own[1], own[2], own[3]}}; });
  if (count_warp_in(work.arrivals + item.split * consumers + warp_id(), work.parts - 1) != work.parts - 1) return false;
  // Only floats have to be added in a fixed order.
  constexpr bool in_order = std::is_same_v<Sum, float>;
  if (in_order) each_four(0, [](Sum(&own)[4], Four &) { own[0] = own[1] = own[2] = own[3] = 0; });
#pragma unroll 1
  for (int part = 0; part < work.parts; part++)
    if (in_order || part != item.part)
      each_four(part, [](Sum(&own)[4], const Four stored) {
#pragma unroll
        for (int i = 0; i < 4; i++) own[i] += stored.at[i];
      });
  return true;
}

enum class Result { floats, added_to_residual, bfloats, gated };

template <Result result, class Sums>
LUCE_DEVICE void store_as(const Work & work, const Item & item, const Sums & sums, const RowHeader * headers) {
  using Out = std::conditional_t<result >= Result::bfloats, uint16_t, float>;
  constexpr int to_lower = run_units * unit_rows, at_once = 16;
  const int unit = work.run_start(warp_id() / run_units, 0) + warp_id() % run_units, column = item.column + unit * unit_rows + lane_id() / 4;
  const int own_row = 2 * (lane_id() % 4);
  const int rows[2] = {unit < item.units ? item.rows - own_row : 0, unit + run_units < item.units ? item.rows - own_row : 0};
  const float upper_scale = sums.weight_scale(0), lower_scale = sums.weight_scale(1);
  const uint32_t row_bytes = work.out_stride * sizeof(Out);
  const char *out = work.out + column * sizeof(Out), *residual = &as<char>(work.residual + column);
  headers += own_row;
#pragma unroll
  for (int first = 0; first < Sums::most_rows; first += 4 * at_once) {
    if (first >= item.rows) break;
    const auto row_of = [&](int i) { return first + i / 2 * 8 + i % 2; };
    // Every load of a residual is under way before the first store. Past the last row or unit, nothing is stored.
    float base[at_once][2];
#pragma unroll
    for (int i = 0; i < at_once; i++)
#pragma unroll
      for (int lower = 0; lower < 2; lower++)
        if (result == Result::added_to_residual && row_of(i) < rows[lower])
          base[i][lower] = (&as<float>(residual + uint64_t(row_bytes) * uint32_t(headers[row_of(i)].out_row)))[lower * to_lower];
#pragma unroll
    for (int i = 0; i < at_once; i++) {
      const int row = row_of(i);
      const RowHeader header = headers[row];
      Out * to = &as<Out>(out + uint64_t(row_bytes) * uint32_t(header.out_row));
      const float upper = sums.at[row / 8][i % 2] * upper_scale * header.scale, lower = sums.at[row / 8][2 + i % 2] * lower_scale * header.scale;
      Out values[2];
      if constexpr (result == Result::gated) values[0] = two_bfloats(upper * sigmoid(upper) * lower, 0);
      else if constexpr (result == Result::bfloats) values[0] = two_bfloats(upper, lower), values[1] = two_bfloats(upper, lower) >> 16;
      else if constexpr (result == Result::floats) values[0] = upper, values[1] = lower;
      else values[0] = base[i][0] + upper, values[1] = base[i][1] + lower;
      store_global_if(row < rows[0], to, values[0]);
      if constexpr (result != Result::gated) store_global_if(row < rows[1], to + to_lower, values[1]);
    }
  }
}

template <class Sums>
LUCE_DEVICE void store(const Work & work, const Item & item, const Sums & sums, const RowHeader * headers) {
  if (work.gated) store_as<Result::gated>(work, item, sums, headers);
  else if (work.bfloat_out) store_as<Result::bfloats>(work, item, sums, headers);
  else if (work.residual) store_as<Result::added_to_residual>(work, item, sums, headers);
  else store_as<Result::floats>(work, item, sums, headers);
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
    const int steps = uniform(item.end_step - item.first_step), rows = computed_here(item.rows);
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
    if (ended.split < 0 || join_parts(work, ended, sums)) store(work, ended, sums, headers);
    feed.inputs.release();
  });
  feed.give_head_start();
}

template <class Sums>
constexpr int threads_of = 32 * consumers + (Sums::by_warpgroups ? warpgroup_threads : 64);

template <class Sums>
__global__ void __launch_bounds__(threads_of<Sums>, 1) multiply_items(LUCE_IN_PLACE Multiply op) {
  if constexpr (Sums::by_warpgroups ? has_warpgroups : lacks_warpgroups) {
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
      if (warp == consumers) produce_weights(op.work, weights);
      if (warp == consumers + 1) produce_inputs<Sums::form>(op.work, inputs);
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

template <class Sums>
void launch(Gpu & gpu, const Work & work) {
  Multiply op{work, 2, work.tile_rows * (panel_bytes + (Sums::form == InputForm::blocks ? 16 : 0)), groups, 0};
  for (int i = 0; i < most_sources; i++)
    if (!work.jobs || (i % to_gated == ExpertJob::shared ? work.shared_jobs : work.routed_jobs))
      op.weight_stage_bytes = std::max(op.weight_stage_bytes, 2 * run_units * work.sources[i].matrix.unit_bytes);
  // The rings grow together, with the inputs a panel ahead, since both groups must have read a stage of theirs.
  int left = place_codebooks(op.work, gpu.shared_bytes) - barriers_bytes - 2 * op.input_stage_bytes - groups * op.weight_stage_bytes;
  if (left < 0) throw std::runtime_error("the card has too little shared memory for tiled products");
  const auto grow = [&](int & stages, int count, int stage_bytes) {
    const bool fits = stages + count <= most_stages && count * stage_bytes <= left;
    if (fits) stages += count, left -= count * stage_bytes;
    return fits;
  };
  const auto grow_inputs = [&] { return grow(op.input_stages, 1, op.input_stage_bytes); };
  const auto inputs_lag = [&] { return op.input_stages < op.weight_stages / groups * panels_per_step(Sums::form) + 1; };
  while ((inputs_lag() && grow_inputs()) || grow(op.weight_stages, groups, op.weight_stage_bytes) || grow_inputs()) {}
  const int blocks = work.jobs ? gpu.multiprocessors : std::min(gpu.multiprocessors, work.dense_items());
  gpu.run(multiply_items<Sums>, {blocks, 1, threads_of<Sums>, gpu.shared_bytes}, op);
}

}  // namespace

void multiply(Gpu & gpu, const Work & work, InputForm form) {
  const bool rounded = work.sources[0].matrix.type == rounded_type;
  if (gpu.warpgroups ? !rounded && form != InputForm::halves : form == InputForm::halves)
    throw std::runtime_error("this card has no tiled product for that form");
  if (gpu.warpgroups) (rounded ? launch<RoundedSums<true>> : launch<HalfSums>)(gpu, work);
  else (rounded ? launch<RoundedSums<false>> : form == InputForm::blocks ? launch<BlockSums> : launch<RotatedSums>)(gpu, work);
}

}  // namespace luce::gpu::tiled
