// How a block of a narrow product gets its weights: a span of one matrix's steps, which is contiguous in memory, passes
// through a ring in shared memory. One warp feeds it, also while earlier kernels still run. Unquantised weights would not
// fit the ring, so that warp only brings them into the cache.
#pragma once

#include "gpu/ampere/ring.h"
#include "gpu/ampere/shares.h"

namespace luce::gpu {

struct WeightStream {
  Shares shares, next;
  int ahead_bytes;  // how much of its span of the next product a block brings into the cache: under half of it, in all

  WeightStream() = default;
  WeightStream(const Gpu & gpu, const std::vector<PackedMatrix> & matrices, const std::vector<PackedMatrix> & following, int input_bytes)
      : shares(share_blocks(matrices, gpu.multiprocessors, input_bytes)), ahead_bytes(gpu.cache_bytes / 9 * 4 / gpu.multiprocessors / 1024 * 1024) {
    if (!following.empty()) next = share_blocks(following, gpu.multiprocessors, input_bytes);
  }
};

// This block's steps.
struct Span {
  Share share;
  int block, begin, end;

  LUCE_DEVICE explicit Span(const Shares & shares)
      : share(shares.of_this_block()), block(blockIdx.x - share.first_block), begin(share.first_step_of(block)), end(share.first_step_of(block + 1)) {}

  // Prefetching further than two steps of a large unquantised matrix would overflow the cache.
  LUCE_DEVICE int stages_in(int bytes, int stage_bytes, int most) const {
    return min(bytes / max(stage_bytes, 1), share.quantised || share.matrix.tiles() == 1 ? most : 2);
  }
};

// The weights go `offset` bytes into each stage.
LUCE_DEVICE void stream_weights(const WeightStream & stream, const Span & span, Ring ring, int offset) {
  const PackedMatrix & matrix = span.share.matrix;
  const int full_steps = matrix.units / tile_units * matrix.steps, row_bytes = matrix.unit_bytes / unit_rows;
  const char * from = matrix.data + span.share.offset_of(span.begin);
  for (int step = span.begin; step < span.end; step++, ring.advance()) {
    const int units = step < full_steps ? tile_units : matrix.units % tile_units;
    char * to = ring.await_empty() + offset;
    if (span.share.quantised) {
      ring.filled().stream_in<true>({to, from, units * matrix.unit_bytes});
      from += units * matrix.unit_bytes;
      continue;
    }
    for (int row = lane_id(); row < unit_rows * units; row += 32)
      prefetch_bulk(matrix.data + (int64_t(step / matrix.steps * tile_rows + row) * matrix.steps + step % matrix.steps) * row_bytes, row_bytes);
    ring.filled().arrive();
  }

  // The memory would otherwise be idle from here until the next product's blocks have started.
  if (int(blockIdx.x) >= stream.next.blocks) return;
  const Span next(stream.next);
  const PackedMatrix & later = next.share.matrix;
  const int64_t begin = next.share.offset_of(next.begin), size = int64_t(later.units) * later.steps * later.unit_bytes;
  prefetch_run(later.data + begin, min(int64_t(min(stream.ahead_bytes, (next.end - next.begin) * next.share.bytes_in_ring())), size - begin));
}

}  // namespace luce::gpu
