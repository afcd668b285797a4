// Products by packed weights, for a matrix or for experts, on any card: they need 64 KiB of shared memory, and warps wait
// for each other only at barriers. A few rows take dot products; more go in tiles of 128 weight rows for four warps.
#include "gpu/experts.h"
#include "gpu/generic/squares.h"
#include "gpu/narrow.h"

namespace luce::gpu {
namespace {

constexpr int warps = 4, most_dot_warps = 8, dot_units = 2, side_columns = step_columns / 2, group_columns = side_columns / 4, warp_units = tile_units / warps;

// What a block multiplies: up to `count` input rows, by the weight rows from `first_row` on.
struct Portion {
  PackedMatrix matrix;
  int first_row, count;
  int part = 0, parts = 1;  // of the input's columns
};

struct OfMatrix {
  static constexpr int max_fragments = 8;
  Product product;
  PackedMatrix matrix;
  int first_column;
  // With several parts, the rows fit one tile, and the grid has a row for each part. `join_parts` adds up their sums.
  int parts = 1;
  float * partial_sums = nullptr;

  LUCE_DEVICE float & partial_sum(int part, int row, int weight_row) const {
    return partial_sums[(part * product.rows + row) * unit_rows * matrix.units + weight_row];
  }

  struct Block : Portion {
    int first_input;
  };
  // Blocks that start together have the same weights, which are therefore read from memory once.
  LUCE_DEVICE Block block(int weight_rows, int inputs) const {
    if (parts > 1) return {{matrix, int(blockIdx.x) * weight_rows, product.rows, int(blockIdx.y), parts}, 0};
    const unsigned index = blockIdx.y * gridDim.x + blockIdx.x;
    const int first = index % gridDim.y * inputs;
    return {{matrix, int(index / gridDim.y) * weight_rows, min(product.rows - first, inputs)}, first};
  }
  LUCE_DEVICE const char * input(const Block & block, int index) const { return product.input.row(block.first_input + index); }
  LUCE_DEVICE void store(const Block & block, int index, int weight_row, float sum) const {
    if (parts > 1) partial_sum(block.part, index, block.first_row + weight_row) = sum;
    else store_whole(block.first_input + index, block.first_row + weight_row, sum);
  }
  LUCE_DEVICE void store_whole(int row, int weight_row, float sum) const {
    const int column = first_column + weight_row;
    product.out.at(row)[column] = sum * product.input.scale(row) + (product.residual.data ? product.residual.at(row)[column] : 0);
  }
};

struct OfExperts : Grouped {
  static constexpr int max_fragments = 4;

