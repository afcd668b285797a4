// Routing: the router's logits, each row's best experts, and the entries sorted into jobs of one expert each. Atomics
// decide the order within a job, on which no result depends.
#include <cfloat>

#include "gpu/experts.h"

namespace luce::gpu {
namespace {

struct Route {
  Routing routing;
  HalfRows input;
  const float *router, *shared_gate;
  const int32_t *count, *places;
  unsigned * uses;
  int launched_rows, job_rows;

  LUCE_DEVICE int rows() const { return count ? min(*count, launched_rows) : launched_rows; }
};

// A block has 16 · down experts and some rows, and its warps share out the columns. The router is rounded to F16.
template <int down, int block_rows, int warps>
struct Scoring {
  static constexpr int block_experts = 16 * down;
  using Parts = float[warps][block_rows][block_experts];

  static Grid grid(int experts, int rows) { return {experts / block_experts + 1, ceil_div(rows, block_rows), 32 * warps, sizeof(Parts)}; }

  static LUCE_DEVICE void score(const Route & op) {
    const int experts = op.routing.experts, width = op.input.width, first_row = blockIdx.y * block_rows;
    const int rows = min(op.launched_rows - first_row, block_rows), first_column = 32 * warp_id() + 8 * (lane_id() % 4);
    const auto weights_of = [&](int eighth) {
      const int expert = block_experts * blockIdx.x + lane_id() / 4 + 8 * eighth;
      return expert < experts ? op.router + expert * width : op.shared_gate ? op.shared_gate : op.router;
    };
    for (int column = first_column; blockIdx.y == 0 && column < width; column += 32 * warps)
      for (int i = 0; i < 2 * down; i++) prefetch(weights_of(i) + column);
    await_inputs();

    float sums[down][block_rows / 8][4] = {};
    [[maybe_unused]] constexpr int at_once = 4 / down;
#pragma unroll at_once
    for (int column = first_column; column < width; column += 32 * warps) {
      uint4 weights[2 * down];
#pragma unroll
      for (int i = 0; i < 2 * down; i++) weights[i] = eight_halves(as<float4>(weights_of(i) + column), as<float4>(weights_of(i) + column + 4));
#pragma unroll
      for (int n = 0; n < block_rows / 8; n++) {
        if (down == 1 && 8 * n >= rows) continue;
        const uint4 x = as<uint4>(op.input.row(first_row + min(8 * n + lane_id() / 4, rows - 1)) + 2 * column);
#pragma unroll
        for (int m = 0; m < down; m++) {
          const uint4 &a = weights[2 * m], &b = weights[2 * m + 1];
          multiply_add(sums[m][n], {{a.x, b.x, a.y, b.y}}, x.x, x.y);
          multiply_add(sums[m][n], {{a.z, b.z, a.w, b.w}}, x.z, x.w);
        }
      }
    }
    Parts & parts = as<Parts>(shared_memory());
#pragma unroll
    for (int i = 0; i < down * block_rows / 2; i++) {
      const int m = i / 4 % down, n = i / 4 / down;
      parts[warp_id()][8 * n + 2 * (lane_id() % 4) + i % 2][16 * m + lane_id() / 4 + 8 * (i / 2 % 2)] = sums[m][n][i % 4];
    }
    __syncthreads();
    const int expert = block_experts * blockIdx.x + threadIdx.x % block_experts;
    for (int row = threadIdx.x / block_experts; row < rows && expert <= experts; row += 32 * warps / block_experts) {
      float sum = 0;
      for (const auto & part : parts) sum += part[row][threadIdx.x % block_experts];
      op.routing.logits[(first_row + row) * (experts + 1) + expert] = sum * op.input.scale(first_row + row);
    }
  }
};

template <int down, int block_rows, int warps>
__global__ void __launch_bounds__(32 * warps) score_experts(Route op) {
  release_next_kernel();
  Scoring<down, block_rows, warps>::score(op);
}

// A warp finds a row's best experts, lower numbers first among equals. Lane i ends up with pick i.
template <int per_lane>
LUCE_DEVICE void choose(const Route & op, int row) {
  const Routing & routing = op.routing;
  const float * logits = routing.logits + row * (routing.experts + 1);
  float left[per_lane], own = -INFINITY;
  int expert = routing.experts;
#pragma unroll
  for (int j = 0; j < per_lane; j++)
    left[j] = 32 * j + lane_id() < routing.experts ? fmaxf(logits[32 * j + lane_id()], -FLT_MAX) : -INFINITY;
  for (int pick = 0; pick < routing.routed; pick++) {
    float best = -INFINITY;
    int index = 0;
#pragma unroll
    for (int j = 0; j < per_lane; j++)
      if (left[j] > best) best = left[j], index = 32 * j + lane_id();
    const float peak = warp_reduce(best, Largest());
    index = -warp_reduce(best == peak ? -index : -most_experts, Largest());
#pragma unroll
    for (int j = 0; j < per_lane; j++)
      if (32 * j + lane_id() == index) left[j] = -INFINITY;
    if (lane_id() == pick) own = peak, expert = index;
  }
  float weight = expf(own - from_lane(own, 0));
  weight /= warp_reduce(weight, Sum());
  if (lane_id() >= routing.picks) return;
  if (lane_id() == routing.routed) weight = sigmoid(logits[routing.experts]);
  routing.entries[row * routing.picks + lane_id()] = {expert, weight};
}

LUCE_DEVICE void choose_rows(const Route & op, int first, int stride) {
  for (int row = first; row < op.rows(); row += stride)
    op.routing.experts <= most_experts / 2 ? choose<most_experts / 64>(op, row) : choose<most_experts / 32>(op, row);
}

// On gfx906, a block of 32 warps leaves each thread 64 registers, which is too few for choosing.
constexpr int choose_warps = 8, sort_warps = has_ampere_kernels ? 32 : 24;
static_assert(32 * sort_warps > most_experts);
// Up to this many rows, the block that sorts the entries also chooses the experts, which saves a launch.
constexpr int rows_in_one_block = 2 * sort_warps;

__global__ void __launch_bounds__(32 * choose_warps) choose_experts(Route op) {
  release_next_kernel();
  await_inputs();
  choose_rows(op, blockIdx.x * choose_warps + warp_id(), gridDim.x * choose_warps);
}

struct Sorting {
  unsigned long long slots[32];
  unsigned counts[most_experts + 1];

