// Which of ggml's products need the BLAS library. Like `runtime/stock.cu`, this reads the inside of ggml's back end.
#include "addon/stock-products.h"

#include "gpu/runtime/check.h"

#include "ggml-backend-impl.h"
#include "ggml-cuda/mmf.cuh"
#include "ggml-cuda/mmq.cuh"
#include "ggml-cuda/mmvf.cuh"
#include "ggml-cuda/mmvq.cuh"

namespace {

// The back end tries its own kernels first, and these are its tests for them.
bool calls_blas(ggml_backend_t backend, const ggml_tensor * node) {
  if (node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID) return false;
  const ggml_tensor *matrix = node->src[0], *input = node->src[1];
  if (input->type != GGML_TYPE_F32) return true;
  const auto & card = ggml_cuda_info().devices[static_cast<ggml_backend_cuda_context *>(backend->context)->device];
  const bool of_experts = node->op == GGML_OP_MUL_MAT_ID;
  const int64_t rows = input->ne[of_experts ? 2 : 1];
  if (ggml_is_quantized(matrix->type))
    return !(!of_experts && ggml_cuda_should_use_mmvq(matrix->type, card.cc, rows)) &&
           !ggml_cuda_should_use_mmq(matrix->type, card.cc, rows, of_experts ? matrix->ne[2] : 0);
  const bool by_vectors = of_experts ? rows <= MMVF_MAX_BATCH_SIZE
                                     : ggml_cuda_should_use_mmvf(matrix->type, card.cc, card.warp_size, matrix->ne, matrix->nb, rows);
  return !by_vectors && !ggml_cuda_should_use_mmf(matrix->type, card.cc, card.warp_size, matrix->ne, matrix->nb, rows, of_experts);
}

}  // namespace

bool luce_stock_needs_missing_blas(const luce::Kernels * kernels, ggml_backend_t backend, const ggml_tensor * node) {
  return !static_cast<const luce::gpu::Gpu *>(kernels)->has_blas && calls_blas(backend, node);
}
