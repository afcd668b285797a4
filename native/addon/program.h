#pragma once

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
  std::vector<int> cuts;
  std::vector<std::unique_ptr<Capture>> captures;  // none, or one for each part
  uint64_t arena_epoch = 0;  // the arena that its addresses are in; 0 before it has any

  // Makes the ggml graph afresh, with no addresses.
  void build(const TensorsById & stored);
};

}  // namespace luce
