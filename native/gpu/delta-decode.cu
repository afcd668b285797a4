// The gated delta rule for one row. The state is read once and written once; a warp has eight of its value columns.
#include "gpu/gpu.h"

namespace luce::gpu {
namespace {

constexpr int size = 128, warps = 4, warp_columns = 8, blocks_per_head = size / warps / warp_columns, early_segments = 4;

// `lanes` lanes share a column: the whole warp, or a quarter of it, which needs fewer exchanges and more registers.
template <int lanes>
__global__ void __launch_bounds__(32 * warps) decode(GatedDelta op) {
  constexpr int at_once = 32 / lanes, rounds = warp_columns / at_once, quads = size / 4 / lanes;
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.segments()) return leave();
  const Segment segment = op.table.segment(blockIdx.y);
  if (segment.length != 1) return leave();
  const int head = blockIdx.x / blocks_per_head, row = segment.row;
  const int first_column = (blockIdx.x % blocks_per_head * warps + warp_id()) * warp_columns + lane_id() / lanes;
  const auto key_of = [&](int quad) { return 4 * (quad * lanes + lane_id() % lanes); };
  const auto cell = [&](int slot, int round, int quad) -> float4 & {
    return as<float4>(op.state(slot, head) + (first_column + round * at_once) * size + key_of(quad));
  };
  // These blocks start while the product before them runs. A warp's columns are 32 lines of 32 floats.
  if (blockIdx.y < early_segments && segment.read_slot != no_slot) {
    prefetch(op.state(segment.read_slot, head) + first_column / warp_columns * warp_columns * size + 32 * lane_id());
    prefetch(op.a + head), prefetch(op.dt + head);
  }
  await_inputs();

  float4 state[rounds][quads], q[quads], k[quads];
  float v[rounds], qq = 0, kk = 0, qk = 0;
#pragma unroll
  for (int round = 0; round < rounds; round++) {
    v[round] = op.v(row, head)[first_column + round * at_once];
#pragma unroll
    for (int i = 0; i < quads; i++) state[round][i] = segment.read_slot == no_slot ? float4{} : cell(segment.read_slot, round, i);
  }
#pragma unroll
  for (int i = 0; i < quads; i++) {
    q[i] = as<float4>(op.q(row, head) + key_of(i)), k[i] = as<float4>(op.k(row, head) + key_of(i));
    qq += dot(q[i], q[i]), kk += dot(k[i], k[i]), qk += dot(q[i], k[i]);
  }
  const float decay = expf(op.log_decay(row, head)), strength = op.strength(row, head);
  const float q_scale = rsqrtf((warp_reduce<lanes>(qq, Sum()) + delta_norm_epsilon) * size);
  const float k_scale = rsqrtf(warp_reduce<lanes>(kk, Sum()) + delta_norm_epsilon);
  qk = warp_reduce<lanes>(qk, Sum());

#pragma unroll
  for (int round = 0; round < rounds; round++) {
    float sk = 0, sq = 0;
#pragma unroll
    for (int i = 0; i < quads; i++) sk += dot(state[round][i], k[i]), sq += dot(state[round][i], q[i]);
    sk = warp_reduce<lanes>(sk, Sum()), sq = warp_reduce<lanes>(sq, Sum());
    const float update = k_scale * strength * (v[round] - decay * k_scale * sk);
    if (lane_id() % lanes == 0) op.out.at(row, head)[first_column + round * at_once] = q_scale * (decay * sq + update * qk);
    if (segment.write_slot == no_slot) continue;
#pragma unroll
    for (int i = 0; i < quads; i++) {
      const float4 s = state[round][i];
      cell(segment.write_slot, round, i) = {decay * s.x + update * k[i].x, decay * s.y + update * k[i].y,
                                            decay * s.z + update * k[i].z, decay * s.w + update * k[i].w};
    }
  }
}

}  // namespace

void delta_decode(Gpu & gpu, const GatedDelta & op, Live live) {
  gpu.run(op.grouped ? decode<8> : decode<32>, {op.heads * blocks_per_head, live.segments, 32 * warps, 0}, op);
}

}  // namespace luce::gpu
