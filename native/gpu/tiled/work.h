// What a tiled product has to do, as a list of items that its blocks take in turn. An item is a tile of weight rows
// by a tile of input rows, over all steps or a part of them.
#pragma once

#include "gpu/tiled/input.h"
#include "gpu/tiled/rotation.h"
#include "ops/experts.h"

namespace luce::gpu::tiled {

// Two groups of four warps multiply. A warp has an upper and a lower unit, so a group has two runs of four units. In a
// gated product the upper run is of the gate, and the lower one has the same rows of the other matrix, of the same type.
constexpr int groups = 2, run_units = 4, consumers = groups * run_units;

// Matrix i + `to_gated` is gated by matrix i. For experts, i is the job's store.
constexpr int most_sources = 6, to_gated = 3;

struct Source {
  PackedMatrix matrix;
  const uint16_t * factors = nullptr;
  int first_tile = 0, first_column = 0;  // among the matrices of a dense product
  int codebook_at = 0;                   // in shared memory
};

struct Item {
  int source, unit, units;  // a matrix's last tile can have fewer units than the others
  int column, first_row, rows;
  int first_step, end_step;
  int split = -1, part = 0;  // its number among the tiles that are split, and its part of that one
};

struct Work {
  TiledInput input;
  Source sources[most_sources];
  bool gated = false;
  bool short_tiles = false;  // only the first group has units, so that a short matrix reaches twice the multiprocessors
  int weight_tiles = 0, tile_rows = 0;
  char * out = nullptr;
  bool bfloat_out = false;
  int out_stride = 0;                // in values
  const float * residual = nullptr;  // laid out as `out`

  // A dense product. The tiles past `whole_tiles` would leave multiprocessors idle, so each is split along the input.
  int rows = 0, row_tiles = 0, whole_tiles = 0, parts = 1;
  uint4 * partial_sums = nullptr;
  unsigned * arrivals = nullptr;

  // Experts. The shared expert's jobs come last, and have a launch of their own if they take another form.
  const ExpertJob * jobs = nullptr;
  const int32_t * totals = nullptr;
  int job_rows = 0, expert_units = 0;
  bool routed_jobs = false, shared_jobs = false;

  LUCE_SHARED int steps() const { return sources[0].matrix.steps; }
  LUCE_SHARED int tile_units() const { return gated || short_tiles ? consumers : 2 * consumers; }
  // Where a group's run starts in its item.
  LUCE_DEVICE int run_start(int group, int lower) const { return run_units * (gated ? group : 2 * group + lower); }
  LUCE_DEVICE const Source & source_of(const Item & item, int lower) const { return sources[item.source + (gated && lower ? to_gated : 0)]; }

  LUCE_SHARED int dense_items() const { return whole_tiles + (weight_tiles * row_tiles - whole_tiles) * parts; }

  // Gives the block's first item and the end of all. For experts, it must follow `await_inputs`.
  LUCE_DEVICE void range(int & first, int & end) const {
    first = blockIdx.x, end = dense_items();
    if (!jobs) return;
    const int first_shared = totals[1] - (sources[ExpertJob::shared].matrix.data ? ceil_div(totals[0], job_rows) : 0);
    first += (routed_jobs ? 0 : first_shared) * weight_tiles;
    end = (shared_jobs ? totals[1] : first_shared) * weight_tiles;
  }

  LUCE_DEVICE Item item(int index) const { return jobs ? expert_item(index) : dense_item(index); }

 private:
  LUCE_DEVICE Item expert_item(int index) const {
    const ExpertJob job = jobs[index / weight_tiles];
    const int unit = index % weight_tiles * tile_units();
    return {job.store, job.index * expert_units + unit, tile_units(), unit * unit_rows, job.first, job.count, 0, steps()};
  }

  // Tiles that run at the same time share a band of input rows and a few weight rows, so that most reads hit the cache.
  LUCE_DEVICE Item dense_item(int index) const {
    constexpr int band_tiles = 8;
    const int split = index < whole_tiles ? -1 : (index - whole_tiles) / parts, pieces = split < 0 ? 1 : parts;
    const int tile = split < 0 ? index : whole_tiles + split, part = split < 0 ? 0 : (index - whole_tiles) % parts;
    const int band = tile / (band_tiles * weight_tiles), within = tile % (band_tiles * weight_tiles);
    const int across = min(band_tiles, row_tiles - band * band_tiles), first_row = (band * band_tiles + within % across) * tile_rows;
    int source = 0;
    while (!gated && sources[source + 1].matrix.data && within / across >= sources[source + 1].first_tile) source++;
    const int unit = (within / across - sources[source].first_tile) * tile_units();
    return {source, unit, min(sources[source].matrix.units - unit, tile_units()), sources[source].first_column + unit * unit_rows, first_row,
            min(rows - first_row, tile_rows), steps() * part / pieces, steps() * (part + 1) / pieces, split, part};
  }
};

// Calls use(item, its index) for each of this block's items.
template <class Use>
LUCE_DEVICE void each_item(const Work & work, Use use) {
  int index, end;
  work.range(index, end);
#pragma unroll 1
  for (; index < end; index += gridDim.x) use(work.item(index), index);
}

// A kernel computes a tile's input rows in quarters of the most that it takes.
constexpr int row_quarters = 4;
// Only an exact device has tiles in F16 of so few rows, which take a kernel of their own.
constexpr int few_tile_rows = 32, least_tile_rows = 8;

void multiply(Gpu & gpu, const Work & work, InputForm form);
// By rounded weights, on a card without warpgroups.
void multiply_rounded(Gpu & gpu, const Work & work);
// Adds the product of the steps that the input's rounding has set apart. `matrix` has the weights as they were packed.
void add_outliers(Gpu & gpu, const Work & work, const PackedMatrix & matrix);

}  // namespace luce::gpu::tiled
