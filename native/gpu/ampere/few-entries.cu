// The grouped product of a small step, in which an expert has at most eight entries, so that reading its weights is all
// the work. An item is one job by one tile of weight rows, and the blocks take items in turn. One warp copies the items'
// weights to a ring in shared memory, and one their inputs. Each other warp multiplies two units.
#include "gpu/ampere/ring.h"
#include "gpu/experts.h"

namespace luce::gpu {
namespace {

constexpr int consumers = tile_units / 2, threads = 32 * (consumers + 2), max_stages = 12, barriers_bytes = 256, sources = 6;
static_assert(max_stages * sizeof(StageBarriers) <= barriers_bytes);

// A stage is a step's inputs, then its weights. The inputs' rows are padded, so that two neighbours lie in different banks.
constexpr int input_row_bytes = 2 * step_columns, input_stride = input_row_bytes + 64, input_bytes = few_entries * input_stride;

struct Source {
  ExpertStack stack;
  int unit_bytes = 0;  // zero for unquantised weights, which don't pass through the ring
  // The stages that a step takes. A shared expert often has a larger type, for which the others' stages don't grow.
  int pieces = 1;
  int codebook_at = 0;  // in shared memory
};

struct FewEntries {
  Grouped grouped;
  Source of[sources];
  int jobs, stages, stage_bytes;
};

struct Item {
  ExpertJob job;
  const Source & source;
  PackedMatrix matrix;
  int first_unit, first_column;  // in the matrix, and in the result
};

// An item's job is read while the one before it is worked on.
template <class Use>
LUCE_DEVICE void each_item(const FewEntries & op, Use use) {
  const Grouped & grouped = op.grouped;
  const int tiles = grouped.out_width / tile_rows, end = tiles * min(op.jobs, grouped.routing.totals[1] - grouped.first_job);
  const auto job_of = [&](int index) { return grouped.routing.jobs[grouped.first_job + min(index / tiles, op.jobs - 1)]; };
  ExpertJob next = job_of(blockIdx.x);
#pragma unroll 1
  for (int index = blockIdx.x; index < end; index += gridDim.x) {
    const ExpertJob job = next;
    next = job_of(index + gridDim.x);
    const int column = index % tiles * tile_rows;
    const Source & source = op.of[3 * (column / grouped.height) + job.store];
    char * data = source.stack.data + (source.stack.by_job ? index / tiles : job.index) * source.stack.expert_bytes;
    use(Item{job, source, PackedMatrix(data, source.stack.type, grouped.height / unit_rows, grouped.steps()), column % grouped.height / unit_rows, column});
  }
}

LUCE_DEVICE void produce_weights(const FewEntries & op, Ring ring) {
  each_item(op, [&](const Item & item) {
    const int steps = item.matrix.steps, bytes = tile_units * item.source.unit_bytes / item.source.pieces;
    const char * from = item.matrix.data + int64_t(item.first_unit) * steps * item.source.unit_bytes;
#pragma unroll 1
    for (int i = 0; i < steps * item.source.pieces; i++, from += bytes, ring.advance()) {
      char * to = ring.await_empty() + input_bytes;
      ring.filled().stream_in<true>({to, from, bytes});
      for (int row = lane_id() / 4; bytes == 0 && row < tile_rows; row += 8)
        prefetch(item.matrix.data + (int64_t(item.first_unit * unit_rows + row) * steps + i) * input_row_bytes + 128 * (lane_id() % 4));
    }
  });
}

// Rows past the job's last entry keep whatever they hold, since no entry's result depends on another's.
LUCE_DEVICE void produce_inputs(const FewEntries & op, Ring ring) {
  each_item(op, [&](const Item & item) {
    const int own_row = op.grouped.entry(item.job, lane_id() % few_entries) / op.grouped.entries_per_input, pieces = item.source.pieces;
#pragma unroll 1
    for (int i = 0; i < item.matrix.steps * pieces; i++, ring.advance()) {
      char * to = ring.await_empty() + 16 * lane_id();
      for (int entry = 0; entry < item.job.count; entry++)
        copy_async(to + entry * input_stride, op.grouped.input.row(from_lane(own_row, entry)) + i / pieces * input_row_bytes + 16 * lane_id());
      ring.filled().arrive_after_copies();
    }
  });
}

// Two sets of sums let one matrix instruction start before the last has ended.
template <class Format>
LUCE_DEVICE void add_step(float (&sums)[2][4], const char * upper_unit, const char * lower_unit, const char * codebook, const char * inputs) {
  inputs += lane_id() / 4 * input_stride + 16 * (lane_id() % 4);
#pragma unroll
  for (int side = 0; side < 2; side++) {
    const Format upper(upper_unit, side, codebook), lower(lower_unit, side, codebook);
#pragma unroll
    for (int group = 0; group < 4; group++) {
      const uint4 x = as<uint4>(inputs + 256 * side + 64 * group);
      const Fragment a = upper.fragment(group), b = lower.fragment(group);
      multiply_add(sums[0], {{a.at[0], b.at[0], a.at[1], b.at[1]}}, x.x, x.y);
      multiply_add(sums[1], {{a.at[2], b.at[2], a.at[3], b.at[3]}}, x.z, x.w);
    }
  }
}

LUCE_DEVICE void consume(const FewEntries & op, Ring ring, const char * shared) {
  const int warp = uniform(warp_id()), own_entry = 2 * (lane_id() % 4);
  each_item(op, [&](const Item & item) LUCE_INLINED {
    const int entries[2] = {op.grouped.entry(item.job, own_entry), op.grouped.entry(item.job, own_entry + 1)};
    const int pieces = uniform(item.source.pieces), own_piece = warp * pieces / consumers;
    const char * codebook = shared + item.source.codebook_at;
    float sums[2][4] = {};
    with_format<4>(ggml_type(uniform(item.matrix.type)), [&](auto tag) LUCE_INLINED {
      using Format = typename decltype(tag)::type;
      const int place = computed_here(2 * warp - own_piece * tile_units / 2);
#pragma unroll 1
      for (int i = 0; i < item.matrix.steps * pieces; i++, ring.release()) {
        const char * stage = ring.await_filled();
        const auto unit = [&](int lower) -> const char * {
          if constexpr (Format::quantised) return stage + input_bytes + (place + lower) * Format::unit_bytes;
          else return item.matrix.template unit<Format>(item.first_unit + place + lower, i);
        };
        if ((i & (pieces - 1)) == own_piece) add_step<Format>(sums, unit(0), unit(1), codebook, stage);
      }
    });
    uint16_t * out = op.grouped.out + item.first_column + 2 * warp * unit_rows + lane_id() / 4;
#pragma unroll
    for (int i = 0; i < 4; i++)
      if (own_entry + i % 2 < item.job.count)
        out[int64_t(entries[i % 2]) * op.grouped.out_width + i / 2 * unit_rows] = halves((sums[0][i] + sums[1][i]) / half_result_scale, 0);
  });
}

__global__ void __launch_bounds__(threads, 2) multiply_few_entries(LUCE_IN_PLACE FewEntries op) {
  release_next_kernel();
  char * shared = kept_in_register(shared_memory());
  const Ring ring{&as<StageBarriers>(shared), shared + barriers_bytes, op.stages, op.stage_bytes};
  ring.init(64, consumers);
#pragma unroll 1
  for (const Source & source : op.of)
    if (source.codebook_at) copy_codebook_of(source.stack.type, shared + source.codebook_at, threads);
  publish_barriers();
  await_inputs();
  const int warp = uniform(warp_id());
  if (warp < consumers) consume(op, ring, shared);
  else if (warp == consumers) produce_weights(op, ring);
  else produce_inputs(op, ring);
}

}  // namespace

void ampere::few_entries_product(Gpu & gpu, const Grouped & grouped, int jobs) {
  // Two blocks share a multiprocessor where each has as much shared memory as a GeForce card gives. A block reserves 1 KiB.
  const int blocks_each = gpu.shared_bytes > 200 << 10 ? 2 : 1, shared_bytes = (gpu.shared_bytes - 1024 * (blocks_each - 1)) / blocks_each;
  FewEntries op{grouped, {}, jobs, 0, 0};
  int end = shared_bytes, weight_bytes = 0;
  for (int i = 0; i < sources; i++) {
    Source & source = op.of[i];
    source.stack = grouped.stacks[i / 3][i % 3];
    if (!source.stack.data || !ggml_is_quantized(source.stack.type)) continue;
    source.unit_bytes = unit_rows * ggml_row_size(source.stack.type, step_columns);
    source.pieces = i % 3 == ExpertJob::shared && tile_units * source.unit_bytes > weight_bytes ? 2 : 1;
    weight_bytes = std::max(weight_bytes, tile_units * source.unit_bytes / source.pieces);
    // Stacks of one type share a codebook.
    const Source & first = *std::find_if(op.of, &source, [&](const Source & other) { return other.stack.type == source.stack.type; });
    if (const int bytes = codebook_bytes_of(source.stack.type)) source.codebook_at = &first == &source ? end -= bytes : first.codebook_at;
  }
  op.stage_bytes = input_bytes + weight_bytes, op.stages = std::min(max_stages, (end - barriers_bytes) / op.stage_bytes);
  const int blocks = std::min(blocks_each * gpu.multiprocessors, jobs * grouped.out_width / tile_rows);
  gpu.run(multiply_few_entries, {blocks, 1, threads, shared_bytes}, op);
}

}  // namespace luce::gpu
