// All that Luce takes from the inside of ggml's CUDA back end.
#pragma once

#include <cuda_runtime.h>

#include "ggml-backend.h"

namespace luce::gpu {

// Also makes the back end's device the calling thread's.
cudaStream_t stock_stream(ggml_backend_t backend);
void stock_widen(const ggml_tensor * matrix, void * out, cudaStream_t stream);

}  // namespace luce::gpu
