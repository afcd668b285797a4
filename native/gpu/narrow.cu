// Products for few rows, straight from packed weights, which are dequantised in registers into tensor-core fragments.
//
// Each multiprocessor gets one block, and each block an equal run of one matrix's steps, which is contiguous in
// memory. It streams them through a ring in shared memory that starts to fill while earlier kernels still run. A warp
// has one side of 16 or 32 weight rows. Where blocks share a tile, the last to finish adds up their partial sums, in
// a fixed order.
#include "gpu/narrow.h"

namespace luce::gpu {
namespace {

constexpr int most_stages = 12, input_row_bytes = 2 * step_columns, scales_bytes = 4 * most_narrow_rows;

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

template <int most = most_stages - 2>
LUCE_DEVICE void await_all_but(int pending) {
  if constexpr (most > 0)
    if (pending < most) return await_all_but<most - 1>(pending);
  await_copies<most>();
}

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
  LUCE_DEVICE void add(const float4 * from) {
    each_quad([&](float(&c)[4], int index) {
      const float4 x = from[index];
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

// Called by the warps of side 0, with both sides' sums. `has_last_step`: this block adds the residual.
template <int down, int across>
LUCE_DEVICE void finish_tile(const Narrow & op, const Share & share, int tile, bool has_last_step, WarpSums<down, across> & sums) {
  const Product & product = op.product;
  const float * scales = &as<float>(shared_memory());
  const int height = unit_rows * share.matrix.units_in(tile), column = share.first_column + tile * tile_rows;
  const bool adds_residual = has_last_step && product.residual.data;
  sums.each([&](float & sum, int m, int n) {
    const float residual = adds_residual && m < height && n < product.rows ? product.residual.at(n)[column + m] : 0;
    sum = sum * scales[n] + residual;
  });

  const int start = tile * share.matrix.steps;
  const int first = share.block_of(start), last = share.block_of(start + share.matrix.steps - 1);
  if (first != last) {
    // A block shares at most two tiles: one that it starts in, and one that it only ends in.
    const auto partial_of = [&](int block) {
      const int place = 2 * (share.first_block + block) + (block == first);
      return &as<float4>(op.partial_sums + place * (partial_sums_per_block / 2));
    };
    sums.store(partial_of(blockIdx.x - share.first_block));
    __threadfence();
    __syncwarp();
    unsigned * arrivals = op.arrivals + (share.first_block + first) * arrivals_per_block + sums.place();
    const int earlier = lane_id() == 0 ? atomicInc(arrivals, last - first) : 0;
    if (from_lane(earlier, 0) != last - first) return;
    __threadfence();
    sums.clear();
#pragma unroll(down * across <= 2 ? 4 : down * across <= 8 ? 2 : 1)
    for (int block = first; block <= last; block++) sums.add(partial_of(block));
  }
  sums.each([&](float & sum, int m, int n) {
    if (m < height && n < product.rows) product.out.at(n)[column + m] = sum;
  });
}

template <int down, int across>
__global__ void __launch_bounds__(512 / down, 1) multiply_narrow(Narrow op) {
  // A thread waits for its copies in order, so inputs, which come late, have threads of their own.
  constexpr int threads = 512 / down, input_threads = across > 2 ? threads / 2 : 64, weight_threads = threads - input_threads;
  release_next_kernel();
  Share share = op.shares[0];
#pragma unroll
  for (int i = 1; i < most_matrices; i++)
    if (int(blockIdx.x) >= op.shares[i].first_block) share = op.shares[i];
  const PackedMatrix & matrix = share.matrix;
  const HalfRows & input = op.product.input;
  const int begin = share.first_step_of(blockIdx.x - share.first_block);
  const int end = share.first_step_of(blockIdx.x - share.first_block + 1);
  int unit_bytes;
  with_format(matrix.type, [&](auto tag) { unit_bytes = decltype(tag)::type::unit_bytes; });
  const int weight_bytes = tile_units * unit_bytes, stage_bytes = weight_bytes + 8 * across * input_row_bytes;
  const int stages = min(op.ring_bytes / stage_bytes, most_stages);
  char * const ring = shared_memory() + scales_bytes;

  int tile = begin / matrix.steps, step = begin % matrix.steps;
  const int full_steps = matrix.units / tile_units * matrix.steps;
  const char * next_weights = matrix.data + matrix.index(tile * tile_units, step) * unit_bytes;
  int next = begin, next_step = step, next_stage = 0;
  const bool fetches_weights = threadIdx.x < weight_threads;
  const auto fetch = [&] {
    char * stage = ring + next_stage * stage_bytes;
    if (next < end && fetches_weights) {
      const int bytes = next < full_steps ? weight_bytes : matrix.units % tile_units * unit_bytes;
#pragma unroll 4
      for (int at = 16 * threadIdx.x; at < bytes; at += 16 * weight_threads) copy_async(stage + at, next_weights + at);
      next_weights += bytes;
    } else if (next < end) {
      const char * from = input.data + next_step * input_row_bytes + 16 * lane_id();
#pragma unroll 4
      for (int row = warp_id() - weight_threads / 32; row < op.product.rows; row += input_threads / 32)
        copy_async(stage + weight_bytes + row * input_row_bytes + 16 * (lane_id() ^ 4 * (row & 1)), from + row * input.row_bytes());
      if (++next_step == matrix.steps) next_step = 0;
    }
    end_copy_group();
    next++;
    if (++next_stage == stages) next_stage = 0;
  };
  if (!fetches_weights) await_inputs();
  for (int i = 1; i < stages; i++) fetch();
  await_inputs();
  if (threadIdx.x < most_narrow_rows) (&as<float>(shared_memory()))[threadIdx.x] = input.scale(min(int(threadIdx.x), op.product.rows - 1));

  WarpSums<down, across> sums;
  for (int done = begin, current = 0; done < end; tile++, step = 0) {
    const int count = min(matrix.steps - step, end - done);
    char * stage;
    sums.clear();
    with_format(matrix.type, [&](auto tag) {
#pragma unroll 1
      for (int i = 0; i < count; i++) {
        await_all_but(stages - 2);
        __syncthreads();
        fetch();
        stage = ring + current * stage_bytes;
        sums.template multiply<typename decltype(tag)::type>(stage, stage + weight_bytes);
        if (++current == stages) current = 0;
      }
    });
    done += count;
    // The stage just used is not refilled before the next barrier, so the two sides can meet in it.
    __syncthreads();
    if (sums.side() == 1) sums.store(&as<float4>(stage));
    __syncthreads();
    if (sums.side() == 1) continue;
    sums.add(&as<float4>(stage));
    finish_tile(op, share, tile, step + count == matrix.steps, sums);
  }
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
    {8, 16, multiply_narrow<1, 1>}, {8, 8, multiply_narrow<2, 1>},  {16, 8, multiply_narrow<2, 2>},
    {16, 16, multiply_narrow<1, 2>}, {24, 8, multiply_narrow<2, 3>}, {32, 8, multiply_narrow<2, 4>},
    {32, 16, multiply_narrow<1, 4>}, {48, 8, multiply_narrow<2, 6>}, {64, 8, multiply_narrow<2, 8>},
};

const Variant & variant_for(int rows, int warps) {
  const Variant * least = std::find_if(variants, std::end(variants), [&](auto & v) { return v.rows >= rows; });
  const Variant * hinted = std::find_if(least, std::end(variants), [&](auto & v) { return v.rows == least->rows && v.warps == warps; });
  return hinted == std::end(variants) ? *least : *hinted;
}

}  // namespace

void narrow_product(Gpu & gpu, const Product & product, const std::vector<PackedMatrix> & matrices, int warps) {
  // What is left over lets the small kernels that follow start on the same multiprocessor.
  const int ring_bytes = gpu.shared_bytes - (gpu.shared_bytes > 128 << 10 ? 16 << 10 : scales_bytes);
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
    gpu.run(variant.kernel, {blocks, 1, 32 * variant.warps, scales_bytes + ring_bytes}, op);
  }
}

}  // namespace luce::gpu
