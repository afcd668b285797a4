// Running a program on a device.
#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "addon/device.h"
#include "addon/cpu-fallback.h"

namespace luce {
namespace {

std::string describe(const ggml_tensor * tensor) {
  std::string text = std::string(ggml_type_name(tensor->type)) + " [";
  for (int i = 0; i < ggml_n_dims(tensor); i++) text += (i ? ", " : "") + std::to_string(tensor->ne[i]);
  return text + "]";
}

const ggml_tensor * product_after(const ggml_cgraph * graph, int index) {
  const auto is_product = [](const ggml_tensor * node) {
    return node->op == GGML_OP_CUSTOM && (call_of(node).op == Op::product || call_of(node).op == Op::lone_row);
  };
  if (!is_product(graph->nodes[index])) return nullptr;
  const auto end = graph->nodes + graph->n_nodes, found = std::find_if(graph->nodes + index + 1, end, is_product);
  return found == end ? nullptr : *found;
}

struct Range {
  Kernels * kernels;
  uint64_t id;

  Range(Kernels * kernels, const char * name) : kernels(kernels), id(kernels ? kernels->begin_range(name) : 0) {}
  ~Range() {
    if (kernels) kernels->end_range(id);
  }
};

}  // namespace

void Device::define(int id, std::vector<double> code, bool replayed) {
  programs[id].code = std::move(code);
  programs[id].replayed = replayed && kernels;
}

size_t Device::arena_bytes() const { return arena ? ggml_gallocr_get_buffer_size(arena.get(), 0) : 0; }

bool Device::stock_runs(const ggml_tensor * node) const {
  return ggml_backend_supports_op(backend.get(), node) && !(needs_missing_blas && needs_missing_blas(kernels.get(), backend.get(), node));
}

void Device::prepare(Program & program) {
  if (program.arena_epoch == arena_epoch) return;
  const Range range(kernels.get(), "graph build");
  if (!program.captures.empty()) ggml_backend_synchronize(backend.get());
  program.build(tensors);
  for (int i = 0; i < program.graph->n_nodes; i++) {
    const ggml_tensor * node = program.graph->nodes[i];
    if ((kernels && node->op == GGML_OP_CUSTOM) || stock_runs(node)) continue;
    if (node->op == GGML_OP_CUSTOM || !ggml_backend_dev_supports_op(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU), node))
      throw std::runtime_error(std::string(ggml_backend_dev_name(handle)) + " can't run " + node->name + " from " +
                               describe(node->src[0]) + " to " + describe(node));
    program.declined.insert(node);
    declined.insert(node->name);
  }

  if (!arena) arena.reset(ggml_gallocr_new(ggml_backend_dev_buffer_type(handle)));
  const size_t before = arena_bytes();
  // Only CUDA and HIP are known to wait for running work before they free a buffer.
  if (!kernels) ggml_backend_synchronize(backend.get());
  const bool fits = ggml_gallocr_reserve(arena.get(), program.graph) && ggml_gallocr_alloc_graph(arena.get(), program.graph);
  if (!fits) arena.reset();
  if (!fits || arena_bytes() != before) arena_epoch++;
  if (!fits) throw std::runtime_error("out of memory: no room for the graph's intermediate results");
  program.arena_epoch = arena_epoch;
}

void Device::compute(ggml_cgraph * graph, int first, int end) {
  if (std::all_of(graph->nodes + first, graph->nodes + end, [](auto * n) { return ggml_op_is_empty(n->op); })) return;
  ggml_cgraph part = *graph;
  part.nodes += first;
  part.n_nodes = end - first;
  part.uid = 0;
  const ggml_status status = ggml_backend_graph_compute_async(backend.get(), &part);
  if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));
}

const Backend & Device::cpu() {
  if (!helper) helper = std::make_unique<Backend>(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU), threads);
  return *helper;
}

// Hands each run of stock nodes to ggml. Between them come Luce's kernels, and the nodes that the back end declines.
void Device::walk(const Program & program, int first, int end, const int32_t * extents) {
  ggml_cgraph * graph = program.graph;
  for (int i = first; i < end; i++) {
    const bool own = kernels && graph->nodes[i]->op == GGML_OP_CUSTOM;
    if (!own && !program.declined.count(graph->nodes[i])) continue;
    compute(graph, first, i);
    if (own) kernels->launch(graph->nodes[i], extents, product_after(graph, i));
    else compute_on_cpu(backend.get(), cpu(), graph->nodes[i]);
    first = i + 1;
  }
  compute(graph, first, end);
}

void Device::serve(const ggml_tensor * node, const int32_t * extents) {
  const Range range(kernels.get(), "host experts");
  if (!host_experts) host_experts = std::make_unique<HostExperts>(cpu());
  host_experts->answer(node, extents[int(call_of(node).params[0])], [&] { ggml_backend_synchronize(backend.get()); });
}

void Device::start_streaming(const Program & program, bool may_use_cpu) {
  if (program.streamed.empty()) return;
  if (!streamer) streamer = std::make_unique<Streamer>(*kernels, backend.get(), [this]() -> const Backend & { return cpu(); });
  streamer->start(program.streamed, may_use_cpu);
}

