// Luce's operations: what each computes, and how its node's sources and parameters are laid out.
// Shapes are in ggml's order, fastest dimension first. @luce/ggml has checked them before a node exists.
#pragma once

#include <cstring>

#include "ggml-impl.h"
#include "ggml.h"
#include "ops/segments.h"

namespace luce {

enum class Op {
  attention_prepare, paged_attention, causal_conv, gated_delta, edit_logits, sample, halve, product, lone_row, scratch, few_rows,
  route, expert_product, combine_experts, ask_host, fetch_experts, full_attention, plane_rope, block_conv,
  round_input, round_weights, tiled_product, tiled_expert_product, lone_row_hidden, lone_row_results
};

// The userdata of a custom node.
struct Call {
  Op op;
  double params[8];
};

inline const Call & call_of(const ggml_tensor * node) {
  ggml_custom_op_params custom;
  std::memcpy(&custom, node->op_params, sizeof custom);
  return *static_cast<const Call *>(custom.userdata);
}

template <class T>
T * data_of(const ggml_tensor * tensor) {
  return tensor ? static_cast<T *>(tensor->data) : nullptr;
}

// F32 values [size, rows] or [size, heads, rows]. Strides are in floats.
struct Floats {
  float * data = nullptr;
  int64_t row_stride = 0, head_stride = 0;

  static Floats rows(const ggml_tensor * t) { return t ? Floats{data_of<float>(t), int64_t(t->nb[1] / 4), 0} : Floats{}; }
  static Floats heads(const ggml_tensor * t) {
    return t ? Floats{data_of<float>(t), int64_t(t->nb[2] / 4), int64_t(t->nb[1] / 4)} : Floats{};
  }
  LUCE_SHARED float * at(int row, int head = 0) const { return data + row * row_stride + head * head_stride; }
};

// Keys and values, each [head_size, kv_heads, cells].
struct KvPools {
  char *keys, *values;
  ggml_type type;
  int head_size, kv_heads;
  int64_t head_bytes;

  KvPools(const ggml_tensor * k, const ggml_tensor * v)
      : keys(data_of<char>(k)), values(data_of<char>(v)), type(k->type), head_size(k->ne[0]), kv_heads(k->ne[1]),
        head_bytes(k->nb[1]) {}
  LUCE_SHARED int64_t offset(int64_t cell, int head) const { return (cell * kv_heads + head) * head_bytes; }
};

// out = rope(norm(q)); rope(norm(k)) and v go to their cells. Pair i is rotated by p · base^(−2i / rope_size),
// where p is the row's RoPE position on that pair's axis.
struct AttentionPrepare {
  Table table;
  KvPools pools;
  Floats q, k, v, out;
  const float *q_norm, *k_norm;  // null: no norm
  int heads, rope_size, height_pairs, width_pairs;
  float rope_base, epsilon;
  bool adjacent;  // pairs are (2i, 2i + 1), not (i, i + rope_size / 2)

  explicit AttentionPrepare(const ggml_tensor * n)
      : table{data_of<int32_t>(n->src[0])}, pools(n->src[1], n->src[2]), q(Floats::heads(n->src[3])),
        k(Floats::heads(n->src[4])), v(Floats::heads(n->src[5])), out(Floats::heads(n)),
        q_norm(data_of<float>(n->src[6])), k_norm(data_of<float>(n->src[7])), heads(n->ne[1]),
        rope_size(call_of(n).params[1]), height_pairs(call_of(n).params[5]), width_pairs(call_of(n).params[6]),
        rope_base(call_of(n).params[2]), epsilon(call_of(n).params[3]), adjacent(call_of(n).params[4]) {}
  // Interleaved mRoPE: pairs read time, height and width in turn, and time once an axis has had its count of pairs.
  LUCE_SHARED int rope_position(int row, int pair) const {
    const int axis = pair % 3;
    return table.rope_position(row, pair / 3 < (axis == 1 ? height_pairs : width_pairs) ? axis : 0);
  }
};

// out = softmax(q·K / √head_size)·V over the positions up to the row's own. Head j reads KV head ⌊j / group⌋.
// Only a step without prompts has a window, or is bidirectional.
struct PagedAttention {
  Table table;
  KvPools pools;
  Floats q, out;
  float *scratch, *part_scratch;  // GPU only: for the spans of decode rows, and for the parts of prompts' contexts
  int group;
  int spans, most_parts;  // GPU only: the most that a step has
  bool checks_drafts;  // GPU only: which kernel takes the spans
  int window;          // a row sees only keys fewer than this many positions back; 0 for all
  bool bidirectional;  // a decode row and its drafts all see each other
  bool exact;          // prompts and decode rows take their keys in one order

