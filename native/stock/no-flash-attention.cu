// Part of ggml's CUDA and HIP back ends, in place of their flash attention. Luce never uses that, and its sources take a
// quarter of their build even when it is turned off.
#include "ggml-cuda/fattn.cuh"

bool ggml_cuda_flash_attn_ext_supported(int, const ggml_tensor *) { return false; }

size_t ggml_cuda_flash_attn_ext_get_alloc_size(int, const ggml_tensor * node) { return ggml_nbytes(node); }

void ggml_cuda_flash_attn_ext(ggml_backend_cuda_context &, ggml_tensor *) {
  GGML_ABORT("this build of ggml has no flash attention");
}
