// Attention prepare. A warp takes one head of q, k or v in one row; a lane has every 32nd value.
#include "gpu/gpu.h"

namespace luce::gpu {
namespace {

constexpr int warps = 4;

template <int size>
LUCE_DEVICE void store(const KvPools & pools, const float (&x)[size / 32], char * cell) {
#pragma unroll
  for (int j = 0; j < size / 32; j++) {
    if (pools.type == GGML_TYPE_F16) {
      as<uint16_t>(cell + 2 * (32 * j + lane_id())) = halves(x[j], 0);
      continue;
    }
    const float step = warp_reduce(fabsf(x[j]), Largest()) / 127;
    char * block = cell + q8_block_bytes * j;
    if (lane_id() == 0) as<uint16_t>(block) = halves(step, 0);
    as<int8_t>(block + 2 + lane_id()) = roundf(step ? x[j] * (1 / step) : 0);
  }
}

template <int size>
__global__ void __launch_bounds__(32 * warps) prepare(AttentionPrepare op) {
  release_next_kernel();
  const int row = blockIdx.x, item = blockIdx.y * warps + warp_id(), kv_heads = op.pools.kv_heads;
  if (row >= op.table.rows() || item >= op.heads + 2 * kv_heads) return leave();
  const Segment segment = op.table.segment(op.table.row_segments()[row]);
  const int position = segment.position + row - segment.row;
  const bool is_q = item < op.heads, is_v = item >= op.heads + kv_heads;
  const int head = is_q ? item : (item - op.heads) % kv_heads;
  const int64_t offset = op.pools.offset(op.table.pages(segment).cell(position), head);
  const float * from = is_q ? op.q.at(row, head) : is_v ? op.v.at(row, head) : op.k.at(row, head);
  const float * weight = is_q ? op.q_norm : is_v ? nullptr : op.k_norm;
  const int pairs = op.rope_size / 2;
  const auto is_second = [&](int i) { return op.adjacent ? i % 2 : i >= pairs; };
  float sines[size / 32], cosines[size / 32];
#pragma unroll
  for (int j = 0; j < size / 32; j++) {
    const int i = 32 * j + lane_id(), pair = op.adjacent ? i / 2 : is_second(i) ? i - pairs : i;
    sines[j] = cosines[j] = 0;
    if (!is_v && i < op.rope_size)
      sincosf(op.rope_position(row, pair) * (1 / powf(op.rope_base, 2.f * pair / op.rope_size)), sines + j, cosines + j);
  }
  if (weight && row == 0 && lane_id() < size / 32) prefetch(weight + 32 * lane_id());
  await_inputs();

  float x[size / 32], squares = 0;
#pragma unroll
  for (int j = 0; j < size / 32; j++) x[j] = from[32 * j + lane_id()], squares += x[j] * x[j];
  const float scale = rsqrtf(warp_reduce(squares, Sum()) / size + op.epsilon);
#pragma unroll
  for (int j = 0; j < size / 32; j++) {
    const int i = 32 * j + lane_id();
    if (weight) x[j] *= scale * weight[i];
    if (is_v || i >= op.rope_size) continue;
    const bool second = is_second(i);
    const int partner = op.adjacent ? i ^ 1 : second ? i - pairs : i + pairs;
    const float other = weight ? from[partner] * scale * weight[partner] : from[partner];
    x[j] = x[j] * cosines[j] + other * (second ? sines[j] : -sines[j]);
  }
  if (!is_q) return store<size>(op.pools, x, (is_v ? op.pools.values : op.pools.keys) + offset);
#pragma unroll
  for (int j = 0; j < size / 32; j++) op.out.at(row, head)[32 * j + lane_id()] = x[j];
}

}  // namespace

void attention_prepare(Gpu & gpu, const AttentionPrepare & op, Live live) {
  const int size = op.pools.head_size;
  const Grid grid{live.rows, ceil_div(op.heads + 2 * op.pools.kv_heads, warps), 32 * warps, 0};
  gpu.run(size == 64 ? prepare<64> : size == 128 ? prepare<128> : prepare<256>, grid, op);
}

}  // namespace luce::gpu
