// Computes the input of the tiles in integers: its norm or gate, and the rounding to blocks of 32 bytes. The node is that
// of `tiled/round-input.cu`. A block has one row, a warp takes one side of a step at a time, and a lane four values of it.
#include "gpu/activation.h"
#include "gpu/experts.h"
#include "gpu/tiled/input.h"

namespace luce::gpu {
namespace {

constexpr int warps = 4;

enum class Source { norm, sigmoid_gate, gated_norm, from_halves, from_bfloats };

struct RoundBlocks : Activation {
  HalfRows halves;
  TiledInput out;
  // For experts, a row of the grid has one job.
  const ExpertJob * jobs = nullptr;
  const int32_t *job_count = nullptr, *order = nullptr;
  int picks = 1;
};

// With `norm` the values still lack the row's factor, for which `squares` takes them in.
template <Source mode>
LUCE_DEVICE float4 four_values(const RoundBlocks & op, int row, int column, float & squares) {
  if constexpr (mode == Source::from_halves) {
    return four_floats(&as<uint16_t>(op.halves.row(row)) + column, 1);
  } else if constexpr (mode == Source::from_bfloats) {
    const uint2 pairs = as<uint2>(op.halves.data + 2 * (int64_t(row) * op.size + column));
    const float2 a = floats_of_bfloats(pairs.x), b = floats_of_bfloats(pairs.y);
    return {a.x, a.y, b.x, b.y};
  } else {
    Quad<mode == Source::norm ? Activation::norm : mode == Source::sigmoid_gate ? Activation::sigmoid_gate : Activation::gated_norm> quad{};
    quad.read(op, row, column);
    squares += dot(quad.x, quad.x);
    const float factor = mode == Source::gated_norm ? rsqrtf(warp_reduce(dot(quad.x, quad.x), Sum()) / panel_bytes + op.epsilon) : 1;
    const auto one = [&](float x, float weight, float gate) {
      return mode == Source::norm ? x * weight : mode == Source::sigmoid_gate ? x * sigmoid(gate) : x * factor * weight * gate * sigmoid(gate);
    };
    return {one(quad.x.x, quad.weight.x, quad.gate.x), one(quad.x.y, quad.weight.y, quad.gate.y), one(quad.x.z, quad.weight.z, quad.gate.z),
            one(quad.x.w, quad.weight.w, quad.gate.w)};
  }
}

// Eight lanes share a block. `index` is the row's place in the batch or in its job, which decides the swizzle.
LUCE_DEVICE void store_side(const TiledInput & out, int side, int row, int index, float4 x) {
  // The bits of magnitudes are ordered as the numbers are, with NaN above all.
  const auto bits = [](float value) { return __float_as_uint(fabsf(value)); };
  const uint32_t own = max(max(max(bits(x.x), bits(x.y)), max(bits(x.z), bits(x.w))), bits(0x1p-100f));
  const float scale = __uint_as_float(warp_reduce<8>(own, Largest())) / 127, factor = 1 / scale;
  // In F32, 1.5 · 2^23 + n has the signed byte n as its low byte.
  const auto pair = [&](float a, float b) { return __byte_perm(__float_as_uint(a * factor + 0x1.8p23f), __float_as_uint(b * factor + 0x1.8p23f), 0x40); };
  const int group = lane_id() / 8, chunk = 2 * group + lane_id() % 2;
  as<uint32_t[4]>(out.bytes(side, row) + 16 * (chunk ^ (index & 7)))[lane_id() % 8 / 2] = __byte_perm(pair(x.x, x.y), pair(x.z, x.w), 0x5410);
  if (lane_id() % 8 == 0) as<float[4]>(out.block_scales(side, row))[group] = scale;
}

template <Source mode>
__global__ void __launch_bounds__(32 * warps) round_blocks(RoundBlocks op) {
  release_next_kernel();
  await_inputs();
  const int index = blockIdx.x;
  if (op.jobs && (int(blockIdx.y) >= *op.job_count || index >= op.jobs[blockIdx.y].count)) return;
  const int row = op.jobs ? op.jobs[blockIdx.y].first + index : index, entry = op.jobs ? op.order[row] : row;
  const int from_row = mode == Source::from_halves ? entry / op.picks : row;
  float squares = 0;
  for (int side = warp_id(); side < op.out.panels; side += warps)
    store_side(op.out, side, row, index, four_values<mode>(op, from_row, side * panel_bytes + 4 * lane_id(), squares));

  RowHeader header{};
  header.out_row = mode == Source::from_bfloats ? entry : row;
  header.scale = mode == Source::norm ? rsqrtf(block_reduce(squares, Sum(), shared_memory()) / op.size + op.epsilon)
                 : mode == Source::from_halves ? op.halves.scale(from_row) : 1;
  if (threadIdx.x == 0) *op.out.header(row) = header;
}

}  // namespace

void generic::round_input(Gpu & gpu, const ggml_tensor * node, int rows) {
  const double * params = call_of(node).params;
  const ggml_tensor *x = node->src[0], *route = node->src[3];
  RoundBlocks op{{Floats::heads(x), Floats::heads(node->src[1]), data_of<float>(node->src[2]), nullptr, int(x->ne[0]), float(params[2])},
                 HalfRows(x), TiledInput(node)};
  Grid grid{rows, 1, 32 * warps, 128};
  if (route) {
    const Routing routing(route);
    op.jobs = routing.jobs, op.job_count = routing.totals + 1, op.order = routing.order, op.picks = routing.picks;
    grid.x = rows_per_job(gpu, route, rows), grid.y = most_jobs(routing, rows, grid.x);
  }
  void (*const kernels[])(RoundBlocks) = {round_blocks<Source::norm>, round_blocks<Source::sigmoid_gate>, round_blocks<Source::gated_norm>,
                                          round_blocks<Source::from_halves>, round_blocks<Source::from_bfloats>};
  gpu.run(kernels[int(params[1])], grid, op);
}

}  // namespace luce::gpu
