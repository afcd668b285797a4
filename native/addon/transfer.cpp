// Copies between stored tensors and the caller's memory that keep their place among the runs, and hold none of them up.
#include <cstring>
#include <stdexcept>

#include "addon/device.h"

namespace luce {
namespace {

uint8_t * base_of(const std::shared_ptr<ggml_backend_buffer> & buffer) {
  return static_cast<uint8_t *>(ggml_backend_buffer_get_base(buffer.get()));
}

}  // namespace

Completion Device::transfer(const std::vector<ByteRange> & ranges, uint8_t * bytes, size_t size, bool to_device) {
  const auto staging = borrow_staging(size);
  uint8_t * cursor = base_of(staging);
  if (to_device) std::memcpy(cursor, bytes, size);
  for (const auto [id, offset, length] : ranges) {
    ggml_tensor * tensor = tensors.at(id);
    if (offset + length > ggml_nbytes(tensor) || cursor + length > base_of(staging) + size)
      throw std::runtime_error("a range reaches outside its tensor or its data");
    if (ggml_backend_buffer_is_host(tensor->buffer)) {
      // No stream orders a copy within the host's memory, so it waits for the queued ones itself.
      ggml_backend_synchronize(backend.get());
      void * stored = static_cast<uint8_t *>(tensor->data) + offset;
      std::memcpy(to_device ? stored : cursor, to_device ? cursor : stored, length);
    } else if (to_device) ggml_backend_tensor_set_async(backend.get(), tensor, cursor, offset, length);
    else ggml_backend_tensor_get_async(backend.get(), tensor, cursor, offset, length);
    cursor += length;
  }
  const std::shared_ptr<ggml_backend_event> done(ggml_backend_event_new(handle), ggml_backend_event_free);
  if (done) ggml_backend_event_record(done.get(), backend.get());
  else ggml_backend_synchronize(backend.get());

  return [staging, done, bytes, size, to_device] {
    if (done) ggml_backend_event_synchronize(done.get());
    if (!to_device) std::memcpy(bytes, base_of(staging), size);
    return Result();
  };
}

}  // namespace luce
