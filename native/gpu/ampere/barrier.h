// Barriers in shared memory, through which some warps of a block feed others. Each use of PTX has a fallback in C++.
#pragma once

#include "gpu/warp.h"

// On sm_120 and sm_121 a bulk copy to `shared::cluster` becomes a system call, for which the driver reserves gigabytes.
// Toolkits before 12.8 have no other form, and no code for those cards either.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define LUCE_BULK_DESTINATION "shared::cta"
#else
#define LUCE_BULK_DESTINATION "shared::cluster"
#endif

namespace luce::gpu {

// A multiple of 16 bytes on their way from global to shared memory.
struct Run {
  char * to;
  const char * from;
  int bytes;
};

// A round ends when `count` threads have arrived, and the next one begins.
struct alignas(8) Barrier {
  unsigned arrivals, count;  // for the fallback; with PTX the 8 bytes are opaque

#ifdef LUCE_PTX
  LUCE_DEVICE void init(int threads) { asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(threads) : "memory"); }
  LUCE_DEVICE void arrive() { asm volatile("{.reg .b64 s; mbarrier.arrive.shared.b64 s, [%0];}" ::"r"(shared_address(this)) : "memory"); }
  // Arrives once this thread's `copy_async` calls are done, without waiting for them.
  LUCE_DEVICE void arrive_after_copies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(this)) : "memory");
  }
  LUCE_DEVICE bool ended(int parity) {
    int done;
#if __CUDA_ARCH__ >= 900
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p;}"
#else
    asm volatile("{.reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p;}"
#endif
                 : "=r"(done) : "r"(shared_address(this)), "r"(parity) : "memory");
    return done;
  }
#else
  LUCE_DEVICE void init(int threads) { arrivals = 0, count = threads; }
  LUCE_DEVICE void arrive() { __threadfence(), atomicAdd(&arrivals, 1); }
  LUCE_DEVICE void arrive_after_copies() { arrive(); }
  LUCE_DEVICE bool ended(int parity) {
    const bool done = int(as<volatile unsigned>(&arrivals) / count % 2) != parity;
#ifdef LUCE_EMULATOR
    if (!done) let_other_warps_run();
#endif
    return __threadfence(), done;
  }
#endif

  // Waits for the end of the latest round of this parity. At the start, an odd round counts as ended.
  LUCE_DEVICE void await(int parity) {
    while (!ended(parity)) {}
  }
  // For a warp with time to spare. Before Hopper, waiting is a busy loop that takes issue slots from other warps.
  LUCE_DEVICE void await_patiently(int parity) {
    while (!ended(parity)) {
#if defined(LUCE_PTX) && __CUDA_ARCH__ < 900
      __nanosleep(40);
#endif
    }
  }
  LUCE_DEVICE void arrive_as_warp() {
    __syncwarp();
    if (lane_id() == 0) arrive();
  }

  // A warp copies up to four runs to shared memory, which counts as 32 arrivals. The cache is the first to forget
  // those that are `read_once`.
  template <bool read_once>
  LUCE_DEVICE void stream_in(Run first, Run second = {}, Run third = {}, Run fourth = {}) {
#if defined(LUCE_PTX) && __CUDA_ARCH__ >= 900
    if (lane_id() > 0) return arrive();
    const int bytes = first.bytes + second.bytes + third.bytes + fourth.bytes;
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes) : "memory");
    const auto copy = [&](Run run) {
      if constexpr (read_once)
        asm volatile(
            "{.reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
            " cp.async.bulk." LUCE_BULK_DESTINATION ".global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], [%1], %2, [%3], policy;}"
            ::"r"(shared_address(run.to)), "l"(run.from), "r"(run.bytes), "r"(shared_address(this)) : "memory");
      else
        asm volatile("cp.async.bulk." LUCE_BULK_DESTINATION ".global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                     ::"r"(shared_address(run.to)), "l"(run.from), "r"(run.bytes), "r"(shared_address(this)) : "memory");
    };
    if (first.bytes > 0) copy(first);
    if (second.bytes > 0) copy(second);
    if (third.bytes > 0) copy(third);
    if (fourth.bytes > 0) copy(fourth);
#else
    const auto copy = [](Run run) {
#pragma unroll 4
      for (int at = 16 * lane_id(); at < run.bytes; at += 16 * 32) copy_async(run.to + at, run.from + at);
    };
    copy(first), copy(second), copy(third), copy(fourth);
    arrive_after_copies();
#endif
  }
};

// Orders ordinary reads and writes of shared memory before the bulk copies and warpgroup products that follow them.
LUCE_DEVICE void fence_shared_memory() {
#if defined(LUCE_PTX) && __CUDA_ARCH__ >= 900
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

// Follows `init`, before any thread uses the barriers.
LUCE_DEVICE void publish_barriers() { fence_shared_memory(), __syncthreads(); }

// An index into a ring of pipeline stages, with a parity that flips each time that it wraps.
struct Cursor {
  int stage = 0, parity = 0;

  LUCE_DEVICE void advance(int stages) {
    if (++stage == stages) stage = 0, parity ^= 1;
  }
};

}  // namespace luce::gpu
