// A ring of stages in shared memory, which some warps fill and others read. Each thread has its own place in it.
#pragma once

#include "gpu/ampere/barrier.h"

namespace luce::gpu {

struct StageBarriers {
  Barrier filled, emptied;
};

struct Ring {
  StageBarriers * barriers;
  char * bytes;
  int stages, stage_bytes;
  Cursor at{};

  // The whole block calls this. Each filling thread arrives once, and so does each reading warp.
  LUCE_DEVICE void init(int filling_threads, int reading_warps) const {
    if (int(threadIdx.x) < stages) barriers[threadIdx.x].filled.init(filling_threads), barriers[threadIdx.x].emptied.init(reading_warps);
  }
  LUCE_DEVICE void advance() { at.advance(stages); }
  LUCE_DEVICE Barrier & filled() const { return barriers[at.stage].filled; }
  LUCE_DEVICE Barrier & emptied() const { return barriers[at.stage].emptied; }
  LUCE_DEVICE char * stage() const { return bytes + at.stage * stage_bytes; }

  LUCE_DEVICE char * await_empty() const { return emptied().await_patiently(at.parity ^ 1), stage(); }
  LUCE_DEVICE char * await_filled() const { return filled().await(at.parity), stage(); }
  LUCE_DEVICE bool is_filled() const { return filled().ended(at.parity); }
  // The warp has read the stage, and moves to the next.
  LUCE_DEVICE void release() { emptied().arrive_as_warp(), advance(); }
};

}  // namespace luce::gpu
