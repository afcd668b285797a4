#include "addon/streamer.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>

#include "addon/cpu-variant.h"

namespace luce {
namespace {

// The CPU and the GPU compute in turn, while the bus works beside both. So the CPU gets less than its speed suggests.
constexpr double cpu_time_share = 0.9;
// A CPU that is too slow to help still gets one layer after this many steps, to be measured again.
constexpr int steps_between_trials = 32;
constexpr double newest_weight = 0.1;
constexpr int graph_nodes = 16;

ggml_tensor * multiply(ggml_context * c, ggml_tensor * matrix, ggml_tensor * x) {
  const bool k_quant = matrix->type == GGML_TYPE_Q4_K || matrix->type == GGML_TYPE_Q5_K || matrix->type == GGML_TYPE_Q6_K;
  if (x->ne[1] == 1 || !k_quant || !cpu_kernels().has_avx2) return ggml_mul_mat(c, matrix, x);
  ggml_tensor * sources[] = {matrix, x};
  return ggml_custom_4d(c, GGML_TYPE_F32, matrix->ne[1], x->ne[1], 1, 1, sources, 2, cpu_kernels().few_rows, GGML_N_TASKS_MAX, nullptr);
}

}  // namespace

int Streamer::count_for_cpu(int rows) {
  const double fixed_share = layers->front().cpu_share, bus = prefetcher->bytes_per_second;
  if (fixed_share >= 0) return std::lround(fixed_share * layers->size());
  CpuSpeed & own = cpu_speeds.at(rows);
  if (own.bytes_per_second == 0) return 1;
  // While the CPU computes one layer, the bus can do no more than fill the ring.
  const bool helps = bus > 0 && own.bytes_per_second * (slots + 1) > bus;
  const double share = cpu_time_share * own.bytes_per_second / (own.bytes_per_second + bus);
  // One layer always takes the bus, so that its speed is measured too.
  const int count = helps ? std::min<int>(std::lround(share * layers->size()), layers->size() - 1) : 0;
  return count > 0 ? count : ++own.idle_steps % steps_between_trials == 0;
}

void Streamer::start(const std::vector<StreamedLayer> & given, bool may_use_cpu) {
  layers = &given;
  slots = given.front().ring->ne[1];
  if (!prefetcher) prefetcher = kernels.open_prefetcher();
  const bool small = std::all_of(given.begin(), given.end(), [](const StreamedLayer & layer) { return layer.input; });
  const size_t count = may_use_cpu && small ? count_for_cpu(given.front().input->ne[1]) : 0;
  // The CPU's layers are spread evenly. The first is among them, since the ring is still empty then.
  on_cpu.resize(given.size());
  for (size_t i = 0; i < given.size(); i++) on_cpu[i] = i * count % given.size() < count;
  next_layer = next_to_fetch = fetches_started = fetches_used = 0;
  fetch_ahead();
}

char * Streamer::slot_data(int slot) const {
  const ggml_tensor * ring = layers->front().ring;
  return data_of<char>(ring) + slot * ring->nb[1];
}

void Streamer::fetch_ahead() {
  for (; next_to_fetch < layers->size() && fetches_started < fetches_used + slots; next_to_fetch++) {
    if (on_cpu[next_to_fetch]) continue;
    const StreamedLayer & layer = (*layers)[next_to_fetch];
    const int slot = fetches_started++ % slots;
    std::vector<Transfer> transfers;
    for (int i = 0; i < 3; i++) transfers.push_back({slot_data(slot) + layer.offset(i), layer.on_host[i]->data, ggml_nbytes(layer.on_host[i])});
    prefetcher->fetch(slot, transfers);
  }
}

bool Streamer::bring_next() {
  const StreamedLayer & layer = layers->at(next_layer);
  if (on_cpu[next_layer++]) return compute_on_host(layer), false;
  const int slot = fetches_used++ % slots;
  prefetcher->await(slot);
  for (int i = 0; i < 3; i++) kernels.pack(layer.on_device[i], slot_data(slot) + layer.offset(i));
  prefetcher->release(slot);
  fetch_ahead();
  return true;
}

void Streamer::compute_on_host(const StreamedLayer & layer) {
  const auto [gate, up, down] = layer.on_host;
  const int64_t width = gate->ne[0], rows = layer.input->ne[1];
  const size_t bytes = ggml_nbytes(layer.input);
  char *input = data_of<char>(layer.mailbox), *sum = input + bytes;
  kernels.copy_words(input, layer.input->data, bytes);
  kernels.copy_words(sum, layer.residual->data, bytes);

  const size_t overhead = graph_nodes * (ggml_tensor_overhead() + GGML_MEM_ALIGN) + ggml_graph_overhead_custom(graph_nodes, false);
  cpu_memory.resize(std::max<size_t>(cpu_memory.size(), overhead + rows * (2 * width + 3 * gate->ne[1]) * sizeof(float)));
  const ggml_context_ptr context(ggml_init({cpu_memory.size(), cpu_memory.data(), false}));
  ggml_context * c = context.get();
  ggml_tensor * x = ggml_new_tensor_2d(c, GGML_TYPE_F32, width, rows);
  ggml_tensor * result = multiply(c, down, ggml_swiglu_split(c, multiply(c, gate, x), multiply(c, up, x)));
  ggml_cgraph * graph = ggml_new_graph_custom(c, graph_nodes, false);
  ggml_build_forward_expand(graph, result);
  const ggml_backend_t host = cpu().get();

  ggml_backend_synchronize(backend);
  const auto start = std::chrono::steady_clock::now();
  std::memcpy(x->data, input, bytes);
  const ggml_status status = ggml_backend_graph_compute(host, graph);
  if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));
  for (int64_t i = 0; i < width * rows; i++) reinterpret_cast<float *>(sum)[i] += data_of<float>(result)[i];
  kernels.copy_words(layer.result->data, sum, bytes);

  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  const double speed = (ggml_nbytes(gate) + ggml_nbytes(up) + ggml_nbytes(down)) / took.count();
  double & known = cpu_speeds.at(rows).bytes_per_second;
  // A trial follows a long pause, so what was known before it counts for little.
  const bool is_trial = std::count(on_cpu.begin(), on_cpu.end(), true) == 1;
  known = is_trial || known == 0 ? speed : known + newest_weight * (speed - known);
}

}  // namespace luce
