#pragma once

#include <array>
#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ggml-cpp.h"
#include "ops/kernels.h"
#include "ops/ops.h"

namespace luce {

using TensorsById = std::unordered_map<int, ggml_tensor *>;

// The names of the operations, in the order of their numbers in `Program::code`.
std::vector<std::string> operation_names();

// A feed-forward layer whose weights lie on the host. In the graph, its nodes stand between two that launch nothing.
struct StreamedLayer {
  static constexpr int most_cpu_rows = 16;

  // Sources of `begin`: the input, the residual, gate, up and down on the host, the same on the device, and the ring.
  // Its parameter is the CPU's share of the layers, or −1 to follow measured speeds. Sources of `end`: result, mailbox.
  StreamedLayer(const ggml_tensor * begin, const ggml_tensor * end)
      : begin(begin), input(begin->src[0]), residual(begin->src[1]), ring(begin->src[8]), result(end->src[0]),
        mailbox(end->src[1]), on_host{begin->src[2], begin->src[3], begin->src[4]},
        on_device{begin->src[5], begin->src[6], begin->src[7]}, cpu_share(call_of(begin).params[0]) {}

  // A slot of the ring holds the three matrices at the same distances as the device's window does.
  size_t offset(int matrix) const { return data_of<char>(on_device[matrix]) - data_of<char>(on_device[0]); }

  const ggml_tensor * begin;
  const ggml_tensor *input, *residual;  // F32; null if the step has too many rows for the CPU
  const ggml_tensor *ring, *result, *mailbox;
  std::array<ggml_tensor *, 3> on_host, on_device;
  double cpu_share;
};

// A graph, as TypeScript encoded it and as ggml holds it.
struct Program {
  // Node after node: operation, is an output, type, four sizes, source count, sources (earlier nodes, or −1 for
  // none), parameter count, parameters. Nodes run in this order.
  std::vector<double> code;
  bool replayed = false;  // captured after its first run, and launched as one from then on

  ggml_context_ptr context;
  ggml_cgraph * graph = nullptr;
  std::vector<ggml_tensor *> nodes, inputs, outputs;
  std::deque<Call> calls;
  std::unordered_set<const ggml_tensor *> declined;  // by the back end, and so computed on the CPU
  // Part i is the graph's nodes from cuts[i] to cuts[i + 1]. Between two parts, the host computes experts.
  // A streamed layer is a part of its own.
  std::vector<int> cuts;
  std::vector<StreamedLayer> streamed;
  std::vector<std::unique_ptr<Capture>> captures;  // none, or one for each part
  uint64_t arena_epoch = 0;  // the arena that its addresses are in; 0 before it has any

  bool begins_streamed(const ggml_tensor * node) const;
  // Makes the ggml graph afresh, with no addresses.
  void build(const TensorsById & stored);
};

}  // namespace luce
