// Tiled products in dot products of four bytes, for gfx906, which has no matrix instruction and does those at twice the
// rate of F16 ones. Inputs come in blocks of 32 bytes with a scale each. Weights of any type are rounded to the same form
// on their way to shared memory, which leaves those of Q8_0 as they are.
#include "gpu/experts.h"
#include "gpu/generic/squares.h"
#include "gpu/tiled/input.h"

namespace luce::gpu {
namespace {

// A warp has an upper and a lower run of 16 weight rows. In a gated product they are the same rows of two matrices.
constexpr int warps = 4, run_units = 2, tile_inputs = 64;

// One side of a row. Its scales also make neighbouring rows start in different banks.
struct ByteRow {
  uint4 chunks[panel_bytes / 16];
  float scales[4];
};

struct Workspace {
  ByteRow inputs[tile_inputs], weights[warps][32];
};

struct Results {
  char * out;
  const float * residual;
  int stride;  // in values
  bool gated, bfloat;

  LUCE_SHARED int block_units() const { return warps * run_units * (gated ? 1 : 2); }
};

// What a block multiplies: `count` rows of the input from `first_input`, which is a multiple of 8 past the row that the
// input's swizzle starts at.
struct Portion {
  PackedMatrix upper, lower;
  int first_unit, first_input, count;
};

struct OfMatrix {
  TiledInput input;
  Results results;
  PackedMatrix upper, lower;
  int rows;

  // Neighbouring blocks have the same weights, which are therefore read from memory once.
  LUCE_DEVICE Portion portion() const {
    const int first = blockIdx.x * tile_inputs;
    return {upper, lower, int(blockIdx.y) * results.block_units(), first, min(rows - first, tile_inputs)};
  }
};

struct OfExperts {
  TiledInput input;
  Results results;
  const ExpertJob * jobs;
  const int32_t * job_count;
  ExpertStack upper[3], lower[3];  // by `ExpertJob::Store`
  int units, steps, tiles_per_job;

  LUCE_DEVICE PackedMatrix matrix_of(const ExpertJob & job, const ExpertStack (&stacks)[3]) const {
    ExpertStack stack = stacks[0];
#pragma unroll
    for (int store = 1; store < 3; store++)
      if (job.store == store) stack = stacks[store];
    return {stack.matrix_of(job), stack.type, units, steps};
  }
  LUCE_DEVICE Portion portion() const {
    if (int(blockIdx.y) >= *job_count) return {};
    const ExpertJob job = jobs[blockIdx.y];
    const int first = blockIdx.x % tiles_per_job * tile_inputs, first_unit = blockIdx.x / tiles_per_job * results.block_units();
    return {matrix_of(job, upper), matrix_of(job, lower), first_unit, job.first + first, min(job.count - first, tile_inputs)};
  }
};

// Four lanes have the 32 weights of a group. Lane t's go to word t of its two chunks, as the input has them.
LUCE_DEVICE void round_group(const Fragment & weights, int group, ByteRow & row) {
  // The bits of magnitudes are ordered as the numbers are, with NaN above all.
  uint32_t largest = 1;
#pragma unroll
  for (const Halves pair : weights.at) largest = max(largest, max(pair & 0x7fffu, pair >> 16 & 0x7fffu));
  const float scale = float_of_half(warp_reduce<4>(largest, Largest())) * (1 / 127.f), factor = __fdividef(1, scale);
  // In F32, 1.5 · 2^23 + n has the signed byte n as its low byte.
  const auto two_bytes = [&](Halves pair) {
    const float2 x = __half22float2(unpacked(pair));
    return __byte_perm(__float_as_uint(x.x * factor + 0x1.8p23f), __float_as_uint(x.y * factor + 0x1.8p23f), 0x40);
  };
#pragma unroll
  for (int j = 0; j < 2; j++)
    as<uint32_t[4]>(row.chunks + 2 * group + j)[lane_id() % 4] = __byte_perm(two_bytes(weights.at[2 * j]), two_bytes(weights.at[2 * j + 1]), 0x5410);
  if (lane_id() % 4 == 0) row.scales[group] = scale;
}

// Units past the matrix's end repeat its last one.
LUCE_DEVICE void round_run(const PackedMatrix & matrix, int first_unit, int side, ByteRow * rows) {
  Fragment fragments[run_units][4] = {};
  with_format(matrix.type, [&](auto tag) LUCE_INLINED {
    using Format = typename decltype(tag)::type;
    if constexpr (Format::quantised) {
#pragma unroll
      for (int i = 0; i < run_units; i++) {
        const Format format(matrix.unit<Format>(min(computed_here(first_unit) + i, matrix.units - 1), side / 2), side % 2);
#pragma unroll
        for (int group = 0; group < 4; group++) fragments[i][group] = format.fragment(group);
      }
    }
  });
#pragma unroll
  for (int i = 0; i < 4 * run_units; i++) round_group(fragments[i / 4][i % 4], i % 4, rows[i / 4 * unit_rows + lane_id() / 4]);
}

LUCE_DEVICE void load_inputs(const TiledInput & input, const Portion & portion, int side, ByteRow * rows) {
  const int chunk = threadIdx.x % 8;
  for (int index = threadIdx.x / 8; index < portion.count; index += 4 * warps) {
    rows[index].chunks[chunk ^ (index & 7)] = as<uint4>(input.bytes(side, portion.first_input + index) + 16 * chunk);
    if (chunk == 0) as<float4>(rows[index].scales) = *input.block_scales(side, portion.first_input + index);
  }
}

struct ByteBlock {
  uint4 first, last;
  float scale;

