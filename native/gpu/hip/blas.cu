#include "gpu/hip/blas.h"

#include <dlfcn.h>

#include "gpu/hip/installation.h"

namespace luce::gpu {
namespace {

void check(hipblasStatus_t status) {
  if (status != HIPBLAS_STATUS_SUCCESS) throw std::runtime_error(std::string("hipBLAS: ") + hipblasStatusToString(status));
}

// hipBLAS passes its products on to rocBLAS, which is therefore loaded.
std::filesystem::path rocblas_folder() {
  Dl_info library;
  const void * function = dlsym(RTLD_DEFAULT, "rocblas_create_handle");
  return function && dladdr(function, &library) ? std::filesystem::path(library.dli_fname).parent_path() : "";
}

}  // namespace

Blas::Blas() {
  int device;
  gpu::check(hipGetDevice(&device));
  if (!rocm::rocblas_has_kernels(rocblas_folder(), std::getenv("ROCBLAS_TENSILE_LIBPATH"), vendor::architecture(device))) return;
  // Others have measured rocBLAS's own kernels as much the slower on Strix Halo. A user's setting stands.
  if (vendor::capability(device) == 1151) setenv("ROCBLAS_USE_HIPBLASLT", "1", false);
  check(hipblasCreate(&handle));
}

Blas::~Blas() {
  if (handle) hipblasDestroy(handle);
}

// hipBLAS adds to its result in place, so the residual is copied there first.
bool Blas::multiply(const Gemm & gemm, hipStream_t stream) {
  const float residual_factor = gemm.residual ? 1 : 0;
  if (gemm.residual)
    gpu::check(hipMemcpyAsync(gemm.out, gemm.residual, sizeof(float) * gemm.height * gemm.rows, hipMemcpyDeviceToDevice, stream));
  check(hipblasSetStream(handle, stream));
  const hipblasStatus_t status =
      hipblasGemmEx(handle, HIPBLAS_OP_T, HIPBLAS_OP_N, gemm.height, gemm.rows, gemm.width, &gemm.factor, gemm.weights, HIP_R_16F,
                    gemm.width, gemm.input, HIP_R_16F, gemm.input_stride, &residual_factor, gemm.out,
                    gemm.half_out ? HIP_R_16F : HIP_R_32F, gemm.out_stride, HIPBLAS_COMPUTE_32F, HIPBLAS_GEMM_DEFAULT);
  if (status == HIPBLAS_STATUS_NOT_SUPPORTED || status == HIPBLAS_STATUS_ARCH_MISMATCH) return false;
  return check(status), true;
}

}  // namespace luce::gpu
