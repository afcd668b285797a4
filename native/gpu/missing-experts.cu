// Experts that lie in the host's memory: asking the host to compute them, and fetching them across the bus.
#include "gpu/experts.h"

namespace luce::gpu {
namespace {

constexpr int threads = 128;

struct Ask {
  Routing routing;
  HalfRows input;
  Mailbox mailbox;
};

// Every launched row raises its flag. One that is not in use asks for nothing.
__global__ void __launch_bounds__(threads) ask_rows(Ask op) {
  release_next_kernel();
  await_inputs();
  const int row = blockIdx.x, routed = op.routing.routed;
  const Pick pick = row < op.routing.rows() && lane_id() < routed ? op.routing.entries[row * op.routing.picks + lane_id()] : Pick{};
  if (int(threadIdx.x) < routed) op.mailbox.picks(row)[threadIdx.x] = pick;
  if (__any_sync(~0u, pick.expert < 0)) {
    const float scale = op.input.scale(row);
#pragma unroll 4
    for (int i = 4 * threadIdx.x; i < op.input.width; i += 4 * threads)
      as<float4>(op.mailbox.input(row) + i) = four_floats(&as<uint16_t>(op.input.row(row) + 2 * i), scale);
  }
  __threadfence_system();
  __syncthreads();
  if (threadIdx.x == 0) op.mailbox.flag(row) = 1;
}

struct Fetch {
  const char * from;  // in ggml's layout
  ExpertStack to;
  int steps;
  const int32_t *count, *experts;  // null: as many as the grid has, in order
};

// A block has eight weight rows. It reads them in long runs, as the bus wants, and packs them from shared memory.
__global__ void __launch_bounds__(threads) fetch_units(Fetch op) {
  release_next_kernel();
  await_inputs();
  if (op.count && int(blockIdx.y) >= *op.count) return;
  const int bytes = op.to.expert_bytes / gridDim.x;
  const char * from = op.from + (op.experts ? op.experts[blockIdx.y] : blockIdx.y) * op.to.expert_bytes + blockIdx.x * bytes;
#pragma unroll 4
  for (int at = 16 * threadIdx.x; at < bytes; at += 16 * threads) as<uint4>(shared_memory() + at) = as<uint4>(from + at);
  __syncthreads();
  with_format(op.to.type, [&](auto tag) {
    using Format = typename decltype(tag)::type;
    const int first_unit = blockIdx.x / tile_units * tile_units * op.steps + blockIdx.x % tile_units;
    for (int side = warp_id(); side < 2 * op.steps; side += threads / 32) {
      const int step = side / 2;
      Format::pack(&as<uint8_t>(shared_memory() + (lane_id() / 4 * op.steps + step) * (Format::unit_bytes / unit_rows)),
                   op.to.data + blockIdx.y * op.to.expert_bytes + (first_unit + step * tile_units) * Format::unit_bytes, side % 2);
    }
  });
}

Grid grid_of_units(const ggml_tensor * stack, int experts) {
  return {int(stack->ne[1] / unit_rows), experts, threads, int(unit_rows * stack->nb[1])};
}

}  // namespace

// Sources: the routing, the input in half precision, and the mailbox.
void ask_host(Gpu & gpu, const ggml_tensor * node, int rows) {
  gpu.run(ask_rows, {rows, 1, threads, 0}, Ask{Routing(node->src[0]), HalfRows(node->src[1]), Mailbox(node->src[2])});
}

// Sources: the routing, and all experts on the host. The node holds those that the step uses and the device lacks.
void fetch_experts(Gpu & gpu, const ggml_tensor * node, int rows) {
  const Routing routing(node->src[0]);
  const Fetch op{data_of<char>(node->src[1]), ExpertStack(node), int(node->ne[0] / step_columns), routing.totals + 2, routing.fetched};
  gpu.run(fetch_units, grid_of_units(node, std::min<int64_t>(node->ne[2], rows * routing.routed)), op);
}

void Gpu::pack_from_host(const void * from, ggml_tensor * stack, size_t offset, size_t size) {
  Fetch op{static_cast<const char *>(from), ExpertStack(stack), int(stack->ne[0] / step_columns), nullptr, nullptr};
  op.to.data += offset;
  run(fetch_units, grid_of_units(stack, size / stack->nb[2]), op);
}

}  // namespace luce::gpu
