// Products for few rows, straight from packed weights, which are dequantised in registers into tensor-core fragments.
//
// Each multiprocessor gets one block, and each block an equal run of one matrix's steps, which is contiguous in
// memory. Three warps feed them to a ring in shared memory, the weights while earlier kernels still run. Each other
// warp has one side of 16 or 32 weight rows. Where blocks share a tile, the last to finish adds up their partial sums,
// in a fixed order.
#include "gpu/narrow.h"

#include "gpu/ampere/barrier.h"

namespace luce::gpu {
namespace {

constexpr int most_stages = 12, input_row_bytes = 2 * step_columns, feeders = 3, barriers_bytes = 256;

struct Barriers {
  Barrier filled[most_stages], emptied[most_stages], met;
};

struct Share {
  PackedMatrix matrix;
  int first_block, blocks, first_column;

  LUCE_DEVICE int first_step_of(int block) const { return matrix.tiles() * matrix.steps * block / blocks; }
  LUCE_DEVICE int block_of(int step) const { return ((step + 1) * blocks - 1) / (matrix.tiles() * matrix.steps); }
};

struct Narrow {
  Product product;
  Share shares[most_matrices];
  int ring_bytes;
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
  template <class Format>
  LUCE_DEVICE void multiply(const char * weights, const char * inputs) {
    const char * units = weights + 2 * down * place() * Format::unit_bytes;
    const int row = lane_id() / 4;
    inputs += row * input_row_bytes + 256 * side() + 16 * (lane_id() % 4);
    const Format first[2] = {Format(units, side()), Format(units + Format::unit_bytes, side())};
    const Format last[2] = {Format(units + (2 * down - 2) * Format::unit_bytes, side()),
                            Format(units + (2 * down - 1) * Format::unit_bytes, side())};
#pragma unroll
    for (int group = 0; group < 4; group++) {
      uint4 x[across];
#pragma unroll
      for (int n = 0; n < across; n++) x[n] = as<uint4>(inputs + 8 * n * input_row_bytes + 64 * (group ^ (row & 1)));
#pragma unroll
      for (int m = 0; m < down; m++) {
        const Fragment upper = (m ? last : first)[0].group(group), lower = (m ? last : first)[1].group(group);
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
  // A block shares at most two tiles: one that it starts in, and one that it only ends in.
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

// A block's run of steps, and the ring that they pass through. A stage is a step's inputs, then its weights.
struct Run {
  Share share;
  int begin, end, unit_bytes, input_bytes, stage_bytes, stages;

  LUCE_DEVICE static Barriers & barriers() { return as<Barriers>(shared_memory()); }
  LUCE_DEVICE char * inputs(Cursor at) const { return shared_memory() + barriers_bytes + at.stage * stage_bytes; }
  LUCE_DEVICE char * weights(Cursor at) const { return inputs(at) + input_bytes; }
};

LUCE_DEVICE void feed_weights(const Run & run) {
  const PackedMatrix & matrix = run.share.matrix;
  const int full_steps = matrix.units / tile_units * matrix.steps;
  const char * from = matrix.data + matrix.index(run.begin / matrix.steps * tile_units, run.begin % matrix.steps) * run.unit_bytes;
  Cursor at;
  for (int step = run.begin; step < run.end; step++, at.advance(run.stages)) {
    const int bytes = (step < full_steps ? tile_units : matrix.units % tile_units) * run.unit_bytes;
    run.barriers().emptied[at.stage].await(at.parity ^ 1);
    run.barriers().filled[at.stage].stream_in(run.weights(at), from, bytes);
    from += bytes;
  }
}

// Each of the two feeders has the even or the odd rows.
LUCE_DEVICE void feed_inputs(const Run & run, const Product & product, int feeder) {
  const int steps = run.share.matrix.steps, rows = (product.rows - feeder + 1) / 2, stride = 2 * product.input.row_bytes();
  await_inputs();
  Cursor at;
  for (int left = run.end - run.begin, step = run.begin % steps; left > 0; left--, at.advance(run.stages)) {
    const char * from = product.input.row(feeder) + step * input_row_bytes + 16 * lane_id();
    char * to = run.inputs(at) + feeder * input_row_bytes + 16 * (lane_id() ^ 4 * feeder);
    run.barriers().emptied[at.stage].await(at.parity ^ 1);
#pragma unroll 4
    for (int i = 0; i < rows; i++, from += stride) copy_async(to + 2 * i * input_row_bytes, from);
    run.barriers().filled[at.stage].arrive_after_copies();
    if (++step == steps) step = 0;
  }
}

template <int down, int across>
LUCE_DEVICE void consume(const Narrow & op, const Run & run) {
  const PackedMatrix & matrix = run.share.matrix;
  Barriers & barriers = run.barriers();
  WarpSums<down, across> sums;
  Cursor at;
  await_inputs();
  for (int done = run.begin, tile = done / matrix.steps; done < run.end; tile++) {
    const int count = min((tile + 1) * matrix.steps, run.end) - done;
    done += count;
    sums.clear();
    with_format(matrix.type, [&](auto tag) {
#pragma unroll 1
      for (int left = count;; at.advance(run.stages)) {
        barriers.filled[at.stage].await(at.parity);
        sums.template multiply<typename decltype(tag)::type>(run.weights(at), run.inputs(at));
        if (--left == 0) break;
        barriers.emptied[at.stage].arrive_as_warp();
      }
    });
    // The two sides meet in the last stage's inputs, which are the size of the sums, before it is given back.
    float4 * meeting = &as<float4>(run.inputs(at));
    barriers.met.arrive_as_warp(), barriers.met.await(0);
    if (sums.side() == 1) sums.store(meeting);
    barriers.met.arrive_as_warp(), barriers.met.await(1);
    if (sums.side() == 0) sums.add(meeting);
    barriers.emptied[at.stage].arrive_as_warp();
    at.advance(run.stages);
    if (sums.side() == 0) finish_tile(op, run.share, tile, sums);
  }
}

template <int down, int across>
__global__ void __launch_bounds__(32 * (16 / down + feeders), 1) multiply_narrow(Narrow op) {
  constexpr int consumers = 16 / down;
  release_next_kernel();
  Run run;
  run.share = op.shares[0];
#pragma unroll
  for (int i = 1; i < most_matrices; i++)
    if (int(blockIdx.x) >= op.shares[i].first_block) run.share = op.shares[i];
  run.begin = run.share.first_step_of(blockIdx.x - run.share.first_block);
  run.end = run.share.first_step_of(blockIdx.x - run.share.first_block + 1);
  with_format(run.share.matrix.type, [&](auto tag) { run.unit_bytes = decltype(tag)::type::unit_bytes; });
  run.input_bytes = 8 * across * input_row_bytes;
  run.stage_bytes = run.input_bytes + tile_units * run.unit_bytes;
  run.stages = min(op.ring_bytes / run.stage_bytes, most_stages);
  if (threadIdx.x < most_stages) run.barriers().filled[threadIdx.x].init(32 * feeders), run.barriers().emptied[threadIdx.x].init(consumers);
  if (threadIdx.x == 0) run.barriers().met.init(consumers);
  publish_barriers();

  if (warp_id() < consumers) consume<down, across>(op, run);
  else if (warp_id() == consumers) feed_weights(run);
  else feed_inputs(run, op.product, warp_id() - consumers - 1);
}

// Deals the blocks so that the slowest ends as early as it can. Gives their number.
int deal(const std::vector<PackedMatrix> & matrices, int blocks, int input_bytes, Share (&shares)[most_matrices]) {
  const int count = matrices.size();
  int costs[most_matrices], dealt = count;
  for (int i = 0; i < count; i++) {
    shares[i] = {matrices[i], 0, 1, 0};
    costs[i] = tile_units * matrices[i].unit_bytes() + input_bytes;
  }
  const auto steps_each = [&](int i) { return ceil_div(matrices[i].tiles() * matrices[i].steps, shares[i].blocks); };
  for (; dealt < blocks; dealt++) {
    int slowest = 0;
    for (int i = 1; i < count; i++)
      if (int64_t(steps_each(i)) * costs[i] > int64_t(steps_each(slowest)) * costs[slowest]) slowest = i;
    if (steps_each(slowest) == 1) break;
    shares[slowest].blocks++;
  }
  for (int i = 1; i < most_matrices; i++) {
    shares[i].first_block = i < count ? shares[i - 1].first_block + shares[i - 1].blocks : dealt;
    shares[i].first_column = shares[i - 1].first_column + unit_rows * shares[i - 1].matrix.units;
  }
  return dealt;
}

struct Variant {
  int rows, warps;
  void (*kernel)(Narrow);
};

// For each number of rows, the first is the default.
const Variant variants[] = {
    {8, 8, multiply_narrow<2, 1>},  {8, 16, multiply_narrow<1, 1>}, {16, 8, multiply_narrow<2, 2>},
    {16, 16, multiply_narrow<1, 2>}, {24, 8, multiply_narrow<2, 3>}, {32, 8, multiply_narrow<2, 4>},
    {32, 16, multiply_narrow<1, 4>}, {48, 8, multiply_narrow<2, 6>}, {64, 8, multiply_narrow<2, 8>},
};

const Variant & variant_for(int rows, int warps) {
  const Variant * least = std::find_if(variants, std::end(variants), [&](auto & v) { return v.rows >= rows; });
  const Variant * hinted = std::find_if(least, std::end(variants), [&](auto & v) { return v.rows == least->rows && v.warps == warps; });
  return hinted == std::end(variants) ? *least : *hinted;
}

}  // namespace

void ampere::narrow_product(Gpu & gpu, const Product & product, const std::vector<PackedMatrix> & matrices, int warps) {
  // What is left over lets the small kernels that follow start on the same multiprocessor.
  const int ring_bytes = gpu.shared_bytes - (gpu.shared_bytes > 128 << 10 ? 16 << 10 : barriers_bytes);
  int weight_bytes = 0, pass_rows = 0;
  for (const PackedMatrix & matrix : matrices) weight_bytes = std::max(weight_bytes, tile_units * matrix.unit_bytes());
  for (const Variant & variant : variants)
    if (2 * (weight_bytes + variant.rows * input_row_bytes) <= ring_bytes) pass_rows = variant.rows;

  for (int done = 0; done < product.rows; done += pass_rows) {
    Narrow op{product, {}, ring_bytes, gpu.partial_sums, gpu.arrivals};
    op.product.rows = std::min(pass_rows, product.rows - done);
    op.product.input.data = product.input.row(done);
    op.product.out.data = product.out.at(done);
    op.product.residual.data = product.residual.at(done);
    const Variant & variant = variant_for(op.product.rows, warps);
    const int blocks = deal(matrices, gpu.multiprocessors, variant.rows * input_row_bytes, op.shares);
    gpu.run(variant.kernel, {blocks, 1, 32 * (variant.warps + feeders), barriers_bytes + ring_bytes}, op);
  }
}

}  // namespace luce::gpu