  explicit PagedAttention(const ggml_tensor * n)
      : table{data_of<int32_t>(n->src[0])}, pools(n->src[1], n->src[2]), q(Floats::heads(n->src[3])),
        out(Floats::heads(n)), scratch(data_of<float>(n->src[4])), part_scratch(data_of<float>(n->src[5])),
        group(n->ne[1] / pools.kv_heads), spans(call_of(n).params[1]), most_parts(call_of(n).params[5]),
        checks_drafts(call_of(n).params[2]), window(call_of(n).params[3]), bidirectional(call_of(n).params[4]),
        exact(call_of(n).params[6]) {}
  LUCE_SHARED int first_key(int position) const { return window && position >= window ? position - window + 1 : 0; }
};

// A causal convolution within each block of rows, whose weights each row shifts for each group of channels:
//   out_i = residual_i + Σ_t (base_t + shift_{i,t}) ⊙ x_{i−t}, over the rows i − t of the same block.
struct BlockConv {
  Floats x, shifts, residual, out;  // a row of shifts is [groups, taps]; there may be no residual
  const float * base;               // [channels, taps]
  int channels, taps, groups, block_rows;

  explicit BlockConv(const ggml_tensor * n)
      : x(Floats::rows(n->src[0])), shifts(Floats::rows(n->src[2])), residual(Floats::rows(n->src[3])), out(Floats::rows(n)),
        base(data_of<float>(n->src[1])), channels(n->ne[0]), taps(n->src[1]->ne[1]), groups(n->src[2]->ne[0] / taps),
        block_rows(call_of(n).params[1]) {}
  LUCE_SHARED void compute(int row, int channel) const {
    const float * shift = shifts.at(row) + channel / (channels / groups);
    float sum = 0;
    for (int t = 0; t < taps && t <= row % block_rows; t++)
      sum += (base[t * channels + channel] + shift[t * groups]) * x.at(row - t)[channel];
    out.at(row)[channel] = residual.data ? residual.at(row)[channel] + sum : sum;
  }
};

// out = softmax(q·K / √size)·V over all keys. Keys and values are F16 [size, key_count, heads]. GPU only.
struct FullAttention {
  Floats q, out;
  const uint16_t *keys, *values;
  int size, heads, queries, key_count;

  explicit FullAttention(const ggml_tensor * n)
      : q(Floats::heads(n->src[0])), out(Floats::heads(n)), keys(data_of<uint16_t>(n->src[1])),
        values(data_of<uint16_t>(n->src[2])), size(n->ne[0]), heads(n->ne[1]), queries(n->ne[2]), key_count(n->src[1]->ne[1]) {}
};

// Pairs are (i, i + size / 2). Pair j of each half of them turns by p · base^(−4j / size), where p is the row's position
// on that half's axis. Positions are axis-major. GPU only.
struct PlaneRope {
  Floats x, out;
  const int32_t * positions;
  int size, heads, rows;
  float base;

  explicit PlaneRope(const ggml_tensor * n)
      : x(Floats::heads(n->src[0])), out(Floats::heads(n)), positions(data_of<int32_t>(n->src[1])), size(n->ne[0]),
        heads(n->ne[1]), rows(n->ne[2]), base(call_of(n).params[1]) {}
};

constexpr int conv_history = 3;

// out_t = silu(Σ_i w_i · x_{t−3+i}) per channel. The pool, [channels, 3, slots], holds the last x, oldest first.
struct CausalConv {
  Table table;
  float * pool;
  Floats x, out;
  const float * weight;  // [4, channels]
  Floats journal;        // rows of x
  int channels;
  int64_t slot_stride;  // in floats

