// Copies of a run's inputs, which JavaScript's thread makes and the device's thread gives back.
#pragma once

#include <mutex>
#include <utility>

#include "addon/device.h"

namespace luce {

// The allocator maps a large copy anew each time, and its page faults cost several times the copying. So the largest
// buffer is kept for the next large input, such as an image's rows.
class InputCopies {
 public:
  Bytes make(const uint8_t * from, size_t size) {
    Bytes copy;
    if (size >= large_bytes) {
      const std::lock_guard held(lock);
      copy.swap(kept);
    }
    copy.assign(from, from + size);
    return copy;
  }

  void give_back(Bytes copy) {
    if (copy.capacity() < large_bytes) return;
    const std::lock_guard held(lock);
    if (copy.capacity() > kept.capacity()) kept.swap(copy);
  }

 private:
  static constexpr size_t large_bytes = 1 << 20;
  std::mutex lock;
  Bytes kept;
};

}  // namespace luce
