// Filling stored tensors straight from a file.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <stdexcept>

#include "addon/device.h"

namespace luce {
namespace {

// One thread copies from the page cache at a fraction of the bus's speed.
constexpr size_t most_readers = 8, least_share = 2 << 20;
constexpr size_t chunk_bytes = 32 << 20;

class File {
 public:
  explicit File(const std::string & path) : path(path), descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor < 0) fail(std::strerror(errno));
  }
  File(const File &) = delete;
  ~File() { close(descriptor); }

  void read(void * to, size_t offset, size_t size) const {
    const size_t share = std::max(least_share, size / most_readers + 1);
    std::vector<std::future<void>> others;
    for (size_t at = share; at < size; at += share)
      others.push_back(std::async(std::launch::async, [=] { fill(static_cast<char *>(to) + at, offset + at, std::min(share, size - at)); }));
    fill(static_cast<char *>(to), offset, std::min(share, size));
    for (auto & other : others) other.get();
  }

 private:
  void fill(char * to, size_t offset, size_t size) const {
    for (size_t at = 0; at < size;) {
      const ssize_t count = pread(descriptor, to + at, size - at, offset + at);
      if (count == 0) fail("it is cut off");
      if (count < 0 && errno != EINTR) fail(std::strerror(errno));
      if (count > 0) at += count;
    }
  }
  [[noreturn]] void fail(const char * reason) const { throw std::runtime_error("can't read " + path + ": " + reason); }

  const std::string path;
  const int descriptor;
};

// Two page-locked buffers in turn: the file fills one while the bus empties the other.
class Uploader {
 public:
  Uploader(ggml_backend_t backend, std::shared_ptr<ggml_backend_buffer> staging) : backend(backend), staging(std::move(staging)) {}
  ~Uploader() { ggml_backend_synchronize(backend); }

  void upload(const File & file, size_t offset, ggml_tensor * to) {
    for (size_t at = 0; at < ggml_nbytes(to); at += chunk_bytes, turn ^= 1) {
      const size_t size = std::min(chunk_bytes, ggml_nbytes(to) - at);
      char * chunk = static_cast<char *>(ggml_backend_buffer_get_base(staging.get())) + turn * chunk_bytes;
      file.read(chunk, offset + at, size);
      ggml_backend_synchronize(backend);
      ggml_backend_tensor_set_async(backend, to, chunk, at, size);
    }
  }

 private:
  const ggml_backend_t backend;
  const std::shared_ptr<ggml_backend_buffer> staging;
  int turn = 0;
};

}  // namespace

void Device::load(const std::string & path, const std::vector<FileRange> & ranges) {
  const File file(path);
  ggml_backend_synchronize(backend.get());
  size_t largest_packed = 0;
  for (const FileRange & range : ranges)
    if (packed.count(range.tensor)) largest_packed = std::max(largest_packed, ggml_nbytes(tensors.at(range.tensor)));
  const ggml_backend_buffer_ptr unpacked = largest_packed ? allocate_scratch(largest_packed) : nullptr;
  Uploader uploader(backend.get(), kernels ? borrow_staging(2 * chunk_bytes) : nullptr);

  for (const auto [id, offset] : ranges) {
    ggml_tensor * tensor = tensors.at(id);
    if (packed.count(id)) {
      ggml_tensor original = moved_to(tensor, unpacked.get());
      uploader.upload(file, offset, &original);
      kernels->pack(tensor, original.data);
    } else if (kernels && ggml_backend_buffer_get_type(tensor->buffer) == ggml_backend_dev_buffer_type(handle)) {
      uploader.upload(file, offset, tensor);
    } else if (ggml_backend_buffer_is_host(tensor->buffer)) {
      file.read(tensor->data, offset, ggml_nbytes(tensor));
    } else {
      // A back end that reorders a matrix wants it whole.
      const std::unique_ptr<char[]> whole(new char[ggml_nbytes(tensor)]);
      file.read(whole.get(), offset, ggml_nbytes(tensor));
      ggml_backend_tensor_set(tensor, whole.get(), 0, ggml_nbytes(tensor));
    }
  }
}

}  // namespace luce
