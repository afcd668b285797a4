// This file needs the same compile definitions as ggml's back end, whose structures it reads.
#include "gpu/runtime/stock.h"

#include "ggml-backend-impl.h"
#include "ggml-cuda/convert.cuh"
#include "ops/kernels.h"

#ifdef __HIPCC__
#include "gpu/hip/installation.h"
#endif

namespace luce::gpu {

cudaStream_t stock_stream(ggml_backend_t backend) {
  auto * context = static_cast<ggml_backend_cuda_context *>(backend->context);
  ggml_cuda_set_device(context->device);
  return context->stream();
}

void stock_widen(const ggml_tensor * matrix, void * out, cudaStream_t stream) {
  if (matrix->type == GGML_TYPE_F16)
    return check(cudaMemcpyAsync(out, matrix->data, ggml_nbytes(matrix), cudaMemcpyDeviceToDevice, stream));
  const to_fp16_cuda_t widen = ggml_get_to_fp16_cuda(matrix->type);
  if (!widen) throw std::runtime_error(std::string("ggml can't widen ") + ggml_type_name(matrix->type));
  widen(matrix->data, static_cast<half *>(out), ggml_nelements(matrix), stream);
}

}  // namespace luce::gpu

// This makes no context on the device. Under HIP, ggml doesn't know its architectures, so the build passes them in.
bool luce_has_code(int device) {
#ifdef __HIPCC__
  return luce::gpu::rocm::targets_cover(LUCE_HIP_TARGETS, luce::gpu::vendor::architecture(device));
#else
  return ggml_cuda_highest_compiled_arch(ggml_cuda_info().devices[device].cc) > 0;
#endif
}
