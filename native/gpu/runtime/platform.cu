// Luce's kernels on the stream of ggml's CUDA or HIP back end.
#include "gpu/hopper/warpgroup.h"
#include "gpu/narrow.h"
#include "gpu/runtime/host-memory.h"
#include "gpu/runtime/stock.h"

#ifdef __HIPCC__
#include "gpu/hip/blas.h"
#else
#include "gpu/cuda/blas.h"
#endif

namespace luce::gpu {
namespace {

int current_device() {
  int device;
  check(cudaGetDevice(&device));
  return device;
}

int attribute(cudaDeviceAttr which) {
  int value;
  check(cudaDeviceGetAttribute(&value, which, current_device()));
  return value;
}

// Its attributes tell whether the library has code for the device, and for which architecture. Its bound on threads
// tells whether that code has Hopper's matrix instructions.
constexpr int threads_with_warpgroups = 128;
__global__ void __launch_bounds__(has_warpgroups ? threads_with_warpgroups : 64) probe() {}

// A card with more than another can stand in for it, with the variable set to the other's figure.
int limited_by(const char * variable, int own) {
  const char * limit = std::getenv(variable);
  return limit && std::atoi(limit) > 0 ? std::min(own, std::atoi(limit)) : own;
}

struct GraphCapture final : Capture {
  cudaGraphExec_t graph = nullptr;
  cudaStream_t stream;

  ~GraphCapture() override {
    if (graph) cudaGraphExecDestroy(graph);
  }
  void replay() override { check(cudaGraphLaunch(graph, stream)); }
};

class Runtime final : public Gpu {
 public:
  Runtime(cudaStream_t stream, const cudaFuncAttributes & compiled)
      : stream(stream), launcher(compiled, attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)) {
    multiprocessors = limited_by("LUCE_MULTIPROCESSORS", attribute(cudaDevAttrMultiProcessorCount));
    capability = vendor::capability(current_device());
    warpgroups = !generic && compiled.maxThreadsPerBlock == threads_with_warpgroups;
    shared_bytes = limited_by("LUCE_SHARED_BYTES", attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
    cache_bytes = attribute(cudaDevAttrL2CacheSize);
#ifdef __HIPCC__
    has_blas = blas.has_card(), blas_wants_half_results = rocblas_wants_half_results(capability);
#else
    if (const char * card = std::getenv("LUCE_ROUTES_OF"); card && generic) stand_in_for(card);
#endif
    const size_t sums = multiprocessors * partial_sums_per_block, counters = multiprocessors * arrivals_per_block;
    const size_t bytes = 4 * (sums + counters) + multiprocessors * passed_sums_per_block * sizeof(PassedSum);
    memory = allocate(bytes);
    check(cudaMemsetAsync(memory.get(), 0, bytes, stream));
    partial_sums = static_cast<float *>(memory.get());
    arrivals = static_cast<unsigned *>(memory.get()) + sums;
    passed_sums = reinterpret_cast<PassedSum *>(arrivals + counters);
  }

  bool multiply(const Gemm & gemm) override {
#ifdef __HIPCC__
    return has_blas && blas.multiply(gemm, stream);
#else
    if (has_blas) blas.multiply(gemm, stream);
    return has_blas;
#endif
  }
  void widen_plain(const ggml_tensor * matrix, void * out) override { stock_widen(matrix, out, stream); }

  std::shared_ptr<void> allocate_locked(size_t bytes) override { return lock_new_memory(bytes); }
  std::unique_ptr<Prefetcher> open_prefetcher() override { return prefetcher_beside(*this, stream); }
  void copy_words(void * to, const void * from, size_t bytes) override { copy_by_kernel(*this, to, from, bytes); }

  bool begin_capture() override { return check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed)), true; }

  std::unique_ptr<Capture> end_capture() override {
    cudaGraph_t graph;
    check(cudaStreamEndCapture(stream, &graph));
    auto capture = std::make_unique<GraphCapture>();
    capture->stream = stream;
    const cudaError_t status = cudaGraphInstantiateWithFlags(&capture->graph, graph, 0);
    cudaGraphDestroy(graph);
    check(status);
    check(cudaGraphUpload(capture->graph, stream));
    return capture;
  }

  void mark_time() override {
    check(cudaEventCreate(&marks.emplace_back()));
    check(cudaEventRecord(marks.back(), stream));
  }

  std::vector<float> take_times() override {
    check(cudaStreamSynchronize(stream));
    std::vector<float> times(marks.size() - 1);
    for (size_t i = 0; i < times.size(); i++) check(cudaEventElapsedTime(&times[i], marks[i], marks[i + 1]));
    for (const cudaEvent_t mark : marks) cudaEventDestroy(mark);
    marks.clear();
    return times;
  }

  uint64_t begin_range(const char * name) override { return vendor::begin_range(name); }
  void end_range(uint64_t range) override { vendor::end_range(range); }

 private:
  void start(const Launch & launch, Grid grid) override {
    void * arguments[] = {launch.arguments};
    check(launcher.launch(launch.kernel, grid, arguments, stream));
  }

  const cudaStream_t stream;
  vendor::Launcher launcher;
  DeviceMemory memory{nullptr, cudaFree};
  Blas blas;
  std::vector<cudaEvent_t> marks;
};

}  // namespace
}  // namespace luce::gpu

luce::Kernels * luce_open_kernels(ggml_backend_t backend) {
  using namespace luce::gpu;
  const cudaStream_t stream = stock_stream(backend);
  cudaFuncAttributes compiled;
  if (cudaFuncGetAttributes(&compiled, reinterpret_cast<const void *>(probe)) == cudaSuccess)
    return vendor::suits(compiled) ? new Runtime(stream, compiled) : nullptr;
  cudaGetLastError();
  return nullptr;
}
