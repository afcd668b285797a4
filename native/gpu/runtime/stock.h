// All that Luce takes from the inside of ggml's CUDA and HIP back ends.
#pragma once

#include "ggml-backend.h"
#include "gpu/runtime/check.h"

namespace luce::gpu {

// Also makes the back end's device the calling thread's.
cudaStream_t stock_stream(ggml_backend_t backend);
void stock_widen(const ggml_tensor * matrix, void * out, cudaStream_t stream);

}  // namespace luce::gpu
