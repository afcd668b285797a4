// The gated delta rule for a decode row, with the replays before it and the drafts after it. The state is read once
// and written once; a warp has eight of its value columns.
#include "gpu/gpu.h"

namespace luce::gpu {
namespace {

constexpr int size = 128, warps = 4, warp_columns = 8, blocks_per_head = size / warps / warp_columns, early_segments = 4;

// `lanes` lanes share a column: the whole warp, or a quarter of it, which needs fewer exchanges and more registers.
template <int lanes>
struct Columns {
  static constexpr int at_once = 32 / lanes, rounds = warp_columns / at_once, quads = size / 4 / lanes;
  int head, first_column;
  float4 state[rounds][quads];

  LUCE_DEVICE static int key_of(int quad) { return 4 * (quad * lanes + lane_id() % lanes); }

  // visit(the lane's values, their cell in the slot)
  template <class Visit>
  LUCE_DEVICE void each(const GatedDelta & op, int slot, Visit visit) {
#pragma unroll
    for (int round = 0; round < rounds; round++)
#pragma unroll
      for (int i = 0; i < quads; i++)
        visit(state[round][i], as<float4>(op.state(slot, head) + (first_column + round * at_once) * size + key_of(i)));
  }

  template <bool with_output>
  LUCE_DEVICE void advance(const GatedDelta & op, int row) {
    float4 q[quads], k[quads];
    float v[rounds], qq = 0, kk = 0, qk = 0;
#pragma unroll
    for (int round = 0; round < rounds; round++) v[round] = op.v(row, head)[first_column + round * at_once];
#pragma unroll
    for (int i = 0; i < quads; i++) {
      k[i] = as<float4>(op.k(row, head) + key_of(i)), q[i] = with_output ? as<float4>(op.q(row, head) + key_of(i)) : float4{};
      qq += dot(q[i], q[i]), kk += dot(k[i], k[i]), qk += dot(q[i], k[i]);
    }
    const float decay = expf(op.log_decay(row, head)), strength = op.strength(row, head);
    const float k_scale = rsqrtf(warp_reduce<lanes>(kk, Sum()) + delta_norm_epsilon);
    if (with_output) qq = warp_reduce<lanes>(qq, Sum()), qk = warp_reduce<lanes>(qk, Sum());
    const float q_scale = rsqrtf((qq + delta_norm_epsilon) * size);

#pragma unroll
    for (int round = 0; round < rounds; round++) {
      float sk = 0, sq = 0;
#pragma unroll
      for (int i = 0; i < quads; i++) sk += dot(state[round][i], k[i]), sq += dot(state[round][i], q[i]);
      const float update = k_scale * strength * (v[round] - decay * k_scale * warp_reduce<lanes>(sk, Sum()));
      if (with_output) {
        sq = warp_reduce<lanes>(sq, Sum());
        if (lane_id() % lanes == 0) op.out.at(row, head)[first_column + round * at_once] = q_scale * (decay * sq + update * qk);
      }
#pragma unroll
      for (int i = 0; i < quads; i++) {
        float4 & s = state[round][i];
        s = {decay * s.x + update * k[i].x, decay * s.y + update * k[i].y, decay * s.z + update * k[i].z, decay * s.w + update * k[i].w};
      }
    }
  }
};

template <int lanes>
__global__ void __launch_bounds__(32 * warps) decode(GatedDelta op) {
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.segments()) return leave();
  const Segment segment = op.table.segment(blockIdx.y);
  if (segment.length != 1 || segment.is_draft()) return leave();
  const int head = blockIdx.x / blocks_per_head, warp_column = (blockIdx.x % blocks_per_head * warps + warp_id()) * warp_columns;
  // These blocks start while the product before them runs. A warp's columns are 32 lines of 32 floats.
  if (blockIdx.y < early_segments && segment.read_slot != no_slot) {
    prefetch(op.state(segment.read_slot, head) + warp_column * size + 32 * lane_id());
    prefetch(op.a + head), prefetch(op.dt + head);
  }
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (32 * thread < segment.replays * op.journal.row_stride) prefetch(op.journal.at(segment.replay_row) + 32 * thread);
  await_inputs();

  Columns<lanes> columns{head, warp_column + lane_id() / lanes, {}};
  if (segment.read_slot != no_slot) columns.each(op, segment.read_slot, [](float4 & own, float4 & cell) { own = cell; });
  for (int i = 0; i < segment.replays; i++) columns.template advance<false>(op.journalled(), segment.replay_row + i);
  columns.template advance<true>(op, segment.row);
  if (segment.write_slot != no_slot) columns.each(op, segment.write_slot, [](float4 & own, float4 & cell) { cell = own; });
  for (int i = 1; i <= segment.drafts; i++) columns.template advance<true>(op, segment.row + i);
  op.keep_drafts(segment, thread, gridDim.x * blockDim.x);
}

}  // namespace

void delta_prompts(Gpu & gpu, const GatedDelta & op, Live live) {
  if (live.pieces == 0) return;
  by_family(gpu, [&](auto) { ampere::delta_chunks(gpu, op, live); }, [&] { generic::delta_chunks(gpu, op, live); });
}

void delta_decode(Gpu & gpu, const GatedDelta & op, Live live) {
  gpu.run(op.grouped ? decode<8> : decode<32>, {op.heads * blocks_per_head, live.segments, 32 * warps, 0}, op);
}

}  // namespace luce::gpu
