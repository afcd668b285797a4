// A third party's back end, for tests. It computes with ggml's CPU back end, in memory that it says is its own, and
// declines the operations that LUCE_PICKY_DECLINES names. "GATED_DELTA_NET>100" declines that one past 100 tokens.
// It can also inject faults:
//   LUCE_PICKY_LARGEST_BUFFER=bytes  no larger allocation succeeds
//   LUCE_PICKY_FAILS_FROM=rows       a graph that norms at least so many rows fails
//   LUCE_PICKY_ABORTS_FROM=rows      such a graph aborts, as CUDA's back end does on a lost device
#include <cstdlib>
#include <sstream>
#include <string>

#include "ggml-backend-impl.h"
#include "ggml-impl.h"

namespace {

ggml_backend_dev_t cpu() { return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU); }

long long setting(const char * name) {
  const char * value = std::getenv(name);
  return value ? std::atoll(value) : 0;
}

bool supports(ggml_backend_dev_t, const ggml_tensor * node) {
  const char * list = std::getenv("LUCE_PICKY_DECLINES");
  std::istringstream entries(list ? list : "");
  for (std::string entry; entries >> entry;) {
    const size_t limit = entry.find('>');
    if (entry.substr(0, limit) != ggml_op_desc(node)) continue;
    if (limit == std::string::npos || node->src[0]->ne[2] > std::stoi(entry.substr(limit + 1))) return false;
  }
  return node->op != GGML_OP_CUSTOM && ggml_backend_dev_supports_op(cpu(), node);
}

ggml_status compute(ggml_backend_t backend, ggml_cgraph * graph) {
  for (int i = 0; i < graph->n_nodes; i++) {
    const ggml_tensor * node = graph->nodes[i];
    const auto reaches = [&](const char * name) {
      return setting(name) && node->op == GGML_OP_RMS_NORM && node->ne[2] >= setting(name);
    };
    if (reaches("LUCE_PICKY_ABORTS_FROM")) GGML_ABORT("the device has fallen off the bus");
    if (reaches("LUCE_PICKY_FAILS_FROM") || !supports(backend->device, node)) return GGML_STATUS_FAILED;
  }
  return ggml_backend_graph_compute(static_cast<ggml_backend_t>(backend->context), graph);
}

ggml_backend_t start(ggml_backend_dev_t device, const char *) {
  auto * backend = new ggml_backend{nullptr, {}, device, ggml_backend_dev_init(cpu(), nullptr)};
  const auto set_threads = ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(cpu()), "ggml_backend_set_n_threads");
  reinterpret_cast<ggml_backend_set_n_threads_t>(set_threads)(static_cast<ggml_backend_t>(backend->context), 1);
  backend->iface.get_name = [](ggml_backend_t) { return "Picky0"; };
  backend->iface.graph_compute = compute;
  backend->iface.free = [](ggml_backend_t own) { ggml_backend_free(static_cast<ggml_backend_t>(own->context)), delete own; };
  return backend;
}

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, size_t size) {
  if (const size_t largest = setting("LUCE_PICKY_LARGEST_BUFFER"); largest && size > largest) return nullptr;
  ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), size);
  if (buffer) buffer->buft = type;
  return buffer;
}

ggml_backend_reg registry;
ggml_backend_device device;
ggml_backend_buffer_type memory;

ggml_backend_reg_t describe() {
  memory.device = &device;
  memory.iface.get_name = [](ggml_backend_buffer_type_t) { return "Picky0"; };
  memory.iface.alloc_buffer = allocate;
  memory.iface.get_alignment = [](ggml_backend_buffer_type_t) { return size_t(64); };

  device.reg = &registry;
  device.iface.get_name = [](ggml_backend_dev_t) { return "Picky0"; };
  device.iface.get_description = [](ggml_backend_dev_t) { return "a back end for tests"; };
  device.iface.get_memory = [](ggml_backend_dev_t, size_t * free, size_t * total) { *free = *total = size_t(4) << 30; };
  device.iface.get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_GPU; };
  device.iface.get_props = [](ggml_backend_dev_t, ggml_backend_dev_props *) {};
  device.iface.init_backend = start;
  device.iface.get_buffer_type = [](ggml_backend_dev_t) { return &memory; };
  device.iface.supports_op = supports;
  device.iface.supports_buft = [](ggml_backend_dev_t, ggml_backend_buffer_type_t type) { return type == &memory; };

  registry.api_version = GGML_BACKEND_API_VERSION;
  registry.iface.get_name = [](ggml_backend_reg_t) { return "Picky"; };
  registry.iface.get_device_count = [](ggml_backend_reg_t) { return size_t(1); };
  registry.iface.get_device = [](ggml_backend_reg_t, size_t) { return &device; };
  return &registry;
}

}  // namespace

extern "C" ggml_backend_reg_t ggml_backend_init() { return describe(); }
