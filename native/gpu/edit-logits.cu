// Penalties, bias and masks, a block to a row. A row with no edits costs only its header.
#include "gpu/gpu.h"

namespace luce::gpu {
namespace {

constexpr int threads = 1024;

__global__ void __launch_bounds__(threads) edit_rows(EditLogits op) {
  release_next_kernel();
  await_inputs();
  const EditLogits::Row row = op.row(blockIdx.x);
  bool found = false;
  for (int i = threadIdx.x; i < row.header.edits; i += threads) found |= row.apply(i);
  if (row.last >= 0) {
    found = block_reduce(int(found), Largest(), &as<unsigned long long>(shared_memory()));
    if (!found && threadIdx.x == 0 && op.has_room_for_last(row)) row.apply_last();
  }
  if (!row.mask) return;
  __syncthreads();
  for (int token = threadIdx.x; token < op.vocabulary; token += threads) row.apply_mask(token);
}

}  // namespace

void edit_logits(Gpu & gpu, const EditLogits & op, int rows) {
  gpu.run(edit_rows, {rows, 1, threads, 32 * sizeof(unsigned long long)}, op);
}

}  // namespace luce::gpu
