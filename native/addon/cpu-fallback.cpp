#include "addon/cpu-fallback.h"

#include <deque>
#include <vector>

#include "ggml-impl.h"

namespace luce {
namespace {

// A copy of a tensor in the host's memory, with the same strides.
struct Mirror {
  ggml_tensor tensor;
  std::vector<uint8_t> bytes;

  Mirror(const ggml_tensor * original, bool with_values) : tensor(*original), bytes(ggml_nbytes(original)) {
    tensor.data = bytes.data();
    tensor.buffer = nullptr, tensor.view_src = nullptr, tensor.extra = nullptr;
    if (with_values) ggml_backend_tensor_get(original, bytes.data(), 0, bytes.size());
  }
};

}  // namespace

void compute_on_cpu(ggml_backend_t device, const Backend & cpu, ggml_tensor * node) {
  ggml_backend_synchronize(device);
  // A node that writes into another tensor may leave some of its bytes as they are.
  Mirror result(node, node->view_src);
  std::deque<Mirror> sources;
  for (ggml_tensor *& source : result.tensor.src)
    if (source) source = &sources.emplace_back(source, true).tensor;

  ggml_tensor * nodes[] = {&result.tensor};
  ggml_cgraph graph{};
  graph.nodes = nodes, graph.size = graph.n_nodes = 1;
  const ggml_status status = ggml_backend_graph_compute(cpu.get(), &graph);
  if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));
  ggml_backend_tensor_set(node, result.bytes.data(), 0, result.bytes.size());
}

}  // namespace luce
