// Paged attention with a running softmax, on tensor cores.
#include "gpu/ampere/attend.h"

namespace luce::gpu {
namespace {

template <int size, int warps, int keys>
constexpr int shared_bytes_for = Attending<size, warps, keys, false>::shared_bytes;

template <int size, int keys>
__global__ void __launch_bounds__(32 * prompt_warps) attend_pieces(Prompts prompts) {
  release_next_kernel();
  Task task;
  const int parts = take_part(prompts.op, task);
  if (parts == 0) return leave();
  const Attending<size, prompt_warps, keys, false> block{prompts.op, task};
  block.begin();
  Attended<size> result = block.template walk<AlongContext>(task.first_key);
  finish_prompt(prompts, task, parts, warp_id(), result);
}

// Gives false if there is no such task.
template <int size, int warps>
LUCE_DEVICE bool attend_span(const PagedAttention & op, int index) {
  Task task;
  SpanResults results;
  if (!span_task<16 * warps>(op, index, task, results)) return false;
  Attending<size, warps, span_tile, true>{op, task}.template write_span<AlongContext>(results);
  return true;
}

template <int size>
__global__ void __launch_bounds__(32 * span_warps, 5) attend_spans(PagedAttention op) {
  release_next_kernel();
  if (!attend_span<size, 1>(op, blockIdx.y)) leave();
}

// Its 64 queries hold a decode row and seven drafts, for groups of up to eight heads. The grid has a block for each
// task if all rows come so, and otherwise a block takes several.
constexpr int draft_rows = 8;

template <int size>
__global__ void __launch_bounds__(32 * span_warps) attend_draft_spans(PagedAttention op) {
  release_next_kernel();
  for (int index = blockIdx.y; attend_span<size, span_warps>(op, index); index += gridDim.y) __syncthreads();
  leave();
}

// The count of parts with which the last wave of blocks ends soonest. Each part adds a little work.
int parts_for(int tasks, int blocks, int room) {
  const auto time = [&](int parts) { return ceil_div(tasks * parts, blocks) * (1.f / parts + 0.02f) + 0.005f * parts; };
  int best = 1;
  for (int parts = 2; tasks > 0 && tasks * parts <= room; parts++)
    if (time(parts) < time(best)) best = parts;
  return best;
}

template <int size>
void launch(Gpu & gpu, const PagedAttention & op, Live live) {
  const int kv_heads = op.pools.kv_heads;
  if (op.checks_drafts)
    gpu.run(attend_draft_spans<size>,
            {kv_heads, ceil_div(op.spans, draft_rows), 32 * span_warps, shared_bytes_for<size, span_warps, span_tile>}, op);
  else
    gpu.run(attend_spans<size>, {kv_heads, op.spans, 32 * span_warps, shared_bytes_for<size, 1, span_tile>}, op);
  const int tasks = live.pieces * blocks_per_piece<prompt_queries>(op.group) * kv_heads;
  const int parts = parts_for(tasks, gpu.multiprocessors, op.most_parts);
  const Prompts prompts{op, gpu.arrivals};
  if (gpu.warpgroups) hopper::attend_prompts(gpu, prompts, tasks, parts);
  else if (shared_bytes_for<size, prompt_warps, 64> <= gpu.shared_bytes)
    gpu.run(attend_pieces<size, 64>, {tasks, parts, 32 * prompt_warps, shared_bytes_for<size, prompt_warps, 64>}, prompts);
  else gpu.run(attend_pieces<size, 32>, {tasks, parts, 32 * prompt_warps, shared_bytes_for<size, prompt_warps, 32>}, prompts);
}

}  // namespace

void ampere::attend(Gpu & gpu, const PagedAttention & op, Live live) {
  const int size = op.pools.head_size;
  (size == 64 ? launch<64> : size == 128 ? launch<128> : launch<256>)(gpu, op, live);
}

}  // namespace luce::gpu
