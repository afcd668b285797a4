// Luce's kernels on the stream of ggml's CUDA back end.
#include <nvtx3/nvToolsExt.h>

#include <unordered_map>
#include <utility>

#include "gpu/cuda/blas.h"
#include "gpu/cuda/stock.h"
#include "gpu/narrow.h"

namespace luce::gpu {
namespace {

int attribute(cudaDeviceAttr which) {
  int device, value;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&value, which, device));
  return value;
}

__global__ void probe() {}

// The architecture that the code for this device was compiled for, or zero if there is none.
int compiled_architecture() {
  cudaFuncAttributes attributes;
  if (cudaFuncGetAttributes(&attributes, probe) == cudaSuccess) return attributes.ptxVersion;
  cudaGetLastError();
  return 0;
}

struct CudaCapture final : Capture {
  cudaGraphExec_t graph = nullptr;
  cudaStream_t stream;

  ~CudaCapture() override {
    if (graph) cudaGraphExecDestroy(graph);
  }
  void replay() override { check(cudaGraphLaunch(graph, stream)); }
};

class Cuda final : public Gpu {
 public:
  explicit Cuda(cudaStream_t stream) : stream(stream) {
    multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
    capability = 10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
    shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
    const size_t sums = multiprocessors * partial_sums_per_block, bytes = 4 * (sums + multiprocessors * arrivals_per_block);
    memory = allocate(bytes);
    check(cudaMemsetAsync(memory.get(), 0, bytes, stream));
    partial_sums = static_cast<float *>(memory.get());
    arrivals = static_cast<unsigned *>(memory.get()) + sums;
  }

  void multiply(const Gemm & gemm) override { blas.multiply(gemm, stream); }
  void widen_plain(const ggml_tensor * matrix, void * out) override { stock_widen(matrix, out, stream); }

  void with_copy(const ggml_tensor * tensor, const std::function<void(const char *)> & use) override {
    const DeviceMemory copy = allocate(ggml_nbytes(tensor));
    check(cudaMemcpyAsync(copy.get(), tensor->data, ggml_nbytes(tensor), cudaMemcpyDeviceToDevice, stream));
    use(static_cast<const char *>(copy.get()));
    check(cudaStreamSynchronize(stream));
  }

  bool begin_capture() override { return check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed)), true; }

  std::unique_ptr<Capture> end_capture() override {
    cudaGraph_t graph;
    check(cudaStreamEndCapture(stream, &graph));
    auto capture = std::make_unique<CudaCapture>();
    capture->stream = stream;
    const cudaError_t status = cudaGraphInstantiate(&capture->graph, graph);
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

  uint64_t begin_range(const char * name) override { return nvtxRangeStartA(name); }
  void end_range(uint64_t range) override { nvtxRangeEnd(range); }

 private:
  void start(const Launch & launch, Grid grid) override {
    if (!std::exchange(configured[launch.kernel], true)) {
      check(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
      // Kernels can share a multiprocessor only if they split its cache from its shared memory alike.
      check(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared));
    }
    cudaLaunchAttribute early{};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{dim3(grid.x, grid.y), dim3(grid.threads), size_t(grid.shared_bytes), stream, &early, starts_early};
    void * arguments[] = {launch.arguments};
    check(cudaLaunchKernelExC(&config, launch.kernel, arguments));
  }

  const cudaStream_t stream;
  const bool starts_early = compiled_architecture() >= 90;
  DeviceMemory memory{nullptr, cudaFree};
  Blas blas;
  std::unordered_map<const void *, bool> configured;
  std::vector<cudaEvent_t> marks;
};

}  // namespace
}  // namespace luce::gpu

luce::Kernels * luce_open_kernels(ggml_backend_t backend) {
  using namespace luce::gpu;
  const cudaStream_t stream = stock_stream(backend);
  // Before Ampere, ggml's own kernels are faster than the generic twins.
  return compiled_architecture() >= 80 ? new Cuda(stream) : nullptr;
}
