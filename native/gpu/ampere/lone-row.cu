// The narrow product of a single row, which is a step of one stream. There the wait between kernels costs as much as
// reading a quarter of the weights, so each block computes the input itself, and no warp waits for another at a tile's end.
//
// A warp has one unit of each step. Where blocks share a tile, the last of them adds up the others' sums, in a fixed
// order. It waits only for blocks that start before it.
#include "gpu/activation.h"
#include "gpu/ampere/lone-unit.h"
#include "gpu/ampere/weight-stream.h"

namespace luce::gpu {
namespace {

constexpr int consumers = tile_units, consumer_threads = 32 * consumers, max_stages = 24, header_bytes = 1024;
constexpr int step_quads = step_columns / 4, step_input_bytes = 2 * step_columns;

// Shared memory has this, the inputs in F16, the format's codebook if it has one, and then the ring.
struct Header {
  StageBarriers stages[max_stages];
  Barrier all_consumers;
  float2 reduced[2][consumers];
};
static_assert(sizeof(Header) <= header_bytes);

struct LoneRow {
  Activation input;
  Activation::Mode mode;
  WeightStream weights;
  float * out;
  const float * residual;
  PassedSum * passed_sums;
  int input_bytes, shared_bytes;
};

// The steps of the input that a block needs: `count` from `first` on, round the end. A norm needs all of them.
struct InputSteps {
  int first, count, steps;

