#pragma once

#include <functional>
#include <vector>

#include "addon/backend.h"
#include "ops/experts.h"

namespace luce {

// Computes, on the CPU, the experts that a GPU asks for through a mailbox.
class HostExperts {
 public:
  explicit HostExperts(const Backend & cpu) : cpu(cpu) {}

  // Computes the first `rows` rows' missing experts for a combine node. `drain` waits for the GPU, and throws if it is lost.
  void answer(const ggml_tensor * node, int rows, const std::function<void()> & drain);

 private:
  const Backend & cpu;
  std::vector<char> memory;
};

}  // namespace luce
