#include <cmath>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/vector.h"

namespace luce::cpu {
namespace {

struct Rotation {
  float cos, sin;
};

void norm_and_rotate(const AttentionPrepare & op, const float * x, const float * weight, const Rotation * rotations, float * out) {
  const int size = op.pools.head_size, pairs = op.rope_size / 2;
  const float scale = weight ? 1 / std::sqrt(dot(x, x, size) / size + op.epsilon) : 1;
  for (int i = 0; i < size; i++) out[i] = weight ? x[i] * scale * weight[i] : x[i];
  for (int i = 0; i < pairs; i++) {
    float & first = out[op.adjacent ? 2 * i : i];
    float & second = out[op.adjacent ? 2 * i + 1 : i + pairs];
    const float rotated = first * rotations[i].cos - second * rotations[i].sin;
    second = first * rotations[i].sin + second * rotations[i].cos;
    first = rotated;
  }
}

void store(const KvPools & pools, const float * values, char * cell) {
  if (pools.type == GGML_TYPE_F32) std::memcpy(cell, values, pools.head_bytes);
  else ggml_get_type_traits(pools.type)->from_float_ref(values, cell, pools.head_size);
}

}  // namespace

void attention_prepare(ggml_tensor * node, int thread, int threads, void *) {
  const AttentionPrepare op(node);
  std::vector<float> key(op.pools.head_size), frequencies(op.rope_size / 2);
  std::vector<Rotation> rotations(frequencies.size());
  for (size_t i = 0; i < rotations.size(); i++) frequencies[i] = 1 / std::pow(op.rope_base, 2.f * i / op.rope_size);

  for (int row = thread; row < op.table.rows(); row += threads) {
    const Segment segment = op.table.segment(op.table.row_segments()[row]);
    const int position = segment.position + row - segment.row;
    for (size_t i = 0; i < rotations.size(); i++) {
      const float angle = op.rope_position(row, i) * frequencies[i];
      rotations[i] = {std::cos(angle), std::sin(angle)};
    }
    for (int head = 0; head < op.heads; head++)
      norm_and_rotate(op, op.q.at(row, head), op.q_norm, rotations.data(), op.out.at(row, head));
    for (int head = 0; head < op.pools.kv_heads; head++) {
      const int64_t offset = op.pools.offset(op.table.pages(segment).cell(position), head);
      norm_and_rotate(op, op.k.at(row, head), op.k_norm, rotations.data(), key.data());
      store(op.pools, key.data(), op.pools.keys + offset);
      store(op.pools, op.v.at(row, head), op.pools.values + offset);
    }
  }
}

}  // namespace luce::cpu
