// Feed-forward layers whose weights lie in the host's memory. In a step, each is either fetched across the bus, ahead of
// its use and beside the GPU's other work, or computed by the CPU.
#pragma once

#include <array>
#include <functional>

#include "addon/backend.h"
#include "addon/program.h"

namespace luce {

class Streamer {
 public:
  Streamer(Kernels & kernels, ggml_backend_t backend, std::function<const Backend &()> cpu)
      : kernels(kernels), backend(backend), cpu(std::move(cpu)) {}

  // Shares a run's layers out, and starts the first fetches. The layers must outlive the run.
  void start(const std::vector<StreamedLayer> & layers, bool may_use_cpu);
  // Turns to the run's next layer. True: its weights will be in place for the nodes that are queued next.
  // False: the CPU has computed its result, and its nodes must be skipped.
  bool bring_next();

 private:
  int count_for_cpu(int rows);
  void fetch_ahead();
  char * slot_data(int slot) const;
  void compute_on_host(const StreamedLayer & layer);

  Kernels & kernels;
  const ggml_backend_t backend;
  const std::function<const Backend &()> cpu;
  std::unique_ptr<Prefetcher> prefetcher;
  std::vector<char> cpu_memory;

  struct CpuSpeed {
    double bytes_per_second = 0;  // zero until it is measured
    int idle_steps = 0;
  };
  std::array<CpuSpeed, StreamedLayer::most_cpu_rows + 1> cpu_speeds;  // by rows

  // The run in progress. Its fetches take the ring's slots in turn.
  const std::vector<StreamedLayer> * layers = nullptr;
  std::vector<bool> on_cpu;
  size_t next_layer = 0, next_to_fetch = 0;
  int slots = 0, fetches_started = 0, fetches_used = 0;
};

}  // namespace luce