  // The sum over the threads before this one.
  LUCE_DEVICE unsigned long long before(unsigned long long own) {
    const unsigned long long in_warp = warp_scan(own);
    __syncthreads();
    if (lane_id() == 31) slots[warp_id()] = in_warp;
    __syncthreads();
    return warp_reduce(lane_id() < warp_id() ? slots[lane_id()] : 0, Sum()) + in_warp - own;
  }
};

constexpr unsigned left_to_host = ~0u;

// Thread i stands for expert i.
__global__ void __launch_bounds__(32 * sort_warps) sort_entries(Route op) {
  release_next_kernel();
  const Routing & routing = op.routing;
  Sorting & shared = as<Sorting>(shared_memory());
  const int expert = threadIdx.x, job_rows = op.job_rows;
  if (expert <= routing.experts) shared.counts[expert] = 0;
  await_inputs();
  const int entries = op.rows() * routing.picks;
  const int place = op.places && expert < routing.experts ? op.places[expert] : expert;
  if (op.launched_rows <= rows_in_one_block) choose_rows(op, warp_id(), sort_warps);
  __syncthreads();
  for (int entry = threadIdx.x; entry < entries; entry += blockDim.x) atomicAdd(&shared.counts[routing.entries[entry].expert], 1);
  __syncthreads();

  const int picked = expert <= routing.experts ? shared.counts[expert] : 0;
  int count = picked;
  if (routing.asks_host) {
    const auto to_fetch = [&](int missing) { return (missing * op.places[routing.experts] + whole_share / 2) / whole_share; };
    const int earlier = shared.before(picked && place < 0);
    if (place < 0 && to_fetch(earlier + 1) == to_fetch(earlier)) count = 0;
  }
  if (op.uses && picked && expert < routing.experts) {
    atomicAdd(op.uses + expert, picked);
    if (place >= 0) atomicAdd(op.uses + routing.experts, picked);
  }
  // Three running sums in one: entries, jobs, and fetched experts.
  using Counts = unsigned long long;
  const Counts before = shared.before(count | Counts(ceil_div(count, job_rows)) << 24 | Counts(count && place < 0) << 48);
  const int first = before & 0xffffff, first_job = before >> 24 & 0xffffff, fetched = before >> 48;
  if (threadIdx.x == blockDim.x - 1) routing.totals[0] = op.rows(), routing.totals[1] = first_job, routing.totals[2] = fetched;
  if (expert <= routing.experts) shared.counts[expert] = count ? first : left_to_host;
  if (count && place < 0) routing.fetched[fetched] = expert;
  const ExpertJob::Store store = expert == routing.experts ? ExpertJob::shared : place < 0 ? ExpertJob::fetched : ExpertJob::resident;
  const int index = store == ExpertJob::shared ? 0 : store == ExpertJob::fetched ? fetched : place;
  for (int done = 0, job = first_job; done < count; done += job_rows)
    routing.jobs[job++] = {store, index, first + done, min(count - done, job_rows)};
  __syncthreads();
  for (int entry = threadIdx.x; entry < entries; entry += blockDim.x) {
    const int chosen = routing.entries[entry].expert;
    if (routing.asks_host && atomicAdd(&shared.counts[chosen], 0) == left_to_host) routing.entries[entry].expert = ~chosen;
    else routing.order[atomicAdd(&shared.counts[chosen], 1)] = entry;
  }
}

}  // namespace

void route(Gpu & gpu, const ggml_tensor * node, int rows) {
  const Route op{Routing(node),                  HalfRows(node->src[0]),         data_of<float>(node->src[1]),
                 data_of<float>(node->src[2]),   data_of<int32_t>(node->src[3]), data_of<int32_t>(node->src[4]),
                 data_of<unsigned>(node->src[5]), rows, rows_per_job(gpu, node, rows)};
  if (rows == 0) return;
  // Few rows are bound by latency, and want many warps. Many are bound by the cache, and want large tiles.
  // Without matrix instructions, those would not fit the registers. The two kernels add in different orders.
  constexpr int down = has_ampere_kernels ? 2 : 1, large_rows = 32 * down, warps = has_ampere_kernels ? 4 : 16;
  if (rows <= 512 || gpu.exact) gpu.run(score_experts<1, 32, 16>, Scoring<1, 32, 16>::grid(op.routing.experts, rows), op);
  else gpu.run(score_experts<down, large_rows, warps>, Scoring<down, large_rows, warps>::grid(op.routing.experts, rows), op);
  if (rows > rows_in_one_block) gpu.run(choose_experts, {ceil_div(rows, choose_warps), 1, 32 * choose_warps, 0}, op);
  gpu.run(sort_entries, {1, 1, 32 * sort_warps, sizeof(Sorting)}, op);
}

}  // namespace luce::gpu
