// What the attention kernels for Ampere and for Hopper share. Queries are the rows of the products, 16 to a warp.
// A tile is anything with `chunk(row, index)`.
#pragma once

#include "gpu/attention.h"

namespace luce::gpu {

// The block's first `threads` threads start to copy the cells of `keys` keys. Those in Q8_0 are there at once.
template <int size, int threads, int keys, class Cells>
LUCE_DEVICE void load_cells(const KvPools & pools, const char * pool, const Task & task, int start, Cells tile) {
  constexpr int chunks = size / 8, keys_at_once = threads / chunks;
  const int chunk = threadIdx.x % chunks, first = threadIdx.x / chunks;
  const int64_t cell_bytes = pools.offset(1, 0);
  if (pools.type == GGML_TYPE_F16 && keys <= 1 << task.pages.shift) {
    const char * from = pool + pools.offset(task.pages.cell(start), task.kv_head) + 16 * chunk + first * cell_bytes;
#pragma unroll
    for (int key = first, i = 0; i < keys / keys_at_once; i++, key += keys_at_once, from += keys_at_once * cell_bytes)
      copy_async(tile.chunk(key, chunk), from, start + key < task.end_key);
    return end_copy_group();
  }
#pragma unroll 4
  for (int key = first; key < keys; key += keys_at_once) {
    const bool present = start + key < task.end_key;
    const char * cell = pool + pools.offset(task.pages.cell(present ? start + key : start), task.kv_head);
    if (pools.type == GGML_TYPE_F16) {
      copy_async(tile.chunk(key, chunk), cell + 16 * chunk, present);
      continue;
    }
    as<uint4>(tile.chunk(key, chunk)) = widen_q8_chunk(cell, chunk, present);
  }
  end_copy_group();
}

// `thread` is this one's number among the `threads` that load. Rows past the last query keep whatever they hold, since
// no row's result depends on another's.
template <int size, int queries, int threads, class Queries>
LUCE_DEVICE void load_queries(const PagedAttention & op, const Task & task, Queries tile, int thread) {
  constexpr int chunks = size / 8;
  const int present = min(queries, task.queries - task.first_query);
#pragma unroll 6
  for (int i = thread; i < present * chunks; i += threads) {
    const unsigned query = task.first_query + i / chunks, chunk = i % chunks, group = op.group;
    const float4 * from = &as<float4>(op.q.at(task.row + query / group, task.kv_head * group + query % group));
    as<uint4>(tile.chunk(i / chunks, chunk)) = eight_halves(from[2 * chunk], from[2 * chunk + 1]);
  }
}

// An order of keys says where the tile after the one at `start` begins.
struct AlongContext {
  LUCE_DEVICE static int after(int start, int keys) { return start + keys; }
};

// Which keys a lane's two queries see.
struct Visible {
  int first_keys[2], last_keys[2], seen_by_all;

  // `first_query` is the warp's.
  LUCE_DEVICE Visible(const PagedAttention & op, const Task & task, int first_query) : seen_by_all(last_key(op, task, first_query)) {
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
      const int query = first_query + lane_id() / 4 + 8 * lower;
      first_keys[lower] = op.first_key(task.position + query / op.group), last_keys[lower] = last_key(op, task, query);
    }
  }

  template <bool has_window, int keys>
  LUCE_DEVICE void mask(Sums<keys> & scores, int start) const {
    if (start + keys - 1 > seen_by_all)
      scores.each([&](float & score, int lower, int key) { score = start + key > last_keys[lower] ? -INFINITY : score; });
    if (has_window && start < max(first_keys[0], first_keys[1]))
      scores.each([&](float & score, int lower, int key) { score = start + key < first_keys[lower] ? -INFINITY : score; });
  }
};

// A lane's two rows, or some of their columns, before they are divided by their totals. Peaks are in units of log2.
template <int size, int columns = size>
struct Attended {
  Sums<columns> sums;
  float peaks[2] = {lowest_peak, lowest_peak}, totals[2] = {};

  // Turns scores into weights. A peak may lag behind the largest score by this much, so the sums seldom have to fade.
  static constexpr float peak_slack = 6;

