#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <unordered_set>

#include "addon/host-experts.h"
#include "addon/program.h"
#include "addon/stock-products.h"
#include "addon/streamer.h"

namespace luce {

using Bytes = std::vector<uint8_t>;
using Result = std::vector<Bytes>;
// What is left of a job once it is queued on the device: wait, and give the result. Any thread may call it.
using Completion = std::function<Result()>;

// `reordered`: any layout that the back end likes for products. `packed`: that of Luce's GPU kernels.
// `host`: plain, in the host's memory, page-locked if possible. `mapped`: page-locked, and readable by kernels.
enum class Layout { plain, reordered, packed, host, mapped };

struct TensorSpec {
  int id;
  ggml_type type;
  int64_t columns, rows, planes, volumes;
  Layout layout;
  int parent;  // if not zero, the tensor has no memory of its own, and lies `offset` bytes into that one
  size_t offset;
};

// Where in a file a tensor's bytes start.
struct FileRange {
  int tensor;
  size_t offset;
};

// Offsets and size are in bytes.
struct Copy {
  int from, to;
  size_t from_offset, to_offset, size;
};

// Offset and length are in bytes.
struct ByteRange {
  int tensor;
  size_t offset, length;
};

struct Step {
  int program;
  std::vector<Bytes> inputs;  // each may be shorter than its tensor
  std::vector<int32_t> extents;
  bool timed;  // the result ends with the milliseconds of each node, as floats
};

// One ggml back end with all that lives on it. One thread uses it. Failures are thrown.
class Device {
 public:
  Device(const std::string & name, int threads, const std::string & kernel_library, bool exact);
  ~Device();

  void allocate(int store, const std::vector<TensorSpec> & specs);
  // Both start at the tensor's first byte.
  void write(int tensor, const uint8_t * bytes, size_t size);
  void read(int tensor, uint8_t * bytes, size_t size);
  void load(const std::string & path, const std::vector<FileRange> & ranges);
  // Queued behind earlier runs, and ahead of later ones.
  void copy(const Copy & copy);
  // Queued likewise. The ranges lie one after another in `bytes`, which must last until the completion has run.
  Completion transfer(const std::vector<ByteRange> & ranges, uint8_t * bytes, size_t size, bool to_device);
  void define(int program, std::vector<double> code, bool replayed);
  Completion run(const Step & step);
  // Frees a store or a program.
  void release(int id);

  ggml_backend_dev_t handle;
  std::unique_ptr<Kernels> kernels;  // null if ggml runs everything
  std::set<std::string> declined;    // the operations that some program so far has left to the CPU
  size_t arena_bytes() const;
  // Of `host` tensors for which the driver refused page-locked memory.
  size_t pageable_bytes() const;

 private:
  struct Store {
    std::vector<int> ids;
    std::vector<std::shared_ptr<void>> locked;
    size_t pageable_bytes = 0;
    std::vector<ggml_context_ptr> contexts;
    std::vector<ggml_backend_buffer_ptr> buffers;
  };

  ggml_backend_buffer_type_t place(const TensorSpec & spec) const;
  ggml_backend_buffer_type_t host_memory() const;
  bool allocate_locked(ggml_context * context, Store & store);
  ggml_backend_buffer_ptr allocate_scratch(size_t size) const;
  void upload_input(ggml_tensor * input, ggml_backend_buffer_t staging, const void * from, size_t size);
  void start_streaming(const Program & program, bool may_use_cpu);
  bool stock_runs(const ggml_tensor * node) const;
  void prepare(Program & program);
  void compute(ggml_cgraph * graph, int first, int end);
  const Backend & cpu();
  void walk(const Program & program, int first, int end, const int32_t * extents);
  void serve(const ggml_tensor * node, const int32_t * extents);
  void run_parts(const Program & program, const int32_t * extents);
  void capture_parts(Program & program, const int32_t * extents);
  Bytes walk_timed(const Program & program, const int32_t * extents);
  std::shared_ptr<ggml_backend_buffer> borrow_staging(size_t size);

  Backend backend;
  int threads;
  decltype(&luce_stock_needs_missing_blas) needs_missing_blas = nullptr;
  // Each is made when it is first needed.
  std::unique_ptr<Backend> helper;
  std::unique_ptr<HostExperts> host_experts;
  std::unique_ptr<Streamer> streamer;
  // All programs share one arena. When it grows it moves, and its epoch tells them to take new addresses.
  ggml_gallocr_ptr arena;
  uint64_t arena_epoch = 1;
  std::unordered_map<int, Store> stores;
  TensorsById tensors;
  std::unordered_set<int> packed;
  std::unordered_map<int, Program> programs;
  std::mutex staging_lock;
  std::vector<ggml_backend_buffer_ptr> idle_staging;
};

// The same tensor at the start of another buffer.
ggml_tensor moved_to(const ggml_tensor * tensor, ggml_backend_buffer_t buffer);

// Whether a device can multiply by a matrix of this type and row length, and whether it can look up its rows.
std::pair<bool, bool> supports_matrix(ggml_backend_dev_t device, ggml_type type, int64_t columns);

// Whether ggml's tiled kernels are this device's best for K-quants: with AVX2 and no AMX, they beat its repacked ones.
bool tiles_products(ggml_backend_dev_t device);

}  // namespace luce