  explicit CausalConv(const ggml_tensor * n)
      : table{data_of<int32_t>(n->src[0])}, pool(data_of<float>(n->src[1])), x(Floats::rows(n->src[2])),
        out(Floats::rows(n)), weight(data_of<float>(n->src[3])), journal(Floats::rows(n->src[4])),
        channels(n->ne[0]), slot_stride(n->src[1]->nb[2] / 4) {}
  LUCE_SHARED float * history(int slot, int age) const { return pool + slot * slot_stride + age * channels; }
};

constexpr float delta_norm_epsilon = 1e-6f;

// With unit q and k, g = a·softplus(alpha + dt) and β = σ(beta):
//   S ← e^g·S;  u = β(v − Sᵀk);  S ← S + k·uᵀ;  out = Sᵀq / √size.
// A row of qkv is all q heads, all k heads, then all v heads. Value head j reads key head j mod key_heads.
// The pool is [key, value, heads, slots]. A row of the journal is qkv, alpha and beta.
struct GatedDelta {
  Table table;
  float * pool;
  Floats qkv, alpha, beta, out, journal;
  const float *a, *dt;
  char * scratch;  // GPU only
  int size, heads, key_heads;
  bool grouped;         // GPU only: which decode kernel
  bool exact;           // a prompt goes row by row, with a decode row's arithmetic
  int64_t slot_stride;  // in floats

  explicit GatedDelta(const ggml_tensor * n)
      : table{data_of<int32_t>(n->src[0])}, pool(data_of<float>(n->src[1])), qkv(Floats::rows(n->src[2])),
        alpha(Floats::rows(n->src[3])), beta(Floats::rows(n->src[4])), out(Floats::heads(n)),
        journal(Floats::rows(n->src[8])), a(data_of<float>(n->src[5])), dt(data_of<float>(n->src[6])), scratch(data_of<char>(n->src[7])),
        size(n->ne[0]), heads(n->ne[1]), key_heads((n->src[2]->ne[0] / size - heads) / 2),
        grouped(call_of(n).params[1]), exact(call_of(n).params[2]), slot_stride(n->src[1]->nb[3] / 4) {}
  LUCE_SHARED const float * q(int row, int head) const { return qkv.at(row) + head % key_heads * size; }
  LUCE_SHARED const float * k(int row, int head) const { return q(row, head) + key_heads * size; }
  LUCE_SHARED const float * v(int row, int head) const { return qkv.at(row) + (2 * key_heads + head) * size; }
  LUCE_SHARED float * state(int slot, int head) const { return pool + slot * slot_stride + head * size * size; }
  LUCE_SHARED float log_decay(int row, int head) const {
    const float x = alpha.at(row)[head] + dt[head];
    return a[head] * (x > 20 ? x : log1pf(expf(x)));
  }
  LUCE_SHARED float strength(int row, int head) const { return 1 / (1 + expf(-beta.at(row)[head])); }
  LUCE_SHARED int channels() const { return (2 * key_heads + heads) * size; }
  // The same operation, on the rows of the journal.
  LUCE_SHARED GatedDelta journalled() const {
    GatedDelta op = *this;
    op.qkv = op.alpha = op.beta = journal;
    op.alpha.data += channels(), op.beta.data += channels() + heads;
    return op;
  }
  // Copies every `stride`-th value of one of the segment's drafts to the journal.
  LUCE_SHARED void keep_draft(const Segment & segment, int draft, int first, int stride) const {
    const int row = segment.row + 1 + draft;
    float * kept = journal.at(segment.draft_row + draft);
    for (int i = first; i < channels(); i += stride) kept[i] = qkv.at(row)[i];
    for (int i = first; i < heads; i += stride) kept[channels() + i] = alpha.at(row)[i], kept[channels() + heads + i] = beta.at(row)[i];
  }
};

struct SampleSettings {
  float temperature, top_k, top_p, min_p;
  float uniform;  // in [0, 1)
  float alternatives;
  float token;  // the choice, in place of a draw; −1 for none
};

struct Choice {
  float token, logprob;
};

// Keeps the top_k likeliest tokens; of those, the fewest whose tempered probability reaches top_p; and only tokens
// at least min_p times as likely as the best. Ties at a cut are kept. The draw inverts the distribution in token
// order. A row of out is the choice, then the likeliest alternatives, lower ids first among equals.
// If a logit is NaN or +∞, the choice and every alternative is token 0 with a NaN logprob.
struct Sample {
  Floats logits, out;
  const SampleSettings * settings;
  int vocabulary;

  explicit Sample(const ggml_tensor * n)
      : logits(Floats::rows(n->src[0])), out(Floats::rows(n)), settings(data_of<SampleSettings>(n->src[1])),
        vocabulary(n->src[0]->ne[0]) {}
  LUCE_SHARED Choice * choices(int row) const { return reinterpret_cast<Choice *>(out.at(row)); }
};

}  // namespace luce
