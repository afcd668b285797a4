#include "gpu/cuda/blas.h"

namespace luce::gpu {
namespace {

constexpr uint64_t workspace_bytes = 32 << 20;  // what NVIDIA advises for Hopper

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(std::string("cuBLASLt: ") + cublasLtGetStatusString(status));
}

void scale_rows([[maybe_unused]] cublasLtMatmulDesc_t operation, [[maybe_unused]] const Gemm & gemm) {
#if CUBLAS_VERSION >= 120900
  const int32_t by_row = CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
  for (const auto mode : {CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_DESC_B_SCALE_MODE})
    check(cublasLtMatmulDescSetAttribute(operation, mode, &by_row, sizeof by_row));
  check(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, &gemm.weight_scales, sizeof(float *)));
  check(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, &gemm.input_scales, sizeof(float *)));
#else
  throw std::runtime_error("FP8 products need a build with CUDA 12.9 or later");
#endif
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
  const cudaDataType type = gemm.weight_scales ? CUDA_R_8F_E4M3 : CUDA_R_16F, out_type = gemm.half_out ? CUDA_R_16F : CUDA_R_32F;
  if (gemm.weight_scales) scale_rows(&operation, gemm);
  check(cublasLtMatrixLayoutInit(&weights, type, gemm.width, gemm.height, gemm.width));
  check(cublasLtMatrixLayoutInit(&input, type, gemm.width, gemm.rows, gemm.input_stride));
  check(cublasLtMatrixLayoutInit(&out, out_type, gemm.height, gemm.rows, gemm.out_stride));

  const std::array<int, 7> shape{gemm.height, gemm.width, gemm.rows, gemm.input_stride, gemm.out_stride, type, out_type};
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
  const float residual_factor = gemm.residual ? 1 : 0;
  check(cublasLtMatmul(handle, &operation, &gemm.factor, gemm.weights, &weights, gemm.input, &input, &residual_factor,
                       gemm.residual ? gemm.residual : gemm.out, &out, gemm.out, &out, &choices[shape], workspace.get(),
                       workspace_bytes, stream));
}

}  // namespace luce::gpu
