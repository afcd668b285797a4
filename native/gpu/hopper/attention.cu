// Attention for prompts with Hopper's matrix instructions. One warpgroup copies keys and values to a ring in shared
// memory. Two more have 64 queries each, so that one works on its softmax while the other has the tensor cores.
#include "gpu/ampere/attended.h"
#include "gpu/ampere/ring.h"
#include "gpu/hopper/warpgroup.h"

namespace luce::gpu {
namespace {

// Stages hold keys and values in turn.
constexpr int keys = 64, stages = 4, barriers_bytes = 1024, threads = warpgroup_threads + 32 * prompt_warps;

template <int size>
LUCE_DEVICE void produce(const KvPools & pools, const Task & task, Ring ring) {
#pragma unroll 1
  for (int i = 0; task.first_key + i / 2 * keys < task.end_key; i++, ring.advance()) {
    const Panels<keys> tile{ring.await_empty()};
    load_cells<size, warpgroup_threads, keys>(pools, i % 2 ? pools.values : pools.keys, task, task.first_key + i / 2 * keys, tile);
    if (pools.type == GGML_TYPE_F16) ring.filled().arrive_after_copies();
    else fence_shared_memory(), ring.filled().arrive();
  }
  await_copies<0>();
}

// `q` starts at the warpgroup's first query.
template <int size>
LUCE_DEVICE void consume(const Task & task, const Visible & visible, Panels<prompt_queries> q, Ring ring, Attended<size> & result) {
  const int end = uniform(task.end_key);
#pragma unroll 1
  for (int start = uniform(task.first_key); start < end; start += keys) {
    Sums<keys> scores;
    const Panels<keys> k{ring.await_filled()};
    fence_shared_memory(), begin_products();
    add_panels<false>(scores.at, q.panel(0), k.panel(0), 0);
#pragma unroll
    for (int d = 1; d < size / 16; d++) add_panels<true>(scores.at, q.panel(d / 4), k.panel(d / 4), d % 4);
    end_product_group(), await_products<0>(), pin(scores.at);
    ring.release();

    visible.mask<false>(scores, start);
    result.weigh(scores);
    Fragment weights[keys / 16];
#pragma unroll
    for (int key = 0; key < keys / 16; key++) weights[key] = scores.as_left(key), pin(weights[key]);
    const Panels<keys> v{ring.await_filled()};
    fence_shared_memory(), pin(result.sums.at), begin_products();
#pragma unroll
    for (int key = 0; key < keys / 16; key++)
#pragma unroll
      for (int d = 0; d < size / 64; d++) add_by_rows(result.sums.at + 8 * d, weights[key], v.panel(d), key);
    end_product_group(), await_products<0>(), pin(result.sums.at);
    ring.release();
  }
}

template <int size>
__global__ void __launch_bounds__(threads, 1) attend_pieces(Prompts prompts) {
  if constexpr (has_warpgroups) {
    release_next_kernel();
    const PagedAttention & op = prompts.op;
    Task task;
    const int parts = uniform(take_part(op, task)), warp = uniform(warp_id()) - warpgroup_threads / 32;
    if (parts == 0) return leave();
    const Panels<prompt_queries> q{shared_memory() + barriers_bytes};
    const Ring ring{&as<StageBarriers>(shared_memory()), q.bytes + 2 * size * prompt_queries, stages, 2 * size * keys};
    Barrier & queries_loaded = ring.barriers[stages].filled;
    ring.init(warpgroup_threads, prompt_warps);
    if (threadIdx.x == 0) queries_loaded.init(prompt_warps);
    publish_barriers();
    await_inputs();
    if (warp < 0) {
      give_up_registers();
      produce<size>(op.pools, task, ring);
    } else {
      take_registers();
      load_queries<size, prompt_queries, 32 * prompt_warps>(op, task, q, threadIdx.x - warpgroup_threads);
      fence_shared_memory(), queries_loaded.arrive_as_warp(), queries_loaded.await(0);
      Attended<size> result;
      const Panels<prompt_queries> own{q.bytes + warp / 4 * 64 * Panel::row_bytes};
      consume(task, Visible(op, task, task.first_query + 16 * warp), own, ring, result);
      finish_prompt(prompts, task, parts, warp, result);
    }
  }
}

}  // namespace

void hopper::attend_prompts(Gpu & gpu, const Prompts & prompts, int tasks, int parts) {
  const int size = prompts.op.pools.head_size;
  gpu.run(size == 64 ? attend_pieces<64> : size == 128 ? attend_pieces<128> : attend_pieces<256>,
          {tasks, parts, threads, barriers_bytes + 2 * size * (prompt_queries + stages * keys)}, prompts);
}

}  // namespace luce::gpu
