// Products for few rows, straight from packed weights, which are dequantised in registers into tensor-core fragments.
//
// Each multiprocessor gets one block, and each block an equal span of one matrix's steps. One warp copies their weights
// to a ring in shared memory, and two their inputs. Each other warp multiplies one side of 16 or 32 weight rows. Where
// blocks share a tile, the last to finish adds up their partial sums, in a fixed order.
#include "gpu/ampere/weight-stream.h"

namespace luce::gpu {
namespace {

constexpr int max_stages = 12, input_row_bytes = 2 * step_columns, producers = 3, barriers_bytes = 256;

struct Barriers {
  StageBarriers stages[max_stages];
  Barrier sides, codebook;
};

// Shared memory has the barriers, the format's codebook if it has one, and then the ring.
LUCE_DEVICE char * codebook() { return shared_memory() + barriers_bytes; }

struct Narrow {
  Product product;
  WeightStream weights;
  int shared_bytes;
  float * partial_sums;
  unsigned * arrivals;
};

// A warp's sums: `down` blocks of 16 weight rows by `across` blocks of 8 input rows.
template <int down, int across>
struct WarpSums {
  static constexpr int warps = tile_rows / 16 / down;  // on each side
  float at[down][across][4];

  LUCE_DEVICE static int side() { return warp_id() / warps; }
  LUCE_DEVICE static int place() { return warp_id() % warps; }
  LUCE_DEVICE static int first_unit() { return 2 * down * place(); }

  template <class Visit>
  LUCE_DEVICE void each_quad(Visit visit) {
#pragma unroll
    for (int m = 0; m < down; m++)
#pragma unroll
      for (int n = 0; n < across; n++) visit(at[m][n], ((place() * down + m) * across + n) * 32 + lane_id());
  }
  // visit(sum, weight row in the tile, input row)
  template <class Visit>
  LUCE_DEVICE void each(Visit visit) {
#pragma unroll
    for (int m = 0; m < down; m++)
#pragma unroll
      for (int n = 0; n < across; n++)
#pragma unroll
        for (int i = 0; i < 4; i++)
          visit(at[m][n][i], 16 * (place() * down + m) + lane_id() / 4 + 8 * (i / 2), 8 * n + 2 * (lane_id() % 4) + i % 2);
  }
  LUCE_DEVICE void clear() {
    each([](float & sum, int, int) { sum = 0; });
  }
  LUCE_DEVICE void store(float4 * to) {
    each_quad([&](float(&c)[4], int index) { to[index] = {c[0], c[1], c[2], c[3]}; });
  }
  LUCE_DEVICE void add(const float4 * from, bool present = true) {
    each_quad([&](float(&c)[4], int index) {
      const float4 x = present ? from[index] : float4{};
      c[0] += x.x, c[1] += x.y, c[2] += x.z, c[3] += x.w;
    });
  }

