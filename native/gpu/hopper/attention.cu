// Attention for prompts with Hopper's matrix instructions. One warpgroup copies keys and values to a ring in shared
// memory. Two more have 64 queries each, so that one works on its softmax while the other has the tensor cores.
#include "gpu/ampere/chains.h"
#include "gpu/ampere/ring.h"
#include "gpu/hopper/warpgroup.h"

namespace luce::gpu {
namespace {

// Stages hold keys and values in turn.
constexpr int keys = hopper::tile_keys, stages = 4, barriers_bytes = 1024, threads = warpgroup_threads + 32 * prompt_warps;

template <int size, class Order>
LUCE_DEVICE void produce(const KvPools & pools, const Task & task, int start, Ring & ring) {
#pragma unroll 1
  for (bool values = false; start < task.end_key; values = !values, ring.advance()) {
    const Panels<keys> tile{ring.await_empty()};
    load_cells<size, warpgroup_threads, keys>(pools, values ? pools.values : pools.keys, task, start, tile);
    if (pools.type == GGML_TYPE_F16) ring.filled().arrive_after_copies();
    else fence_shared_memory(), ring.filled().arrive();
    if (values) start = Order::after(start, keys);
  }
}

// `q` starts at the warpgroup's first query.
template <int size, class Order>
LUCE_DEVICE Attended<size> consume(const Task & task, int first_key, const Visible & visible, Panels<prompt_queries> q, Ring & ring) {
  const int end = uniform(task.end_key);
  Attended<size> result;
#pragma unroll 1
  for (int start = uniform(first_key); start < end; start = Order::after(start, keys)) {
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
  return result;
}

// An exact node's grid has one row, so its tasks stay whole.
template <int size, bool exact>
__global__ void __launch_bounds__(threads, 1) attend_pieces(Prompts prompts) {
  if constexpr (has_warpgroups) {
    release_next_kernel();
    const PagedAttention & op = prompts.op;
    Task task;
    const int parts = uniform(take_part(op, task)), warp = uniform(warp_id()) - warpgroup_threads / 32;
    if (parts == 0) return leave();
    const Panels<prompt_queries> q{shared_memory() + barriers_bytes};
    Ring ring{&as<StageBarriers>(shared_memory()), q.bytes + 2 * size * prompt_queries, stages, 2 * size * keys};
    Barrier & queries_loaded = ring.barriers[stages].filled;
    ring.init(warpgroup_threads, prompt_warps);
    if (threadIdx.x == 0) queries_loaded.init(prompt_warps);
    publish_barriers();
    await_inputs();
    if (warp < 0) {
      give_up_registers();
      if constexpr (exact)
        for (int chain = 0; chain < chains_before(task.end_key); chain++) produce<size, AlongChain>(op.pools, task, chain * link_keys, ring);
      else produce<size, AlongContext>(op.pools, task, task.first_key, ring);
      await_copies<0>();
    } else {
      take_registers();
      load_queries<size, prompt_queries, 32 * prompt_warps>(op, task, q, threadIdx.x - warpgroup_threads);
      fence_shared_memory(), queries_loaded.arrive_as_warp(), queries_loaded.await(0);
      const Panels<prompt_queries> own{q.bytes + warp / 4 * 64 * Panel::row_bytes};
      const Visible visible(op, task, task.first_query + 16 * warp);
      if constexpr (exact) {
        fold_chains<size>(op, task, warp, [&](int first_key) LUCE_INLINED { return consume<size, AlongChain>(task, first_key, visible, own, ring); });
      } else {
        Attended<size> result = consume<size, AlongContext>(task, task.first_key, visible, own, ring);
        finish_prompt(prompts, task, parts, warp, result);
      }
    }
  }
}

template <bool exact>
void launch(Gpu & gpu, const Prompts & prompts, int tasks, int parts) {
  const int size = prompts.op.pools.head_size;
  gpu.run(size == 64 ? attend_pieces<64, exact> : size == 128 ? attend_pieces<128, exact> : attend_pieces<256, exact>,
          {tasks, parts, threads, barriers_bytes + 2 * size * (prompt_queries + stages * keys)}, prompts);
}

}  // namespace

void hopper::attend_prompts(Gpu & gpu, const Prompts & prompts, int tasks, int parts) { launch<false>(gpu, prompts, tasks, parts); }

void hopper::attend_prompts_exactly(Gpu & gpu, const PagedAttention & op, int tasks) { launch<true>(gpu, {op, nullptr}, tasks, 1); }

}  // namespace luce::gpu
