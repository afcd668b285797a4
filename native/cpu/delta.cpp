// A task is one head of one segment, token by token. A decode row updates its state where it lies in the pool.
// A prompt works on a transposed copy, in which neither product needs a sum across vector lanes. In an exact node it
// takes the decode row's arithmetic instead. The two functions of that are not inlined, so all run the same instructions.
#include <cmath>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/vector.h"

namespace luce::cpu {
namespace {

struct Token {
  std::vector<float> q, k;  // q includes the 1/√size
  const float * v = nullptr;
  float decay = 0, strength = 0;

  [[gnu::noinline]] void read(const GatedDelta & op, int row, int head) {
    const auto unit = [&](const float * x, float factor, std::vector<float> & out) {
      factor /= std::sqrt(dot(x, x, op.size) + delta_norm_epsilon);
      out.resize(op.size);
      for (int i = 0; i < op.size; i++) out[i] = x[i] * factor;
    };
    unit(op.q(row, head), 1 / std::sqrt(float(op.size)), q);
    unit(op.k(row, head), 1, k);
    v = op.v(row, head);
    decay = std::exp(op.log_decay(row, head));
    strength = op.strength(row, head);
  }
};

[[gnu::noinline]] void decode(const Token & token, int size, const float * from, float * to, float * out) {
  const float *q = token.q.data(), *k = token.k.data();
  for (int value = 0; value < size; value++, from += size, to += size) {
    const float update = token.strength * (token.v[value] - token.decay * dot(from, k, size));
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int key = 0; key < size; key++) sum += (to[key] = token.decay * from[key] + k[key] * update) * q[key];
    out[value] = sum;
  }
}

// Advances some value columns, from `first`, of a state that has the value index fastest.
template <int columns>
void advance(const Token & token, int size, int first, float * __restrict state, float * __restrict out) {
  float update[columns] = {}, sum[columns] = {};
  const float decay = token.decay;
  for (int key = 0; key < size; key++) {
    const float k = token.k[key], *row = state + key * size + first;
#pragma omp simd
    for (int i = 0; i < columns; i++) update[i] += row[i] * k;
  }
  for (int i = 0; i < columns; i++) update[i] = token.strength * (token.v[first + i] - decay * update[i]);
  for (int key = 0; key < size; key++) {
    const float k = token.k[key], q = token.q[key];
    float * row = state + key * size + first;
#pragma omp simd
    for (int i = 0; i < columns; i++) sum[i] += (row[i] = decay * row[i] + k * update[i]) * q;
  }
  std::copy_n(sum, columns, out + first);
}

void transpose(const float * from, int size, float * to) {
  for (int i = 0; i < size; i++)
    for (int j = 0; j < size; j++) to[i * size + j] = from[j * size + i];
}

void prompt(const GatedDelta & op, const Segment & segment, int head, Token & token, float * state) {
  if (segment.read_slot != no_slot) transpose(op.state(segment.read_slot, head), op.size, state);
  for (int p = segment.first_piece; p < segment.first_piece + segment.pieces; p++) {
    const Piece piece = op.table.piece(p);
    for (int row = piece.row; row < piece.row + piece.length; row++) {
      token.read(op, row, head);
      int value = 0;
      for (; value + 32 <= op.size; value += 32) advance<32>(token, op.size, value, state, op.out.at(row, head));
      for (; value < op.size; value++) advance<1>(token, op.size, value, state, op.out.at(row, head));
    }
    if (piece.write_slot != no_slot) transpose(state, op.size, op.state(piece.write_slot, head));
  }
}

void exact_prompt(const GatedDelta & op, const Segment & segment, int head, Token & token, float * state) {
  const int floats = op.size * op.size;
  if (segment.read_slot != no_slot) std::copy_n(op.state(segment.read_slot, head), floats, state);
  for (int p = segment.first_piece; p < segment.first_piece + segment.pieces; p++) {
    const Piece piece = op.table.piece(p);
    for (int row = piece.row; row < piece.row + piece.length; row++) {
      token.read(op, row, head);
      decode(token, op.size, state, state, op.out.at(row, head));
    }
    if (piece.write_slot != no_slot) std::copy_n(state, floats, op.state(piece.write_slot, head));
  }
}

// `own` is scratch for a state that no slot holds: the initial zeros, or the state after a draft.
void decode_row(const GatedDelta & op, const Segment & segment, int head, Token & token, float * own) {
  const float * from = segment.read_slot == no_slot ? own : op.state(segment.read_slot, head);
  float * stored = segment.write_slot == no_slot ? own : op.state(segment.write_slot, head);
  for (int t = -segment.replays; t <= segment.drafts; t++) {
    if (t < 0) token.read(op.journalled(), segment.replay_row + segment.replays + t, head);
    else token.read(op, segment.row + t, head);
    float * to = t <= 0 ? stored : own;
    // A replay's output is overwritten by the row's own.
    decode(token, op.size, from, to, op.out.at(segment.row + std::max(t, 0), head));
    from = to;
  }
  for (int draft = 0; head == 0 && draft < segment.drafts; draft++) op.keep_draft(segment, draft, 0, 1);
}

}  // namespace

void gated_delta(ggml_tensor * node, int thread, int threads, void *) {
  const GatedDelta op(node);
  std::vector<float> own(op.size * op.size);
  Token token;
  for (int task = thread; task < op.table.segments() * op.heads; task += threads) {
    const Segment segment = op.table.segment(task / op.heads);
    if (segment.is_draft()) continue;
    if (segment.read_slot == no_slot) std::fill(own.begin(), own.end(), 0.f);
    (segment.length == 1 ? decode_row : op.exact ? exact_prompt : prompt)(op, segment, task % op.heads, token, own.data());
  }
}

}  // namespace luce::cpu
