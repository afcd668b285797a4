// The host's memory as the GPU reaches it.
#pragma once

#include "gpu/runtime/check.h"

namespace luce::gpu {

// As `Kernels::allocate_locked`.
std::shared_ptr<void> lock_new_memory(size_t bytes);
// `main` is the stream of the kernels that read what is fetched.
std::unique_ptr<Prefetcher> prefetcher_beside(Gpu & gpu, cudaStream_t main);
// As `Kernels::copy_words`.
void copy_by_kernel(Gpu & gpu, void * to, const void * from, size_t bytes);

}  // namespace luce::gpu
