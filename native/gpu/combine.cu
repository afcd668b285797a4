// The end of a mixture of experts: the residual plus each entry's weighted result, in a fixed order.
#include "gpu/experts.h"

namespace luce::gpu {
namespace {

constexpr int threads = 128;

struct Combine {
  Routing routing;
  const uint16_t * results;
  HalfRows inputs;
  Floats residual, out;
  Mailbox mailbox;
  int width;
};

__global__ void __launch_bounds__(threads) combine_rows(Combine op) {
  release_next_kernel();
  await_inputs();
  const int row = blockIdx.x, picks = op.routing.picks;
  const int column = min(4 * int(blockIdx.y * threads + threadIdx.x), op.width - 4);
  if (row >= op.routing.rows()) return;
  const int own_entry = row * picks + min(lane_id(), picks - 1);
  const Pick own = op.routing.entries[own_entry];
  const float own_factor = own.weight * (op.routing.tiled ? 1 : half_result_scale * op.inputs.scale(own_entry));
  float4 sum = op.residual.data ? as<float4>(op.residual.at(row) + column) : float4{};
  const float4 hosts = __any_sync(~0u, own.expert < 0) ? load_from_host(op.mailbox.answer(row) + column) : float4{};
#pragma unroll 9
  for (int pick = 0; pick < picks; pick++) {
    const uint2 pairs = as<uint2>(op.results + (int64_t(row) * picks + pick) * op.width + column);
    const float factor = from_lane(own_factor, pick);
    if (from_lane(own.expert, pick) < 0) continue;
    const auto floats = [&](uint32_t pair) { return op.routing.tiled ? floats_of_bfloats(pair) : __half22float2(unpacked(pair)); };
    const float2 a = floats(pairs.x), b = floats(pairs.y);
    sum = {sum.x + factor * a.x, sum.y + factor * a.y, sum.z + factor * b.x, sum.w + factor * b.y};
  }
  if (4 * int(blockIdx.y * threads + threadIdx.x) < op.width)
    as<float4>(op.out.at(row) + column) = {sum.x + hosts.x, sum.y + hosts.y, sum.z + hosts.z, sum.w + hosts.w};
}

}  // namespace

void combine_experts(Gpu & gpu, const ggml_tensor * node, int rows) {
  const Combine op{Routing(node->src[0]), data_of<uint16_t>(node->src[1]), HalfRows(node->src[2]), Floats::rows(node->src[3]),
                   Floats::rows(node),    Mailbox(node->src[4]),           int(node->ne[0])};
  gpu.run(combine_rows, {rows, ceil_div(op.width, 4 * threads), threads, 0}, op);
}

}  // namespace luce::gpu
