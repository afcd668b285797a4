#include "gpu/hip/blas.h"

namespace luce::gpu {
namespace {

void check(hipblasStatus_t status) {
  if (status != HIPBLAS_STATUS_SUCCESS) throw std::runtime_error(std::string("hipBLAS: ") + hipblasStatusToString(status));
}

}  // namespace

Blas::Blas() {
  int device;
  gpu::check(hipGetDevice(&device));
  // Others have measured rocBLAS's own kernels as much the slower on Strix Halo. A user's setting stands.
  if (vendor::capability(device) == 1151) setenv("ROCBLAS_USE_HIPBLASLT", "1", false);
  check(hipblasCreate(&handle));
}

Blas::~Blas() { hipblasDestroy(handle); }

// hipBLAS adds to its result in place, so the residual is copied there first.
void Blas::multiply(const Gemm & gemm, hipStream_t stream) {
  const float residual_factor = gemm.residual ? 1 : 0;
  if (gemm.residual)
    gpu::check(hipMemcpyAsync(gemm.out, gemm.residual, sizeof(float) * gemm.height * gemm.rows, hipMemcpyDeviceToDevice, stream));
  check(hipblasSetStream(handle, stream));
  check(hipblasGemmEx(handle, HIPBLAS_OP_T, HIPBLAS_OP_N, gemm.height, gemm.rows, gemm.width, &gemm.factor, gemm.weights, HIP_R_16F,
                      gemm.width, gemm.input, HIP_R_16F, gemm.input_stride, &residual_factor, gemm.out,
                      gemm.half_out ? HIP_R_16F : HIP_R_32F, gemm.out_stride, HIPBLAS_COMPUTE_32F, HIPBLAS_GEMM_DEFAULT));
}

}  // namespace luce::gpu
