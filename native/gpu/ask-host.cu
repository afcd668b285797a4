// Asks the host to compute those of a step's experts that lie in its memory and are not fetched.
#include "gpu/experts.h"

namespace luce::gpu {
namespace {

constexpr int threads = 128;

struct Ask {
  Routing routing;
  HalfRows input;
  Mailbox mailbox;
};

// The host waits for the flag of every launched row, so a padding row raises its flag too, with no experts.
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

}  // namespace

// Sources: the routing, the input in half precision, and the mailbox.
void ask_host(Gpu & gpu, const ggml_tensor * node, int rows) {
  gpu.run(ask_rows, {rows, 1, threads, 0}, Ask{Routing(node->src[0]), HalfRows(node->src[1]), Mailbox(node->src[2])});
}

}  // namespace luce::gpu
