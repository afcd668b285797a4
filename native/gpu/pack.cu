// From ggml's layout to the packed one: a matrix as it is loaded or streamed, and experts on their way from the host's memory.
#include "gpu/experts.h"
#include "gpu/tiled/rotation.h"

namespace luce::gpu {
namespace {

constexpr int warps = 4;

// Matrices of one shape in ggml's layout, one after another.
struct Source {
  const char * data;
  // How many of them to pack, and which. Null means as many as the grid has, in order.
  const int32_t *count, *chosen;
  // The bus wants long reads, so rows that cross it are copied to shared memory first.
  bool staged;
};

struct Pack {
  Source from;
  PackedMatrix to;  // a stack of matrices counts as one
  int row_bytes;
};

// A block has eight weight rows of one matrix.
__global__ void __launch_bounds__(32 * warps) pack_rows(Pack op) {
  // Dense products read their weights before they await their inputs, so they must not start early. Experts' don't.
  if (op.from.staged) release_next_kernel();
  await_inputs();
  if (op.from.count && int(blockIdx.y) >= *op.from.count) return;
  const int bytes = unit_rows * op.row_bytes, matrix = op.from.chosen ? op.from.chosen[blockIdx.y] : blockIdx.y;
  const char * rows = op.from.data + (int64_t(matrix) * gridDim.x + blockIdx.x) * bytes;
  if (op.from.staged) {
#pragma unroll 4
    for (int at = 16 * threadIdx.x; at < bytes; at += 16 * 32 * warps) as<uint4>(shared_memory() + at) = as<uint4>(rows + at);
    __syncthreads();
    rows = shared_memory();
  }
#pragma unroll 1
  for (int side = warp_id(); side < 2 * op.to.steps; side += warps)
    with_type(op.to.type, [&](auto tag) {
      using Row = typename decltype(tag)::type;
      using Format = typename Row::Format;
      const Row & row = reinterpret_cast<const Row *>(rows)[lane_id() / 4 * op.to.steps + side / 2];
      Format::pack(row, op.to.unit<Format>(blockIdx.y * gridDim.x + blockIdx.x, side / 2), side % 2);
    });
}

// Fills `count` matrices of `to`, from `offset` bytes on, and their rows' factors if it has room for those.
void pack_matrices(Gpu & gpu, const Source & from, const ggml_tensor * to, size_t offset, int count) {
  Pack op{from, PackedMatrix(to), int(to->nb[1])};
  op.to.data += offset;
  gpu.run(pack_rows, {int(to->ne[1] / unit_rows), count, 32 * warps, from.staged ? unit_rows * op.row_bytes : 0}, op);
  const RowFactors factors{PackedMatrix(to), row_factors_of(to), int(to->ne[1] / unit_rows), int(offset / to->nb[2]), count, nullptr};
  if (factors.factors) by_family(gpu, [&](auto) { find_row_factors(gpu, factors); }, [] {});
}

}  // namespace

void Gpu::pack(ggml_tensor * tensor, const void * original) {
  pack_matrices(*this, {static_cast<const char *>(original), nullptr, nullptr, false}, tensor, 0, tensor->ne[2]);
}

void Gpu::pack_from_host(const void * from, ggml_tensor * stack, size_t offset, size_t size) {
  pack_matrices(*this, {static_cast<const char *>(from), nullptr, nullptr, true}, stack, offset, size / stack->nb[2]);
}

// Sources: the routing, and all experts on the host. The node holds those that the step uses and the device lacks.
void fetch_experts(Gpu & gpu, const ggml_tensor * node, int rows) {
  const Routing routing(node->src[0]);
  const Source source{data_of<char>(node->src[1]), routing.totals + 2, routing.fetched, true};
  pack_matrices(gpu, source, node, 0, std::min<int64_t>(node->ne[2], rows * routing.routed));
}

}  // namespace luce::gpu