  struct Block : Portion {
    ExpertJob job;
    int first_column;
  };
  LUCE_DEVICE Block block(int weight_rows, int) const {
    if (!has_job()) return {};
    const ExpertJob job = this->job();
    const int column = blockIdx.x * weight_rows;
    const ExpertStack stack = stack_of(job, column);
    const PackedMatrix matrix(stack.matrix_of(job), stack.type, height / unit_rows, steps());
    return {{matrix, column % height, job.count}, job, column};
  }
  LUCE_DEVICE const char * input(const Block & block, int index) const { return input_of(entry(block.job, index)); }
  LUCE_DEVICE void store(const Block & block, int index, int weight_row, float sum) const {
    out[int64_t(entry(block.job, index)) * out_width + block.first_column + weight_row] = halves(sum / half_result_scale, 0);
  }
};

LUCE_DEVICE uint4 words_of(const Fragment & f) { return {f.at[0], f.at[1], f.at[2], f.at[3]}; }

template <class Operands>
LUCE_DEVICE int terms_of(const PackedMatrix & matrix) { return Operands::max_fragments > 4 && matrix.type == GGML_TYPE_F32 ? 2 : 1; }

// The four groups of one side of some units, from `first_unit` down. Only this is compiled for each format. Units past
// the matrix's end repeat its last one.
template <class Operands, int units>
LUCE_DEVICE void load_side(uint4 (&fragments)[units][4], const PackedMatrix & matrix, int first_unit, int side, int term) {
  with_format<Operands::max_fragments>(matrix.type, [&](auto tag) LUCE_INLINED {
    using Format = typename decltype(tag)::type;
#pragma unroll
    for (int i = 0; i < units; i++) {
      const Format format(matrix.unit<Format>(min(computed_here(first_unit) + i, matrix.units - 1), side / 2), side % 2);
#pragma unroll
      for (int group = 0; group < 4; group++) fragments[i][group] = words_of(format.fragment(Format::fragments > 4 ? 4 * term + group : group));
    }
  });
}

using DotSums = float[most_dot_warps][few_entries][dot_units * unit_rows];

// A block has two units, so that each input that a lane loads serves twice, and its warps share out the sides.
template <class Operands>
__global__ void __launch_bounds__(32 * most_dot_warps) multiply_dots(Operands op) {
  release_next_kernel();
  await_inputs();
  const auto block = op.block(dot_units * unit_rows, few_entries);
  if (block.count == 0) return;
  const int block_warps = blockDim.x / 32;
  const char * inputs[few_entries];
  float sums[few_entries][dot_units] = {};
#pragma unroll
  for (int i = 0; i < few_entries; i++) inputs[i] = op.input(block, min(i, block.count - 1));
  for (int term = 0; term < terms_of<Operands>(block.matrix); term++)
    for (int side = warp_id(); side < 2 * block.matrix.steps; side += block_warps) {
      uint4 fragments[dot_units][4] = {}, x[4];
      const auto load_inputs = [&](int i) {
#pragma unroll
        for (int group = 0; group < 4; group++) x[group] = as<uint4>(inputs[i] + 2 * column_of(side, group, 0));
      };
      // The first row's values travel beside the weights, and each other row's four loads together.
      load_inputs(0);
      load_side<Operands>(fragments, block.matrix, block.first_row / unit_rows, side, term);
#pragma unroll
      for (int i = 0; i < few_entries; i++) {
        if (i >= block.count) break;
        if (i > 0) load_inputs(i);
#pragma unroll
        for (int j = 0; j < 4 * dot_units; j++) sums[i][j % dot_units] = dot_add(fragments[j % dot_units][j / dot_units], x[j / dot_units], sums[i][j % dot_units]);
        for (float & sum : sums[i]) settle(sum);
      }
    }

  DotSums & parts = as<DotSums>(shared_memory());
#pragma unroll
  for (int i = 0; i < few_entries * dot_units; i++) {
    if (i / dot_units >= block.count) break;
    const float sum = warp_reduce<4>(sums[i / dot_units][i % dot_units], Sum());
    if (lane_id() % 4 == 0) parts[warp_id()][i / dot_units][i % dot_units * unit_rows + lane_id() / 4] = sum;
  }
  __syncthreads();
  const int index = threadIdx.x / (dot_units * unit_rows), weight_row = threadIdx.x % (dot_units * unit_rows);
  if (index >= block.count || block.first_row + weight_row >= unit_rows * block.matrix.units) return;
  float sum = 0;
  for (int warp = 0; warp < block_warps; warp++) sum += parts[warp][index][weight_row];
  op.store(block, index, weight_row, sum);
}

using InputRows = PaddedRows<side_columns>;
using WeightRows = PaddedRows<group_columns>;

template <int inputs>
constexpr int tile_bytes = inputs * InputRows::row_bytes + tile_rows * WeightRows::row_bytes;

// A side of the inputs lies in shared memory. Each warp turns its 32 weight rows into F16 there, a group at a time.
template <class Operands, int inputs>
__global__ void __launch_bounds__(32 * warps) multiply_tiles(Operands op) {
  release_next_kernel();
  await_inputs();
  const auto block = op.block(tile_rows, inputs);
  if (block.count == 0) return;
  const PackedMatrix & matrix = block.matrix;
  const InputRows x{shared_memory()};
  const WeightRows weights{x.after(inputs) + 32 * warp_id() * WeightRows::row_bytes};
  const int first_unit = block.first_row / unit_rows + warp_units * warp_id();
  Square sums[inputs / 16][2];
#pragma unroll 1
  for (int term = 0; term < terms_of<Operands>(matrix); term++)
#pragma unroll 1
    for (int side = block.part; side < 2 * matrix.steps; side += block.parts) {
      uint4 fragments[warp_units][4] = {};
      load_side<Operands>(fragments, matrix, first_unit, side, term);
      __syncthreads();
      for (int index = threadIdx.x / 16; index < block.count; index += 2 * warps)
        as<uint4>(x.at(index, 8 * (threadIdx.x % 16))) = as<uint4>(op.input(block, index) + 2 * side * side_columns + 16 * (threadIdx.x % 16));
      __syncthreads();
#pragma unroll
      for (int group = 0; group < 4; group++) {
        __syncwarp();
#pragma unroll
        for (int i = 0; i < warp_units; i++) as<uint4>(weights.at(unit_rows * i + lane_id() / 4, 8 * (lane_id() % 4))) = fragments[i][group];
        __syncwarp();
#pragma unroll 1
        for (int column = 0; column < group_columns; column += 16) {
          const Sixteen right[2] = {own_row(weights, 0, column), own_row(weights, 16, column)};
#pragma unroll
          for (int m = 0; m < inputs / 16; m++)
            if (16 * m < block.count) multiply_add(sums[m], x, 16 * m, group * group_columns + column, right);
        }
      }
    }
#pragma unroll
  for (int m = 0; m < inputs / 16; m++)
#pragma unroll
    for (int n = 0; n < 2; n++)
#pragma unroll
      for (int i = 0; i < 8; i++) {
        const int index = 16 * m + Square::row(i), weight_row = 32 * warp_id() + 16 * n + Square::column();
        if (index < block.count && block.first_row + weight_row < unit_rows * matrix.units) op.store(block, index, weight_row, sums[m][n].at[i]);
      }
}

__global__ void __launch_bounds__(tile_rows) join_parts(OfMatrix op) {
  release_next_kernel();
  await_inputs();
  const int weight_row = blockIdx.x * tile_rows + threadIdx.x;
  if (weight_row >= unit_rows * op.matrix.units) return;
  float sum = 0;
  for (int part = 0; part < op.parts; part++) sum += op.partial_sum(part, blockIdx.y, weight_row);
  op.store_whole(blockIdx.y, weight_row, sum);
}

// The grid has a row for each of `jobs` runs of `inputs` input rows.
template <class Operands>
void multiply(Gpu & gpu, const Operands & op, int height, int steps, int inputs, int jobs) {
  const int dot_threads = 32 * (steps >= most_dot_warps ? most_dot_warps : warps);
  if (inputs == few_entries) gpu.run(multiply_dots<Operands>, {ceil_div(height, dot_units * unit_rows), jobs, dot_threads, sizeof(DotSums)}, op);
  else gpu.run(multiply_tiles<Operands, many_entries>, {ceil_div(height, tile_rows), jobs, 32 * warps, tile_bytes<many_entries>}, op);
}

// A tile's block waits for each of its loads, so a matrix with few tiles is cut into parts until each multiprocessor has
// several blocks.
int parts_for(const Gpu & gpu, const PackedMatrix & matrix, int rows) {
  constexpr int blocks_each = 4;
  if (rows <= few_entries || rows > many_entries) return 1;
  const int room = gpu.multiprocessors * partial_sums_per_block / (rows * unit_rows * matrix.units);
  return std::max(1, std::min({blocks_each * gpu.multiprocessors / matrix.tiles(), matrix.steps, room}));
}

}  // namespace

void generic::narrow_product(Gpu & gpu, const Product & product, const std::vector<PackedMatrix> & matrices) {
  const int inputs = product.rows <= few_entries ? few_entries : many_entries;
  int column = 0;
  for (const PackedMatrix & matrix : matrices) {
    const OfMatrix op{product, matrix, column, parts_for(gpu, matrix, product.rows), gpu.partial_sums};
    multiply(gpu, op, unit_rows * matrix.units, matrix.steps, inputs, op.parts * ceil_div(product.rows, inputs));
    if (op.parts > 1) gpu.run(join_parts, {matrix.tiles(), product.rows, tile_rows, 0}, op);
    column += unit_rows * matrix.units;
  }
}

void generic::expert_product(Gpu & gpu, const Grouped & grouped, int job_rows, int jobs) {
  const OfExperts op{grouped};
  if (job_rows != fewer_entries) return multiply(gpu, op, op.out_width, op.steps(), job_rows, jobs);
  gpu.run(multiply_tiles<OfExperts, fewer_entries>, {op.out_width / tile_rows, jobs, 32 * warps, tile_bytes<fewer_entries>}, op);
}

}  // namespace luce::gpu
