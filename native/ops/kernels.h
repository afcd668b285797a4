// What the addon needs of a library of GPU kernels. Failures are thrown as std::runtime_error.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ggml-backend.h"

namespace luce {

struct Capture {
  virtual ~Capture() = default;
  virtual void replay() = 0;
};

struct Transfer {
  void * to;
  const void * from;
  size_t bytes;
};

// Copies from page-locked memory into numbered slots on the device, on a stream of its own beside the kernels'.
struct Prefetcher {
  double bytes_per_second = 0;  // of recent fetches; zero until one has been timed

  virtual ~Prefetcher() = default;
  // The copies start once the work that was queued before the slot's last `release` has ended.
  virtual void fetch(int slot, const std::vector<Transfer> & transfers) = 0;
  // Kernels that are queued from now on wait for the slot's last fetch.
  virtual void await(int slot) = 0;
  virtual void release(int slot) = 0;
};

// All work is queued on the stream of the ggml back end that the library was opened for.
struct Kernels {
  int multiprocessors = 0;
  int capability = 0;  // 90 for compute capability 9.0, and 1151 for gfx1151
  bool generic = false;     // it runs the kernels that any card can, and not those for Ampere and later
  bool warpgroups = false;  // it runs those for Hopper's matrix instructions
  bool exact = false;       // the addon sets this: how a sum is shared out must not depend on the number of rows

  virtual ~Kernels() = default;
  // Fills a matrix in the order that the product kernels read, from a copy on the device that has ggml's order. Its
  // `extra` is an F16 tensor with a value for each row, which is filled too.
  virtual void pack(ggml_tensor * matrix, const void * original) = 0;
  // The same for whole experts in the host's page-locked memory, into `size` bytes of a stack of them.
  virtual void pack_from_host(const void * from, ggml_tensor * stack, size_t offset, size_t size) = 0;
  // A node's first parameter indexes `extents`, the counts of rows and the like that are in use; −1 means all.
  // `next_product` is the next product node of the graph, or null. Its first weights may be fetched ahead.
  virtual void launch(const ggml_tensor * node, const int32_t * extents, const ggml_tensor * next_product) = 0;

  // Page-locked memory that the host and the kernels reach at the same address, or null if the driver refuses.
  virtual std::shared_ptr<void> allocate_locked(size_t bytes) = 0;
  virtual std::unique_ptr<Prefetcher> open_prefetcher() = 0;
  // Copies 32-bit words to or from page-locked memory with a kernel, which does not wait behind a prefetcher's copies.
  virtual void copy_words(void * to, const void * from, size_t bytes) = 0;

  // Gives false if the platform can't capture.
  virtual bool begin_capture() = 0;
  virtual std::unique_ptr<Capture> end_capture() = 0;

  virtual void mark_time() = 0;
  // Waits for the marks, forgets them, and gives the milliseconds between each and the next.
  virtual std::vector<float> take_times() = 0;

  // Named ranges for a profiler. Any thread may call these.
  virtual uint64_t begin_range(const char * name) = 0;
  virtual void end_range(uint64_t range) = 0;
};

}  // namespace luce

// Gives null if the library has no code for the device.
extern "C" luce::Kernels * luce_open_kernels(ggml_backend_t backend);
// Whether ggml's back end, which is built for the same architectures, has code for its device with this index.
extern "C" bool luce_has_code(int device);
