// The order of an exact node, which depends on a key's position alone. The context is cut into links, which are dealt in
// turn to a fixed number of chains. Each chain is attended to by itself, and their results are folded in their order. A
// decode row has a block for each chain, and a prompt's block takes one chain after another. Keys that a row can't see
// change none of its bits.
#pragma once

#include "gpu/ampere/attended.h"

namespace luce::gpu {

// `exactChains` in @luce/ggml is the first.
constexpr int chains = 16, link_keys = 64;

LUCE_DEVICE int chains_before(int end_key) { return min(chains, ceil_div(end_key, link_keys)); }

struct AlongChain {
  LUCE_DEVICE static int after(int start, int keys) { return start + keys + ((start + keys) % link_keys ? 0 : (chains - 1) * link_keys); }
};

// A row's softmax over the chains so far.
struct Fold {
  float peak = lowest_peak, total = 0, fade = 0, weight = 0;

  LUCE_DEVICE void take_chain(float own_peak, float own_total) {
    const float higher = fmaxf(peak, own_peak);
    fade = power_of_two(peak - higher), weight = power_of_two(own_peak - higher), peak = higher;
    total = folded(total, own_total);
  }
  LUCE_DEVICE float folded(float so_far, float of_chain) const { return fmaf(so_far, fade, of_chain * weight); }
};

// Calls attend(first key) for each chain of a prompt's task. The sums so far wait in the node's result, since the registers
// hold only a chain's. `warp` is its number among those with queries.
template <int size, class Attend>
LUCE_DEVICE void fold_chains(const PagedAttention & op, const Task & task, int warp, Attend attend) {
  Fold folds[2];
#pragma unroll 1
  for (int chain = 0, count = uniform(chains_before(task.end_key)); chain < count; chain++) {
    Attended<size> result = attend(chain * link_keys);
    result.add_up_totals();
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
      const int query = task.first_query + 16 * warp + lane_id() / 4 + 8 * lower;
      if (query >= task.queries) continue;
      Fold & fold = folds[lower];
      fold.take_chain(result.peaks[lower], result.totals[lower]);
      float * out = op.out.at(task.row + query / op.group, task.kv_head * op.group + query % op.group);
#pragma unroll
      for (int block = 0; block < size / 8; block++) {
        const float2 so_far = chain > 0 ? as<float2>(out + 8 * block + 2 * (lane_id() % 4)) : float2{};
        float * own = result.sums.at[block] + 2 * lower;
        own[0] = fold.folded(so_far.x, own[0]), own[1] = fold.folded(so_far.y, own[1]);
      }
      result.store_row(lower, chain + 1 < count ? 1 : 1 / fold.total, out);
    }
  }
}

namespace hopper {
void attend_prompts_exactly(Gpu & gpu, const PagedAttention & op, int tasks);
}

}  // namespace luce::gpu