  template <int keys>
  LUCE_DEVICE void weigh(Sums<keys> & scores) {
    const float scale = log2_e * rsqrtf(size);
    float largest[2] = {-INFINITY, -INFINITY};
    scores.each([&](float & score, int lower, int) { largest[lower] = fmaxf(largest[lower], score); });
    if (__any_sync(~0u, scale * largest[0] > peaks[0] + peak_slack || scale * largest[1] > peaks[1] + peak_slack)) {
      float fades[2];
#pragma unroll
      for (int i = 0; i < 2; i++) {
        const float found = scale * warp_reduce<4>(largest[i], Largest()), peak = found > peaks[i] + peak_slack ? found : peaks[i];
        fades[i] = power_of_two(peaks[i] - peak), peaks[i] = peak, totals[i] *= fades[i];
      }
      sums.each([&](float & sum, int lower, int) { sum *= fades[lower]; });
    }
    scores.each([&](float & score, int lower, int) { totals[lower] += score = power_of_two(fmaf(score, scale, -peaks[lower])); });
  }

  // After the last keys.
  LUCE_DEVICE void add_up_totals() {
    for (float & total : totals) total = warp_reduce<4>(total, Sum());
  }

  LUCE_DEVICE void store_row(int lower, float factor, float * out) const {
#pragma unroll
    for (int block = 0; block < columns / 8; block++)
      as<float2>(out + 8 * block + 2 * (lane_id() % 4)) = {sums.at[block][2 * lower] * factor, sums.at[block][2 * lower + 1] * factor};
  }
};

constexpr int prompt_warps = 8, prompt_queries = 16 * prompt_warps;

// A step with few prompt rows has too few tasks for the card, so each task's keys are cut into up to gridDim.y parts.
struct Prompts {
  PagedAttention op;
  unsigned * arrivals;
};

// Gives into how many parts the task is cut, and narrows it to this block's. Zero means that the block has no work.
LUCE_DEVICE int take_part(const PagedAttention & op, Task & task) {
  constexpr int least_keys = 1024, tile_keys = 64;
  if (!piece_task<prompt_queries>(op, task)) return 0;
  const int wanted = max(1, min(int(gridDim.y), task.end_key / least_keys));
  const int keys = tile_keys * ceil_div(task.end_key, tile_keys * wanted), parts = ceil_div(task.end_key, keys);
  task.first_key = blockIdx.y * keys, task.end_key = min(task.first_key + keys, task.end_key);
  return int(blockIdx.y) < parts ? parts : 0;
}

// The warp that ends last joins all parts of its queries, in their order. `warp` is its number among those with queries.
template <int size>
LUCE_DEVICE void finish_prompt(const Prompts & prompts, const Task & task, int parts, int warp, Attended<size> & result) {
  const PagedAttention & op = prompts.op;
  result.add_up_totals();
  if (parts > 1) {
    constexpr int quads = size / 8 + 1;
    const auto stored = [&](int part) {
      return &as<float4>(op.part_scratch) + ((blockIdx.x * gridDim.y + part) * prompt_warps + warp) * 32 * quads + lane_id();
    };
    float4 * own = stored(blockIdx.y);
    own[0] = {result.peaks[0], result.peaks[1], result.totals[0], result.totals[1]};
#pragma unroll
    for (int i = 1; i < quads; i++) own[32 * i] = {result.sums.at[i - 1][0], result.sums.at[i - 1][1], result.sums.at[i - 1][2], result.sums.at[i - 1][3]};
    if (count_warp_in(prompts.arrivals + blockIdx.x * prompt_warps + warp, parts - 1) != parts - 1) return;
    float2 peak = {lowest_peak, lowest_peak};
    for (int part = 0; part < parts; part++) peak = {fmaxf(peak.x, stored(part)->x), fmaxf(peak.y, stored(part)->y)};
    result = {};
#pragma unroll 1
    for (int part = 0; part < parts; part++) {
      const float4 * other = stored(part);
      const float upper = power_of_two(other->x - peak.x), lower = power_of_two(other->y - peak.y);
      result.totals[0] += upper * other->z, result.totals[1] += lower * other->w;
#pragma unroll
      for (int i = 1; i < quads; i++) {
        const float4 x = other[32 * i];
        float(&sums)[4] = result.sums.at[i - 1];
        sums[0] += upper * x.x, sums[1] += upper * x.y, sums[2] += lower * x.z, sums[3] += lower * x.w;
      }
    }
  }
#pragma unroll
  for (int lower = 0; lower < 2; lower++) {
    const int query = task.first_query + 16 * warp + lane_id() / 4 + 8 * lower;
    float * out = op.out.at(task.row + query / op.group, task.kv_head * op.group + query % op.group);
    if (query < task.queries) result.store_row(lower, 1 / result.totals[lower], out);
  }
}

namespace hopper {
constexpr int tile_keys = 64;
void attend_prompts(Gpu & gpu, const Prompts & prompts, int tasks, int parts);
}

}  // namespace luce::gpu
