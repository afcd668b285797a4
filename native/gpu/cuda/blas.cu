#include "gpu/cuda/blas.h"

namespace luce::gpu {
namespace {

constexpr uint64_t workspace_bytes = 32 << 20;  // what NVIDIA advises for Hopper

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(std::string("cuBLASLt: ") + cublasLtGetStatusString(status));
}

}  // namespace

Blas::Blas() : workspace(allocate(workspace_bytes)) { check(cublasLtCreate(&handle)); }

Blas::~Blas() { cublasLtDestroy(handle); }

void Blas::multiply(const Gemm & gemm, cudaStream_t stream) {
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t weights, input, out;
  const cublasOperation_t transposed = CUBLAS_OP_T;
  check(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  check(cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed));
  check(cublasLtMatrixLayoutInit(&weights, CUDA_R_16F, gemm.width, gemm.height, gemm.width));
  check(cublasLtMatrixLayoutInit(&input, CUDA_R_16F, gemm.width, gemm.rows, gemm.input_stride));
  check(cublasLtMatrixLayoutInit(&out, CUDA_R_32F, gemm.height, gemm.rows, gemm.height));

  const std::array<int, 4> shape{gemm.height, gemm.width, gemm.rows, gemm.input_stride};
  if (!choices.count(shape)) {
    cublasLtMatmulPreferenceOpaque_t preference;
    check(cublasLtMatmulPreferenceInit(&preference));
    check(cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                                               sizeof workspace_bytes));
    const uint32_t alignment = 16;
    for (const auto operand : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                               CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      check(cublasLtMatmulPreferenceSetAttribute(&preference, operand, &alignment, sizeof alignment));
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    check(cublasLtMatmulAlgoGetHeuristic(handle, &operation, &weights, &input, &out, &out, &preference, 1, &best, &found));
    if (!found) check(CUBLAS_STATUS_NOT_SUPPORTED);
    choices[shape] = best.algo;
  }
  const float one = 1, residual_factor = gemm.residual ? 1 : 0;
  check(cublasLtMatmul(handle, &operation, &one, gemm.weights, &weights, gemm.input, &input, &residual_factor,
                       gemm.residual ? gemm.residual : gemm.out, &out, gemm.out, &out, &choices[shape], workspace.get(),
                       workspace_bytes, stream));
}

}  // namespace luce::gpu