  LUCE_DEVICE InputSteps(const LoneRow & op, const Span & span) : steps(span.share.matrix.steps) {
    first = span.begin % steps, count = op.mode == Activation::norm ? steps : min(span.end - span.begin, steps);
  }
};

// Writes them times `factor`, and without the factor of a norm. Gives the thread's largest magnitude and sum of squares.
template <Activation::Mode mode>
LUCE_DEVICE float2 write_inputs(const Activation & input, InputSteps wanted, float factor, char * to) {
  constexpr int at_once = 3;
  const int quads = wanted.count * step_quads, width = wanted.steps * step_columns;
  float largest = 0, squares = 0;
#pragma unroll 1
  for (int first = threadIdx.x; first < quads; first += at_once * consumer_threads) {
    Quad<mode> some[at_once];
#pragma unroll
    for (int j = 0; j < at_once; j++) {
      const int column = wanted.first * step_columns + 4 * min(first + j * consumer_threads, quads - 32 + lane_id());
      some[j].read(input, 0, column < width ? column : column - width);
    }
#pragma unroll
    for (int j = 0; j < at_once; j++) {
      if (first + j * consumer_threads >= quads) break;
      as<uint2>(to + 8 * (first + j * consumer_threads)) = some[j].in_halves(input, {}, factor, largest);
      squares += dot(some[j].x, some[j].x);
    }
  }
  return {largest, squares};
}

// Gives the factor that the block's sums will lack. Inputs that do not fit F16 as they are get written again.
LUCE_DEVICE float prepare_inputs(const LoneRow & op, InputSteps wanted, Header & header, char * to) {
  float scale = 1;
#pragma unroll 1
  for (int pass = 0;; pass++) {
    const float factor = __fdividef(1, scale);
    const float2 own = op.mode == Activation::norm           ? write_inputs<Activation::norm>(op.input, wanted, factor, to)
                       : op.mode == Activation::swiglu       ? write_inputs<Activation::swiglu>(op.input, wanted, factor, to)
                       : op.mode == Activation::sigmoid_gate ? write_inputs<Activation::sigmoid_gate>(op.input, wanted, factor, to)
                                                             : write_inputs<Activation::gated_norm>(op.input, wanted, factor, to);
    header.reduced[pass][warp_id()] = {warp_reduce(own.x, Largest()), warp_reduce(own.y, Sum())};
    header.all_consumers.arrive_as_warp(), header.all_consumers.await(pass);
    const float2 of_warp = header.reduced[pass][lane_id() % consumers];
    if (pass == 0 && (scale = scale_for_halves(warp_reduce<consumers>(of_warp.x, Largest()))) != 1) continue;
    return op.mode == Activation::norm ? scale * rsqrtf(warp_reduce<consumers>(of_warp.y, Sum()) / op.input.size + op.input.epsilon) : scale;
  }
}

// The sum of what blocks `first` to `end` have passed for the lane's row. The row's four lanes share them out.
LUCE_DEVICE float collect(PassedSum * own_row, int first, int end) {
  float sum = 0;
#pragma unroll 1
  for (int block = first + lane_id() % 4; block < end; block += 4) sum += own_row[block * tile_rows].take();
  __syncwarp();
  return warp_reduce<4>(sum, Sum());
}

template <class Format>
LUCE_DEVICE void consume(const LoneRow & op, const Span & span, Ring ring, const char * inputs, const char * codebook, float scale) {
  const Share & share = span.share;
  const PackedMatrix & matrix = share.matrix;
  const int warp = uniform(warp_id()), own_row = unit_rows * warp + lane_id() / 4, first_tile = span.begin / matrix.steps;
  PassedSum * passed = op.passed_sums + share.first_block * tile_rows + own_row;
  const auto place_of = [&](int tile) { return share.first_column + tile * tile_rows + own_row; };
  float of_first_tile = 0;
  int input_step = 0;
#pragma unroll 1
  for (int tile = first_tile, done = span.begin; done < span.end; tile++) {
    const int start = tile * matrix.steps, end = min(start + matrix.steps, span.end), unit = tile * tile_units + warp;
    const bool ends_tile = end == start + matrix.steps, has_rows = unit < matrix.units;
    const float base = op.residual && ends_tile && has_rows ? op.residual[place_of(tile)] : 0;
    UnitSums sums;
#pragma unroll 1
    for (; done < end; done++, ring.release()) {
      const char * stage = ring.await_filled();
      if constexpr (Format::quantised) sums.add<Format>(stage + warp * Format::unit_bytes, codebook, inputs + input_step * step_input_bytes);
      else if (has_rows) sums.add<Format>(matrix.unit<Format>(unit, done - start), codebook, inputs + input_step * step_input_bytes);
      if (++input_step == matrix.steps) input_step = 0;
    }
    const float sum = base + scale * sums.total();
    if (!has_rows || lane_id() % 4) continue;
    if (!ends_tile) passed[span.block * tile_rows].give(sum);
    else if (start < span.begin) of_first_tile = sum;
    else op.out[place_of(tile)] = sum;
  }
  // The block before this one does its part of that tile last.
  const int start = first_tile * matrix.steps;
  if (start == span.begin || span.end < start + matrix.steps || first_tile * tile_units + warp >= matrix.units) return;
  const float others = collect(passed, share.block_of(start), span.block);
  if (lane_id() % 4 == 0) op.out[place_of(first_tile)] = of_first_tile + others;
}

// The bound is above its threads, which leaves registers for the small kernels that run while it waits for them.
__global__ void __launch_bounds__(768, 1) multiply_row(LoneRow op) {
  release_next_kernel();
  const Span span(op.weights.shares);
  char *shared = kept_in_register(shared_memory()), *inputs = shared + header_bytes, *codebook = inputs + op.input_bytes;
  Header & header = as<Header>(shared);
  const int before_ring = header_bytes + op.input_bytes + span.share.codebook_bytes, stage_bytes = span.share.bytes_in_ring();
  const Ring ring{header.stages, shared + before_ring, span.stages_in(op.shared_bytes - before_ring, stage_bytes, max_stages), stage_bytes};
  ring.init(32, consumers);
  if (threadIdx.x == 0) header.all_consumers.init(consumers);
  publish_barriers();
  if (uniform(warp_id()) == consumers) return stream_weights(op.weights, span, ring, 0);

  if (span.share.codebook_bytes) copy_codebook_of(span.share.matrix.type, codebook, consumer_threads);
  if (op.input.weight && 32 * int(threadIdx.x) < op.input.size) prefetch(op.input.weight + 32 * threadIdx.x);
  const InputSteps wanted(op, span);
  await_inputs();
  const float scale = prepare_inputs(op, wanted, header, inputs);
  with_format(span.share.matrix.type, [&](auto tag) LUCE_INLINED { consume<typename decltype(tag)::type>(op, span, ring, inputs, codebook, scale); });
}

}  // namespace

void ampere::lone_row_product(Gpu & gpu, const ggml_tensor * node, const std::vector<PackedMatrix> & matrices, const std::vector<PackedMatrix> & next) {
  const double * params = call_of(node).params;
  const Activation input{Floats::heads(node->src[0]), Floats::heads(node->src[2]), data_of<float>(node->src[8]), nullptr, int(node->src[0]->ne[0]), float(params[2])};
  LoneRow op{input, Activation::Mode(int(params[1])), WeightStream(gpu, matrices, next, 0), data_of<float>(node), data_of<float>(node->src[1]),
             gpu.passed_sums, 0, 0};
  // The cache holds what is fetched ahead. A longer ring would only make the first reads of the input wait behind it.
  int ring_bytes = 90 << 10;
  for (size_t i = 0; i < matrices.size(); i++) {
    const Share & share = op.weights.shares.of[i];
    const int steps = op.mode == Activation::norm ? share.matrix.steps : std::min(share.matrix.steps, ceil_div(share.steps(), share.blocks));
    op.input_bytes = std::max(op.input_bytes, steps * step_input_bytes);
    ring_bytes = std::max(ring_bytes, 4 * share.bytes_in_ring() + share.codebook_bytes);
  }
  op.shared_bytes = std::min(narrow_shared_bytes(gpu), header_bytes + op.input_bytes + ring_bytes);
  gpu.run(multiply_row, {op.weights.shares.blocks, 1, consumer_threads + 32, op.shared_bytes}, op);
}

}  // namespace luce::gpu