  LUCE_DEVICE ByteBlock(const ByteRow & row, int group) : first(row.chunks[2 * group]), last(row.chunks[2 * group + 1]), scale(row.scales[group]) {}

  LUCE_DEVICE float dot(const ByteBlock & other) const {
    int sum = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) sum = dot_add_bytes(word_of(last, i), word_of(other.last, i), dot_add_bytes(word_of(first, i), word_of(other.first, i), sum));
    return sum * (scale * other.scale);
  }
};

LUCE_DEVICE void store(const Results & results, int row, int column, float x) {
  const int64_t at = int64_t(row) * results.stride + column;
  if (results.bfloat) reinterpret_cast<uint16_t *>(results.out)[at] = two_bfloats(x, 0);
  else reinterpret_cast<float *>(results.out)[at] = x + (results.residual ? results.residual[at] : 0);
}

// A lane has row lane % 16 of both runs, and every second input.
template <class Operands>
__global__ void __launch_bounds__(32 * warps) multiply_bytes(Operands op) {
  release_next_kernel();
  await_inputs();
  const Portion portion = op.portion();
  if (portion.count <= 0) return;
  const Results & results = op.results;
  Workspace & shared = as<Workspace>(shared_memory());
  ByteRow * weights = shared.weights[warp_id()];
  const int upper_unit = portion.first_unit + warp_id() * results.block_units() / warps, to_lower = results.gated ? 0 : run_units;
  float sums[tile_inputs / 2][2] = {};
#pragma unroll 1
  for (int side = 0; side < 2 * portion.upper.steps; side++) {
    __syncthreads();
    load_inputs(op.input, portion, side, shared.inputs);
#pragma unroll 1
    for (int lower = 0; lower < 2; lower++) {
      const PackedMatrix matrix(lower ? portion.lower.data : portion.upper.data, lower ? portion.lower.type : portion.upper.type,
                                portion.upper.units, portion.upper.steps);
      round_run(matrix, upper_unit + lower * to_lower, side, weights + 16 * lower);
    }
    __syncthreads();
#pragma unroll 1
    for (int group = 0; group < 4; group++) {
      const ByteBlock upper(weights[lane_id() % 16], group), lower(weights[16 + lane_id() % 16], group);
#pragma unroll
      for (int first = 0; first < tile_inputs / 2; first += 4) {
        if (2 * first >= portion.count) continue;
#pragma unroll
        for (int i = first; i < first + 4; i++) {
          const ByteBlock x(shared.inputs[2 * i + lane_id() / 16], group);
          sums[i][0] += x.dot(upper), sums[i][1] += x.dot(lower);
        }
      }
    }
  }
  const int column = unit_rows * upper_unit + lane_id() % 16, height = unit_rows * portion.upper.units;
#pragma unroll
  for (int i = 0; i < tile_inputs / 2; i++) {
    const int index = 2 * i + lane_id() / 16;
    if (index >= portion.count || column >= height) continue;
    const RowHeader header = *op.input.header(portion.first_input + index);
    const float upper = header.scale * sums[i][0], lower = header.scale * sums[i][1];
    store(results, header.out_row, column, results.gated ? upper * sigmoid(upper) * lower : upper);
    if (!results.gated && column + 16 < height) store(results, header.out_row, column + 16, lower);
  }
}

Results results_of(const ggml_tensor * node, bool gated) {
  return {data_of<char>(node), nullptr, int(node->ne[0]), gated, node->type == GGML_TYPE_BF16};
}

}  // namespace

// The nodes are those of `tiled/nodes.cu`, with the input in blocks.
void generic::tiled_product(Gpu & gpu, const ggml_tensor * node, int rows) {
  Results results = results_of(node, node->type == GGML_TYPE_BF16);
  results.residual = data_of<float>(node->src[1]);
  for (ggml_tensor * const * matrix = node->src + 3; *matrix; matrix += 1 + results.gated) {
    const OfMatrix op{TiledInput(node->src[0]), results, PackedMatrix(matrix[0]), PackedMatrix(matrix[results.gated]), rows};
    gpu.run(multiply_bytes<OfMatrix>, {ceil_div(rows, tile_inputs), ceil_div(op.upper.units, results.block_units()), 32 * warps, sizeof(Workspace)}, op);
    results.out += sizeof(float) * matrix[0]->ne[1];
  }
}

void generic::tiled_expert_product(Gpu & gpu, const ggml_tensor * node, int rows) {
  const Routing routing(node->src[0]);
  ggml_tensor * const * stacks = node->src + 3;
  const bool gated = stacks[3];
  const int job_rows = rows_per_job(gpu, node->src[0], rows);
  OfExperts op{TiledInput(node->src[1]), results_of(node, gated), routing.jobs, routing.totals + 1, {}, {},
               int(stacks[0]->ne[1] / unit_rows), int(stacks[0]->ne[0] / step_columns), ceil_div(job_rows, tile_inputs)};
  for (int store = 0; store < 3; store++) op.upper[store] = ExpertStack(stacks[store]), op.lower[store] = ExpertStack(stacks[3 * gated + store]);
  const int blocks_per_job = op.tiles_per_job * op.units / op.results.block_units();
  gpu.run(multiply_bytes<OfExperts>, {blocks_per_job, most_jobs(routing, rows, job_rows), 32 * warps, sizeof(Workspace)}, op);
}

}  // namespace luce::gpu
