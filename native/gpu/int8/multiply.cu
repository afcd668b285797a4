// Products on integer tensor cores, straight from packed weights. Each multiprocessor gets one block, which takes items
// in turn. One warp copies weights to a ring in shared memory, and one the inputs. Eight warps turn their weights into
// bytes in registers, and multiply. Their two groups run half a step apart, so that one converts while the other has the
// tensor cores. The scales, the gate and the residual are applied as the sums are stored.
#include <stdexcept>

#include "gpu/half-rows.h"
#include "gpu/int8/sums.h"

namespace luce::gpu::int8 {
namespace {

constexpr int most_stages = 24, barriers_bytes = 1024;

struct Barriers {
  StageBarriers inputs[most_stages], weights[most_stages];
  Barrier head_start;
};
static_assert(sizeof(Barriers) <= barriers_bytes);

// Shared memory has the barriers, the inputs' ring, the weights' ring and the codebooks. A stage of inputs is one side of
// a step, and after an item's steps comes one with its rows' headers. A stage of weights is one group's part of a step.
struct Multiply {
  Work work;
  int input_stages, input_stage_bytes, weight_stages, weight_stage_bytes;
};

template <class Use>
LUCE_DEVICE void each_item(const Work & work, Use use) {
  int index, end;
  work.range(index, end);
#pragma unroll 1
  for (; index < end; index += gridDim.x)
    if (const Item item = work.item(index); item.rows > 0) use(item, index);
}

LUCE_DEVICE void produce_weights(const Work & work, Ring ring) {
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

template <bool has_block_scales>
LUCE_DEVICE void produce_inputs(const Work & work, Ring ring) {
  await_inputs();
  each_item(work, [&](const Item & item, int) {
#pragma unroll 1
    for (int side = 2 * item.first_step; side < 2 * item.end_step; side++, ring.advance()) {
      char * to = ring.await_empty();
      const Run scales{to + work.tile_rows * side_columns, &as<char>(work.input.block_scales(side, item.first_row)), 16 * item.rows};
      ring.filled().stream_in<false>({to, work.input.bytes(side, item.first_row), item.rows * side_columns}, has_block_scales ? scales : Run{});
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

template <class Sums>
LUCE_DEVICE void store(const Work & work, const Item & item, const Sums & sums, const RowHeader * headers) {
  constexpr int to_lower = run_units * unit_rows, at_once = 64;
  const int unit = work.run_start(warp_id() / run_units, 0) + warp_id() % run_units, column = item.column + unit * unit_rows + lane_id() / 4;
  if (unit >= item.units) return;
  const bool has_lower = unit + run_units < item.units;
  const float upper_scale = sums.weight_scale(0), lower_scale = sums.weight_scale(1);
  const int own_row = 2 * (lane_id() % 4), rows = item.rows - own_row;
  // visit(whether the row exists, the place of its upper value, that value, the lower one, i), for the lane's i-th row
  // from `first` on.
  const auto each_row = [&](int first, auto visit) {
#pragma unroll
    for (int i = 0; i < at_once / 4; i++) {
      const int row = first + i / 2 * 8 + i % 2;
      const RowHeader header = headers[own_row + row];
      const auto & four = sums.at[row / 8];
      const float upper = four[i % 2] * upper_scale * header.scale, lower = four[2 + i % 2] * lower_scale * header.scale;
      visit(row < rows, int64_t(header.out_row) * work.out_stride + column, upper, lower, i);
    }
  };
#pragma unroll
  for (int first = 0; first < Sums::most_rows; first += at_once) {
    if (first >= item.rows) break;
    uint16_t * bfloats = reinterpret_cast<uint16_t *>(work.out);
    float * floats = reinterpret_cast<float *>(work.out);
    if (work.gated) {
      each_row(first, [&](bool present, int64_t at, float gate, float x, int) {
        const uint32_t result = two_bfloats(gate * sigmoid(gate) * x, 0);
        if (present) bfloats[at] = result;
      });
    } else if (work.bfloat_out) {
      each_row(first, [&](bool present, int64_t at, float upper, float lower, int) {
        const uint32_t both = two_bfloats(upper, lower);
        if (present) bfloats[at] = both, bfloats[at + to_lower] = both >> 16;
      });
    } else {
      float2 base[at_once / 4] = {};
      if (work.residual)
        each_row(first, [&](bool present, int64_t at, float, float, int i) {
          if (present) base[i].x = work.residual[at];
          if (present && has_lower) base[i].y = work.residual[at + to_lower];
        });
      each_row(first, [&](bool present, int64_t at, float upper, float lower, int i) {
        if (present) floats[at] = base[i].x + upper;
        if (present && has_lower) floats[at + to_lower] = base[i].y + lower;
      });
    }
  }
}

template <class Sums>
LUCE_DEVICE void consume(const Work & work, Ring inputs, Ring weights, char * shared) {
  const int warp = uniform(warp_id()), group = warp / run_units, place = warp % run_units;
  Barrier & head_start = as<Barriers>(shared).head_start;
  bool started = false;
  weights.at.stage = group;
  each_item(work, [&](const Item & item, int index) LUCE_INLINED {
    Sums sums;
    ggml_type types[2];
    int offsets[2];
    const char * codebooks[2];
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
      const Source & source = work.source_of(item, lower);
      sums.open(lower, source, (item.unit + min(work.run_start(group, lower) + place, item.units - 1)) * unit_rows + lane_id() / 4);
      types[lower] = source.matrix.type, codebooks[lower] = shared + source.codebook_at;
      offsets[lower] = lower * weights.stage_bytes / 2 + place * source.matrix.unit_bytes;
    }
    if (!started && group == 1) head_start.await(0);
#pragma unroll 1
    for (int left = item.end_step - item.first_step; left > 0; left--) {
      const char * stage = weights.await_filled();
#pragma unroll
      for (int lower = 0; lower < 2; lower++) sums.load(lower, types[lower], stage + offsets[lower], codebooks[lower]);
      weights.release(), weights.advance();
      if (!started && group == 0) head_start.arrive_as_warp();
      started = true;
      sums.multiply(inputs, item.rows);
    }
    await_inputs();
    // Finding the item again leaves its registers to the loop above.
    const Item ended = work.item(computed_here(index));
    const RowHeader * headers = &as<RowHeader>(inputs.await_filled());
    if (ended.split < 0 || join_parts(work, ended, sums)) store(work, ended, sums, headers);
    inputs.release();
  });
}

template <class Sums>
constexpr int threads_of = 32 * consumers + (Sums::by_warpgroups ? warpgroup_threads : 64);

template <class Sums>
__global__ void __launch_bounds__(threads_of<Sums>, 1) multiply_bytes(LUCE_IN_PLACE Multiply op) {
  if constexpr (has_warpgroups || !Sums::by_warpgroups) {
    release_next_kernel();
    char * shared = kept_in_register(shared_memory());
    Barriers & barriers = as<Barriers>(shared);
    const Ring inputs{barriers.inputs, shared + barriers_bytes, op.input_stages, op.input_stage_bytes};
    const Ring weights{barriers.weights, inputs.bytes + op.input_stages * op.input_stage_bytes, op.weight_stages, op.weight_stage_bytes};
    inputs.init(32, consumers), weights.init(32, run_units);
    if (threadIdx.x == 0) barriers.head_start.init(run_units);
#pragma unroll 1
    for (const Source & source : op.work.sources)
      if (source.codebook_at)
        with_format(source.matrix.type, [&](auto tag) {
          using Format = typename decltype(tag)::type;
          if constexpr (Format::codebook_bytes > 0) Format::copy_codebook(shared + source.codebook_at, threads_of<Sums>);
        });
    publish_barriers();
    if (op.work.jobs) await_inputs();

    const int warp = uniform(warp_id());
    if (warp < consumers) {
      if (Sums::by_warpgroups) take_registers();
      consume<Sums>(op.work, inputs, weights, shared);
    } else {
      if (Sums::by_warpgroups) give_up_registers();
      if (warp == consumers) produce_weights(op.work, weights);
      if (warp == consumers + 1) produce_inputs<Sums::has_block_scales>(op.work, inputs);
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
  Multiply op{work, 2, work.tile_rows * (side_columns + (Sums::has_block_scales ? 16 : 0)), groups, 0};
  for (const Source & source : work.sources)
    if (source.matrix.data && is_rotated_type(source.matrix.type) != Sums::has_block_scales)
      op.weight_stage_bytes = std::max(op.weight_stage_bytes, 2 * run_units * source.matrix.unit_bytes);
  // The rings grow together, with the inputs a step ahead, since both groups must have read a stage of theirs.
  int left = place_codebooks(op.work, gpu.shared_bytes) - barriers_bytes - 2 * op.input_stage_bytes - groups * op.weight_stage_bytes;
  if (left < 0) throw std::runtime_error("the card has too little shared memory for products in 8 bits");
  const auto grow = [&](int & stages, int count, int stage_bytes) {
    const bool fits = stages + count <= most_stages && count * stage_bytes <= left;
    if (fits) stages += count, left -= count * stage_bytes;
    return fits;
  };
  const auto grow_inputs = [&] { return grow(op.input_stages, 1, op.input_stage_bytes); };
  while ((op.input_stages < op.weight_stages + 2 && grow_inputs()) || grow(op.weight_stages, groups, op.weight_stage_bytes) || grow_inputs()) {}
  const int blocks = work.jobs ? gpu.multiprocessors : std::min(gpu.multiprocessors, work.dense_items());
  gpu.run(multiply_bytes<Sums>, {blocks, 1, threads_of<Sums>, gpu.shared_bytes}, op);
}

}  // namespace

void multiply(Gpu & gpu, Work work, Int8Form form) {
  (form == Int8Form::blocks ? launch<BlockSums> : gpu.warpgroups ? launch<WarpgroupSums> : launch<WarpSums>)(gpu, work);
}

}  // namespace luce::gpu::int8
