// A mixture of experts on a GPU, as a chain of nodes: route, two grouped products, and combine.
//
// A row has `picks` entries: its routed experts, then the shared one if that runs here. Entry e belongs to row e / picks.
// Where the device holds only some experts, the others are fetched from the host's memory for the step. In a small step
// it fetches only a share of them, and the host computes the rest meanwhile.
#pragma once

#include "ops/ops.h"

namespace luce {

constexpr int most_experts = 512;

constexpr int whole_share = 256;

struct alignas(8) Pick {
  int32_t expert;  // the shared one is numbered last; ~expert if the host computes it
  float weight;
};

// Entries that one expert multiplies at once.
struct alignas(16) ExpertJob {
  enum Store : int32_t { resident, shared, fetched } store;
  int32_t index, first, count;  // the expert's place in that store, and a run of `Routing::order`
};

// The result of a route node. `routingWords` in @luce/ggml gives its size.
// Sources: the input in half precision, the router, the shared expert's gate, the count of rows in use, each expert's
// place on the device or −1 and then the share to fetch, and running counts of each expert's picks and then of those
// that were on the device. Parameters: extent, routed picks, whether the host computes experts, a hint at the
// entries of a job, and whether the products are tiled.
struct Routing {
  int experts, routed, picks;
  bool asks_host, tiled;
  int32_t * totals;  // rows in use, jobs, fetched experts
  int32_t * fetched;
  ExpertJob * jobs;
  Pick * entries;
  int32_t * order;  // entries, sorted by expert
  float * logits;   // [experts + 1, rows]

  explicit Routing(const ggml_tensor * n)
      : experts(n->src[1]->ne[1]), routed(call_of(n).params[1]), picks(routed + (n->src[2] != nullptr)),
        asks_host(call_of(n).params[2]), tiled(call_of(n).params[4]) {
    const int64_t most = picks * n->src[0]->ne[1];
    totals = data_of<int32_t>(n);
    fetched = totals + 4;
    jobs = reinterpret_cast<ExpertJob *>(fetched + most_experts);
    entries = reinterpret_cast<Pick *>(jobs + most);
    order = reinterpret_cast<int32_t *>(entries + most);
    logits = reinterpret_cast<float *>(order + most);
  }
  LUCE_SHARED int rows() const { return totals[0]; }
};

// Host memory that both sides reach. The device writes a row's request and then raises its flag; the host writes the
// weighted sum of the row's missing experts, lowers the flag, and only then queues the node that combines.
// What the host writes shares no cache line with what the device writes, but for the flag, which is alone in its own.
struct Mailbox {
  static constexpr int header_words = 128;
  float * words;
  int width;

  explicit Mailbox(const ggml_tensor * t) : words(data_of<float>(t)), width(t ? (t->ne[0] - header_words) / 2 : 0) {}
  LUCE_SHARED float * row(int index) const { return words + int64_t(index) * (header_words + 2 * width); }
  LUCE_SHARED volatile int32_t & flag(int index) const { return *reinterpret_cast<int32_t *>(row(index)); }
  LUCE_SHARED Pick * picks(int index) const { return reinterpret_cast<Pick *>(row(index) + 32); }
  // The host's running totals: experts that it has computed, and the microseconds that they took.
  uint32_t * timing() const { return reinterpret_cast<uint32_t *>(words + header_words - 2); }
  LUCE_SHARED float * input(int index) const { return row(index) + header_words; }
  LUCE_SHARED float * answer(int index) const { return input(index) + width; }
};

// Sources of a combine node: the routing, the second product, its input if that is in F16, the residual, and then, if the host computes
// experts, the mailbox and the host's gate, up and down.
inline bool waits_for_host(const ggml_tensor * node) {
  return node->op == GGML_OP_CUSTOM && call_of(node).op == Op::combine_experts && node->src[4];
}

}  // namespace luce