void Device::run_parts(const Program & program, const int32_t * extents) {
  const std::vector<int> & cuts = program.cuts;
  try {
    for (size_t part = 0; part + 1 < cuts.size(); part++) {
      const ggml_tensor * first = part > 0 ? program.graph->nodes[cuts[part]] : nullptr;
      if (first && waits_for_host(first)) serve(first, extents);
      if (program.begins_streamed(first) && !streamer->bring_next()) continue;
      if (program.captures.empty()) walk(program, cuts[part], cuts[part + 1], extents);
      else program.captures[part]->replay();
    }
  } catch (...) {
    // A request for experts that this step left in the mailbox must not be taken for the next step's.
    ggml_backend_synchronize(backend.get());
    for (size_t part = 1; part + 1 < cuts.size(); part++)
      if (waits_for_host(program.graph->nodes[cuts[part]])) ggml_set_zero(program.graph->nodes[cuts[part]]->src[4]);
    throw;
  }
}

void Device::capture_parts(Program & program, const int32_t * extents) {
  std::vector<std::unique_ptr<Capture>> captures;
  for (size_t part = 0; part + 1 < program.cuts.size() && kernels->begin_capture(); part++) {
    walk(program, program.cuts[part], program.cuts[part + 1], extents);
    captures.push_back(kernels->end_capture());
  }
  program.captures = std::move(captures);
}

Bytes Device::walk_timed(const Program & program, const int32_t * extents) {
  std::vector<float> times;
  int next = 0;
  if (kernels) kernels->mark_time();
  for (ggml_tensor * node : program.nodes) {
    const auto start = std::chrono::steady_clock::now();
    if (next < program.graph->n_nodes && program.graph->nodes[next] == node) {
      if (waits_for_host(node)) serve(node, extents);
      if (program.begins_streamed(node)) streamer->bring_next();
      walk(program, next, next + 1, extents);
      next++;
    }
    if (kernels) {
      kernels->mark_time();
    } else {
      ggml_backend_synchronize(backend.get());
      times.push_back(std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
  }
  if (kernels) times = kernels->take_times();
  const auto * bytes = reinterpret_cast<const uint8_t *>(times.data());
  return Bytes(bytes, bytes + times.size() * sizeof(float));
}

// The buffer is page-locked if possible, so that copies are queued without waiting for earlier steps.
std::shared_ptr<ggml_backend_buffer> Device::borrow_staging(size_t size) {
  const std::lock_guard held(staging_lock);
  ggml_backend_buffer_ptr buffer;
  if (!idle_staging.empty()) {
    buffer = std::move(idle_staging.back());
    idle_staging.pop_back();
  }
  if (!buffer || ggml_backend_buffer_get_size(buffer.get()) < size) {
    buffer.reset(ggml_backend_buft_alloc_buffer(host_memory(), size + (1 << 20)));
    if (!buffer) throw std::runtime_error("out of memory: no room on the host for a step's inputs and outputs");
  }
  return {buffer.release(), [this](ggml_backend_buffer * returned) {
            const std::lock_guard held(staging_lock);
            idle_staging.emplace_back(returned);
          }};
}

// Where weights are streamed, an ordinary copy would wait for its turn behind theirs.
void Device::upload_input(ggml_tensor * input, ggml_backend_buffer_t staging, const void * from, size_t size) {
  const bool locked = ggml_backend_buffer_get_type(staging) == host_memory();
  if (streamer && locked) kernels->copy_words(input->data, from, size);
  else ggml_backend_tensor_set_async(backend.get(), input, from, 0, size);
}

Completion Device::run(const Step & step) {
  Program & program = programs.at(step.program);
  prepare(program);

  size_t total = 0;
  std::vector<size_t> output_sizes;
  for (const ggml_tensor * output : program.outputs) total += output_sizes.emplace_back(ggml_nbytes(output));
  for (size_t i = 0; i < program.inputs.size(); i++) {
    if (step.inputs.at(i).size() > ggml_nbytes(program.inputs[i])) throw std::runtime_error("an input is too long");
    total += step.inputs[i].size();
  }
  const auto staging = borrow_staging(total);
  auto * cursor = static_cast<uint8_t *>(ggml_backend_buffer_get_base(staging.get()));

  {
    const Range range(kernels.get(), "upload");
    for (size_t i = 0; i < program.inputs.size(); cursor += step.inputs[i++].size()) {
      std::copy(step.inputs[i].begin(), step.inputs[i].end(), cursor);
      upload_input(program.inputs[i], staging.get(), cursor, step.inputs[i].size());
    }
  }
  Bytes times;
  {
    const Range range(kernels.get(), "compute");
    start_streaming(program, !step.timed);
    if (step.timed) times = walk_timed(program, step.extents.data());
    else run_parts(program, step.extents.data());
  }
  const uint8_t * outputs = cursor;
  for (size_t i = 0; i < program.outputs.size(); cursor += output_sizes[i++])
    ggml_backend_tensor_get_async(backend.get(), program.outputs[i], cursor, 0, output_sizes[i]);

  const std::shared_ptr<ggml_backend_event> done(ggml_backend_event_new(handle), ggml_backend_event_free);
  if (done) ggml_backend_event_record(done.get(), backend.get());
  else ggml_backend_synchronize(backend.get());

  // The direct run above has grown ggml's scratch pool, which can't allocate during a capture.
  if (program.replayed && program.captures.empty() && program.declined.empty()) capture_parts(program, step.extents.data());

  return [this, staging, done, outputs, output_sizes, times] {
    if (done) ggml_backend_event_synchronize(done.get());
    const Range range(kernels.get(), "readback");
    Result result;
    const uint8_t * from = outputs;
    for (const size_t size : output_sizes) result.emplace_back(from, from + size), from += size;
    if (!times.empty()) result.push_back(times);
    return result;
  };
}

}  // namespace luce