  // Odd input rows have their 64-byte pieces swapped in pairs, which keeps reads free of bank conflicts.
  // unit_at(i) is the address of the warp's unit i.
  template <class Format, class UnitAt>
  LUCE_DEVICE void multiply(UnitAt unit_at, int side, const char * inputs) {
    const int row = lane_id() / 4;
    inputs += row * input_row_bytes + 256 * side + 16 * (lane_id() % 4);
    const auto unit = [&](int i) { return Format(unit_at(i), side, codebook()); };
    const Format first[2] = {unit(0), unit(1)}, last[2] = {unit(2 * down - 2), unit(2 * down - 1)};
    // Unquantised fragments are loaded as they are needed, and only so many at once fit the registers.
    [[maybe_unused]] constexpr int at_once = Format::quantised ? 4 : across <= 4 ? 2 : 1;
#pragma unroll at_once
    for (int i = 0; i < Format::fragments; i++) {
      uint4 x[across];
#pragma unroll
      for (int n = 0; n < across; n++) x[n] = as<uint4>(inputs + 8 * n * input_row_bytes + 64 * (i % 4 ^ (row & 1)));
#pragma unroll
      for (int m = 0; m < down; m++) {
        const Fragment upper = (m ? last : first)[0].fragment(i), lower = (m ? last : first)[1].fragment(i);
#pragma unroll
        for (int n = 0; n < across; n++)
          multiply_add(at[m][n], {{upper.at[0], lower.at[0], upper.at[1], lower.at[1]}}, x[n].x, x[n].y);
#pragma unroll
        for (int n = 0; n < across; n++)
          multiply_add(at[m][n], {{upper.at[2], lower.at[2], upper.at[3], lower.at[3]}}, x[n].z, x[n].w);
      }
    }
  }
};

// Called by the warps of side 0, with both sides' sums.
template <int down, int across>
LUCE_DEVICE void finish_tile(const Narrow & op, const Share & share, int tile, WarpSums<down, across> & sums) {
  const Product & product = op.product;
  const int start = tile * share.matrix.steps;
  const int first = share.block_of(start), last = share.block_of(start + share.matrix.steps - 1);
  // A block shares at most two tiles with others, its first and its last, so it has two places for partial sums.
  const auto partial_of = [&](int block) {
    const int place = 2 * (share.first_block + block) + (block == first);
    return &as<float4>(op.partial_sums + place * (partial_sums_per_block / 2));
  };
  if (first != last) {
    sums.store(partial_of(blockIdx.x - share.first_block));
    unsigned * arrivals = op.arrivals + (share.first_block + first) * arrivals_per_block + sums.place();
    if (count_warp_in(arrivals, last - first) != last - first) return;
  }

  // These loads are under way while the partial sums are read.
  const int height = unit_rows * share.matrix.units_in(tile), column = share.first_column + tile * tile_rows;
  WarpSums<down, across> base;
  base.each([&](float & x, int m, int n) {
    x = product.residual.data && m < height && n < product.rows ? product.residual.at(n)[column + m] : 0;
  });
  float scales[across][2];
#pragma unroll
  for (int i = 0; i < 2 * across; i++)
    scales[i / 2][i % 2] = product.input.scale(min(i / 2 * 8 + 2 * (lane_id() % 4) + i % 2, product.rows - 1));
  if (first != last) {
    sums.clear();
    constexpr int at_once = down * across <= 2 ? 5 : down * across <= 4 ? 2 : 1;
    for (int block = first; block <= last; block += at_once)
#pragma unroll
      for (int i = 0; i < at_once; i++) sums.add(partial_of(min(block + i, last)), block + i <= last);
  }
#pragma unroll
  for (int m = 0; m < down; m++)
#pragma unroll
    for (int n = 0; n < across; n++)
#pragma unroll
      for (int i = 0; i < 4; i++) base.at[m][n][i] += sums.at[m][n][i] * scales[n][i % 2];
  base.each([&](float & x, int m, int n) {
    if (m < height && n < product.rows) product.out.at(n)[column + m] = x;
  });
}

// Each of the two producers has the even or the odd rows.
LUCE_DEVICE void produce_inputs(const Span & span, Ring ring, const Product & product, int producer) {
  const int steps = span.share.matrix.steps, rows = (product.rows - producer + 1) / 2, stride = 2 * product.input.row_bytes();
  await_inputs();
  for (int left = span.end - span.begin, step = span.begin % steps; left > 0; left--, ring.advance()) {
    const char * from = product.input.row(producer) + step * input_row_bytes + 16 * lane_id();
    char * to = ring.await_empty() + producer * input_row_bytes + 16 * (lane_id() ^ 4 * producer);
#pragma unroll 4
    for (int i = 0; i < rows; i++, from += stride) copy_async(to + 2 * i * input_row_bytes, from);
    ring.filled().arrive_after_copies();
    if (++step == steps) step = 0;
  }
}

// A stage is a step's inputs, then its weights.
template <int across>
constexpr int input_bytes = 8 * across * input_row_bytes;

template <int down, int across>
LUCE_DEVICE void consume(const Narrow & op, const Span & span, Ring ring, Barriers & barriers) {
  const PackedMatrix & matrix = span.share.matrix;
  WarpSums<down, across> sums;
  for (int done = span.begin, tile = done / matrix.steps; done < span.end; tile++) {
    const int count = min((tile + 1) * matrix.steps, span.end) - done;
    done += count;
    sums.clear();
    char * stage = nullptr;
    with_format(matrix.type, [&](auto tag) {
      using Format = typename decltype(tag)::type;
      if constexpr (Format::codebook_bytes > 0) {
        if (done - count == span.begin) Format::copy_codebook(codebook(), 32 * 2 * sums.warps), barriers.codebook.arrive_as_warp();
        barriers.codebook.await(0);
      }
      // Otherwise the addresses of all formats are computed ahead of the loop over tiles, and fill the registers.
      const int side = computed_here(sums.side()), first_unit = computed_here(sums.first_unit());
#pragma unroll 1
      for (int left = count;; ring.release()) {
        stage = ring.await_filled();
        if constexpr (Format::quantised) {
          sums.template multiply<Format>([&](int i) { return stage + input_bytes<across> + (first_unit + i) * Format::unit_bytes; }, side, stage);
        } else if (const int row = tile * tile_units + first_unit; row < matrix.units) {
          const int step = done - left - tile * matrix.steps;
          sums.template multiply<Format>([&](int i) { return matrix.unit<Format>(min(row + i, matrix.units - 1), step); }, side, stage);
        }
        if (--left == 0) break;
      }
    });
    // Side 1 hands its sums to side 0 through the last stage's inputs, which have just their size.
    float4 * handed = &as<float4>(stage);
    barriers.sides.arrive_as_warp(), barriers.sides.await(0);
    if (sums.side() == 1) sums.store(handed);
    barriers.sides.arrive_as_warp(), barriers.sides.await(1);
    if (sums.side() == 0) sums.add(handed);
    ring.release();
    // Until here these warps waited for the inputs through the ring only, so that they were ready when those came.
    await_inputs();
    if (sums.side() == 0) finish_tile(op, span.share, tile, sums);
  }
}

template <int down, int across>
__global__ void __launch_bounds__(32 * (16 / down + producers), 1) multiply_narrow(Narrow op) {
  constexpr int consumers = 16 / down;
  release_next_kernel();
  const Span span(op.weights.shares);
  char * shared = kept_in_register(shared_memory());
  Barriers & barriers = as<Barriers>(shared);
  const int before_ring = barriers_bytes + span.share.codebook_bytes, stage_bytes = input_bytes<across> + span.share.bytes_in_ring();
  const Ring ring{barriers.stages, shared + before_ring, span.stages_in(op.shared_bytes - before_ring, stage_bytes, max_stages), stage_bytes};
  ring.init(32 * producers, consumers);
  if (threadIdx.x == 0) barriers.sides.init(consumers), barriers.codebook.init(consumers);
  publish_barriers();

  const int warp = uniform(warp_id());
  if (warp < consumers) consume<down, across>(op, span, ring, barriers);
  else if (warp > consumers) produce_inputs(span, ring, op.product, warp - consumers - 1);
  else stream_weights(op.weights, span, ring, input_bytes<across>);
}

struct Variant {
  int rows, warps;
  void (*kernel)(Narrow);
};

// For each number of rows, the first is the default.
const Variant variants[] = {
    {8, 8, multiply_narrow<2, 1>},  {8, 16, multiply_narrow<1, 1>}, {16, 8, multiply_narrow<2, 2>}, {24, 8, multiply_narrow<2, 3>},
    {32, 8, multiply_narrow<2, 4>}, {48, 8, multiply_narrow<2, 6>}, {64, 8, multiply_narrow<2, 8>},
};

const Variant & variant_for(int rows, int warps) {
  const Variant * least = std::find_if(variants, std::end(variants), [&](auto & v) { return v.rows >= rows; });
  const Variant * hinted = std::find_if(least, std::end(variants), [&](auto & v) { return v.rows == least->rows && v.warps == warps; });
  return hinted == std::end(variants) ? *least : *hinted;
}

}  // namespace

void ampere::narrow_product(Gpu & gpu, const Product & product, const std::vector<PackedMatrix> & matrices, int warps,
                            const std::vector<PackedMatrix> & next) {
  const int shared_bytes = narrow_shared_bytes(gpu);
  // The ring needs two stages, and a codebook takes room from it.
  int weight_bytes = 0, pass_rows = 0;
  for (const PackedMatrix & matrix : matrices) {
    const Share share(matrix);
    weight_bytes = std::max(weight_bytes, share.bytes_in_ring() + share.codebook_bytes / 2);
  }
  for (const Variant & variant : variants)
    if (2 * (weight_bytes + variant.rows * input_row_bytes) <= shared_bytes - barriers_bytes) pass_rows = variant.rows;

  for (int done = 0; done < product.rows; done += pass_rows) {
    Narrow op{product, {}, shared_bytes, gpu.partial_sums, gpu.arrivals};
    op.product.rows = std::min(pass_rows, product.rows - done);
    op.product.input.data = product.input.row(done);
    op.product.out.data = product.out.at(done);
    op.product.residual.data = product.residual.at(done);
    const Variant & variant = variant_for(op.product.rows, warps);
    // The blocks' shares decide the order of the sums, so an exact device keeps those of the first variant.
    const int input_bytes = (gpu.exact ? variants[0] : variant).rows * input_row_bytes;
    op.weights = WeightStream(gpu, matrices, done + pass_rows < product.rows ? matrices : next, input_bytes);
    gpu.run(variant.kernel, {op.weights.shares.blocks, 1, 32 * (variant.warps + producers), shared_bytes}, op);
  }
}

}  // namespace luce::gpu
