// Paged attention in the order of `chains.h`, which gives a row the same bits as a prompt's, a decode row or a draft.
#include "gpu/ampere/attend.h"
#include "gpu/ampere/chains.h"
#include "gpu/hopper/warpgroup.h"

namespace luce::gpu {
namespace {

constexpr int other_tile_keys = 32;

template <int size>
using Pieces = Attending<size, prompt_warps, other_tile_keys, false>;

template <int size>
__global__ void __launch_bounds__(32 * prompt_warps) attend_pieces_exactly(PagedAttention op) {
  if constexpr (lacks_warpgroups) {
    release_next_kernel();
    Task task;
    if (!piece_task<prompt_queries>(op, task)) return leave();
    const Pieces<size> block{op, task};
    block.begin();
    fold_chains<size>(op, task, warp_id(), [&](int first_key) LUCE_INLINED {
      if (first_key > 0) block.load_keys(first_key);
      return block.template walk<AlongChain>(first_key);
    });
  }
}

// A block has one chain of one KV head, for a decode row and as many of its drafts as it has queries for. Each of these
// rows is a segment, with a result for each chain.
template <int size, int warps, int keys>
__global__ void __launch_bounds__(32 * span_warps) attend_chains(PagedAttention op) {
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.segments()) return leave();
  const Segment segment = op.table.segment(blockIdx.y);
  const int block_rows = 16 * warps / op.group, rows = min(block_rows, 1 + segment.rows_after());
  const int chain = blockIdx.x / op.pools.kv_heads, kv_head = blockIdx.x % op.pools.kv_heads, end_key = segment.position + rows;
  if (segment.length != 1 || segment.rows_before() % block_rows || chain >= chains_before(end_key)) return leave();
  const Task task{op.table.pages(segment), kv_head, segment.row, segment.position, 0, rows * op.group, chain * link_keys, end_key};
  Attending<size, warps, keys, true>{op, task}.template write_span<AlongChain>({int(blockIdx.y) * chains + chain, chains});
}

// A thread has one column of a head.
template <int size>
__global__ void __launch_bounds__(size) fold_rows(PagedAttention op) {
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.segments()) return leave();
  const Segment segment = op.table.segment(blockIdx.y);
  if (segment.length != 1) return leave();
  await_inputs();
  Fold fold;
  float sum = 0;
#pragma unroll 4
  for (int chain = 0; chain < chains_before(segment.position + 1); chain++) {
    const float * result = span_result<size>(op, blockIdx.y * chains + chain, blockIdx.x);
    fold.take_chain(result[size], result[size + 1]);
    sum = fold.folded(sum, result[threadIdx.x]);
  }
  op.out.at(segment.row, blockIdx.x)[threadIdx.x] = sum * (1 / fold.total);
}

template <int size, int warps, int keys>
void launch_chains(Gpu & gpu, const PagedAttention & op, Live live) {
  const Grid grid{chains * op.pools.kv_heads, live.segments, 32 * span_warps, Attending<size, warps, keys, true>::shared_bytes};
  gpu.run(attend_chains<size, warps, keys>, grid, op);
}

// A peak moves only between tiles of keys, so decode rows take the tiles of the card's kernel for prompts.
template <int size>
void launch(Gpu & gpu, const PagedAttention & op, Live live) {
  const int tasks = live.pieces * blocks_per_piece<prompt_queries>(op.group) * op.pools.kv_heads;
  if (gpu.warpgroups) {
    (op.checks_drafts ? launch_chains<size, span_warps, hopper::tile_keys> : launch_chains<size, 1, hopper::tile_keys>)(gpu, op, live);
    hopper::attend_prompts_exactly(gpu, op, tasks);
  } else {
    (op.checks_drafts ? launch_chains<size, span_warps, other_tile_keys> : launch_chains<size, 1, other_tile_keys>)(gpu, op, live);
    gpu.run(attend_pieces_exactly<size>, {tasks, 1, 32 * prompt_warps, Pieces<size>::shared_bytes}, op);
  }
  gpu.run(fold_rows<size>, {op.pools.kv_heads * op.group, live.segments, size, 0}, op);
}

}  // namespace

void ampere::attend_exactly(Gpu & gpu, const PagedAttention & op, Live live) {
  const int size = op.pools.head_size;
  (size == 64 ? launch<64> : size == 128 ? launch<128> : launch<256>)(gpu, op, live);
}

}  // namespace luce::gpu
