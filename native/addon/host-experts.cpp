#include "addon/host-experts.h"

#include <algorithm>
#include <atomic>
#include <bitset>
#include <chrono>
#include <stdexcept>

namespace luce {
namespace {

// A decode step reports its missing experts within microseconds, so the host spins this long before it blocks.
constexpr std::chrono::milliseconds spin_limit(5);
constexpr int graph_nodes = 16;

struct Miss {
  int row;
  Pick pick;
};

std::vector<Miss> take_misses(const Mailbox & mailbox, int rows, int routed, const std::function<void()> & drain) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<Miss> misses;
  for (int row = 0; row < rows; row++) {
    while (!mailbox.flag(row) && std::chrono::steady_clock::now() - start < spin_limit) {}
    if (!mailbox.flag(row)) drain();
    if (!mailbox.flag(row)) throw std::runtime_error("the GPU did not say which experts it lacks");
    std::atomic_thread_fence(std::memory_order_acquire);
    mailbox.flag(row) = 0;
    for (const Pick * pick = mailbox.picks(row); pick < mailbox.picks(row) + routed; pick++)
      if (pick->expert < 0) misses.push_back({row, {~pick->expert, pick->weight}});
  }
  return misses;
}

}  // namespace

// Rows miss different numbers of experts, so each miss goes to ggml as a row of its own with one expert.
void HostExperts::answer(const ggml_tensor * node, int rows, const std::function<void()> & drain) {
  const Mailbox mailbox(node->src[4]);
  const std::vector<Miss> misses = take_misses(mailbox, rows, Routing(node->src[0]).routed, drain);
  if (misses.empty()) return;
  const auto start = std::chrono::steady_clock::now();
  std::bitset<most_experts> distinct;
  ggml_tensor *gate = node->src[5], *up = node->src[6], *down = node->src[7];
  const int64_t count = misses.size(), width = mailbox.width;

  const size_t overhead = graph_nodes * (ggml_tensor_overhead() + GGML_MEM_ALIGN) + ggml_graph_overhead_custom(graph_nodes, false);
  memory.resize(std::max<size_t>(memory.size(), overhead + count * (2 * width + 3 * gate->ne[1] + 1) * sizeof(float)));
  const ggml_context_ptr context(ggml_init({memory.size(), memory.data(), false}));
  ggml_context * c = context.get();
  ggml_tensor *x = ggml_new_tensor_3d(c, GGML_TYPE_F32, width, 1, count), *experts = ggml_new_tensor_2d(c, GGML_TYPE_I32, 1, count);
  for (int i = 0; i < count; i++) {
    std::copy_n(mailbox.input(misses[i].row), width, data_of<float>(x) + i * width);
    data_of<int32_t>(experts)[i] = misses[i].pick.expert;
    distinct.set(misses[i].pick.expert);
  }
  ggml_tensor * hidden = ggml_swiglu_split(c, ggml_mul_mat_id(c, gate, x, experts), ggml_mul_mat_id(c, up, x, experts));
  ggml_tensor * results = ggml_mul_mat_id(c, down, hidden, experts);
  ggml_cgraph * graph = ggml_new_graph_custom(c, graph_nodes, false);
  ggml_build_forward_expand(graph, results);
  const ggml_status status = ggml_backend_graph_compute(cpu.get(), graph);
  if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));

  for (int i = 0; i < count; i++) {
    float * sum = mailbox.answer(misses[i].row);
    const float *result = data_of<float>(results) + i * width, weight = misses[i].pick.weight;
    if (i == 0 || misses[i - 1].row != misses[i].row) std::fill_n(sum, width, 0.f);
    for (int column = 0; column < width; column++) sum[column] += weight * result[column];
  }
  mailbox.timing()[0] += distinct.count();
  mailbox.timing()[1] += (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
}

}  // namespace luce
