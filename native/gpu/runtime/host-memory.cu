#include "gpu/runtime/host-memory.h"

#include <sys/mman.h>

#include <future>
#include <map>

namespace luce::gpu {
namespace {

constexpr size_t page_bytes = 4096, touching_threads = 8, least_share = 16 << 20;
constexpr int copy_threads = 256;
constexpr double newest_weight = 0.1;

// The driver would fault the pages in one by one, on one thread.
void touch_pages(char * memory, size_t bytes) {
  const size_t share = std::max(least_share, (bytes / touching_threads / page_bytes + 1) * page_bytes);
  std::vector<std::future<void>> threads;
  for (size_t first = 0; first < bytes; first += share)
    threads.push_back(std::async(std::launch::async, [=] {
      for (size_t at = first; at < std::min(first + share, bytes); at += page_bytes) memory[at] = 0;
    }));
}

bool succeeded(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

struct Words {
  uint32_t * to;
  const uint32_t * from;
  size_t count;
};

__global__ void __launch_bounds__(copy_threads) copy_words(Words op) {
  await_inputs();
  const size_t i = size_t(blockIdx.x) * copy_threads + threadIdx.x;
  if (i < op.count) op.to[i] = op.from[i];
  __threadfence_system();
}

// Kernels may read packed weights before the kernel ahead of them has ended. This one lets none start that early.
__global__ void hold_back_next_kernel(int) { await_inputs(); }

class StreamPrefetcher final : public Prefetcher {
 public:
  StreamPrefetcher(Gpu & gpu, cudaStream_t main) : gpu(gpu), main(main) { check(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking)); }
  ~StreamPrefetcher() override {
    cudaStreamSynchronize(own);
    cudaStreamDestroy(own);
  }

  void fetch(int index, const std::vector<Transfer> & transfers) override {
    Slot & slot = slots[index];
    measure(slot);
    check(cudaStreamWaitEvent(own, slot.released, 0));
    check(cudaEventRecord(slot.started, own));
    slot.bytes = 0;
    for (const auto [to, from, bytes] : transfers) {
      check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, own));
      slot.bytes += bytes;
    }
    check(cudaEventRecord(slot.filled, own));
  }

  void await(int index) override { check(cudaStreamWaitEvent(main, slots.at(index).filled, 0)); }

  void release(int index) override {
    gpu.run(hold_back_next_kernel, {1, 1, 32, 0}, 0);
    check(cudaEventRecord(slots.at(index).released, main));
  }

 private:
  struct Slot {
    cudaEvent_t started, filled, released;
    size_t bytes = 0;

    Slot() {
      for (cudaEvent_t * event : {&started, &filled, &released}) check(cudaEventCreate(event));
    }
    Slot(const Slot &) = delete;
    ~Slot() {
      for (const cudaEvent_t event : {started, filled, released}) cudaEventDestroy(event);
    }
  };

  // The slot's last fetch counts only if it has ended by now, since the host must not wait for it.
  void measure(const Slot & slot) {
    float milliseconds;
    if (slot.bytes == 0 || !succeeded(cudaEventElapsedTime(&milliseconds, slot.started, slot.filled)) || milliseconds <= 0) return;
    bytes_per_second += (bytes_per_second ? newest_weight : 1) * (1e3 * slot.bytes / milliseconds - bytes_per_second);
  }

  Gpu & gpu;
  const cudaStream_t main;
  cudaStream_t own;
  std::map<int, Slot> slots;
};

}  // namespace

// Huge pages are much quicker to lock than the driver's own small ones, and the CPU reads weights faster from them.
std::shared_ptr<void> lock_new_memory(size_t bytes) {
  void * memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, bytes, MADV_HUGEPAGE);
  madvise(memory, bytes, MADV_DONTFORK);
  touch_pages(static_cast<char *>(memory), bytes);
  if (succeeded(cudaHostRegister(memory, bytes, cudaHostRegisterMapped | cudaHostRegisterPortable))) {
    const std::shared_ptr<void> locked(memory, [bytes](void * own) { succeeded(cudaHostUnregister(own)), munmap(own, bytes); });
    void * on_device;
    if (succeeded(cudaHostGetDevicePointer(&on_device, memory, 0)) && on_device == memory) return locked;
  } else munmap(memory, bytes);
  // Some drivers register no memory, or map it at another address. What they allocate has one address on both sides.
  if (!succeeded(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped | cudaHostAllocPortable))) return nullptr;
  return {memory, cudaFreeHost};
}

std::unique_ptr<Prefetcher> prefetcher_beside(Gpu & gpu, cudaStream_t main) { return std::make_unique<StreamPrefetcher>(gpu, main); }

void copy_by_kernel(Gpu & gpu, void * to, const void * from, size_t bytes) {
  const Words op{static_cast<uint32_t *>(to), static_cast<const uint32_t *>(from), bytes / 4};
  gpu.run(copy_words, {int((op.count + copy_threads - 1) / copy_threads), 1, copy_threads, 0}, op);
}

}  // namespace luce::gpu
