#pragma once

#include "addon/backend.h"

namespace luce {

// Computes a node that its back end declines on the CPU, through copies of its sources and of its result. So stored
// tensors stay where they are, and only the device ever holds their current values.
void compute_on_cpu(ggml_backend_t device, const Backend & cpu, ggml_tensor * node);

}  // namespace luce
