// A warp's sums in a tiled product: its two units of weight rows by a tile's input rows. Each kind has
//   with_weights(type, use)     calls `use` with a tag for that type of weights
//   open(lower, source, row)    before an item, with the lane's weight row
//   add_step(tag, feed, rows)   takes the next step from both rings
//   of_rows(block)              the lane's four sums for that block of eight input rows
//   weight_scale(lower)         what the sums of that row still lack
#pragma once

#include "gpu/ampere/ring.h"
#include "gpu/hopper/warpgroup.h"
#include "gpu/tiled/result.h"

namespace luce::gpu::tiled {

// Where a warp's operands come from. The second group starts when the first has converted a step's weights.
struct Feed {
  Ring weights, inputs;
  Barrier * head_start;
  bool owes_head_start = false;
  int own_unit = 0;  // its place in a run
  const char * codebook = nullptr;

  LUCE_DEVICE const char * await_upper_unit() const { return weights.await_filled() + own_unit; }
  LUCE_DEVICE int to_lower_unit() const { return weights.stage_bytes / 2; }
  LUCE_DEVICE void give_head_start() {
    if (owes_head_start) head_start->arrive_as_warp();
    owes_head_start = false;
  }
  // For weights that have gone into a product. The next stage is the other group's.
  LUCE_DEVICE void release_used_weights() { weights.release(), weights.advance(), give_head_start(); }
  // A read whose result nothing has used may still be under way, and a bulk copy could overtake it.
  LUCE_DEVICE void release_weights() { fence_shared_memory(), release_used_weights(); }
};

// Weights for two panels of inputs, as eight left operands.
struct Fragments {
  Fragment at[8];

  LUCE_DEVICE uint32_t & word(int lower, int index) { return at[index / 2].at[2 * (index % 2) + lower]; }
};

// Ampere, Ada and Blackwell.
LUCE_DEVICE void multiply_by_warp(int (&sums)[16][4], const Fragments & left, Ring & inputs, int rows) {
#pragma unroll
  for (int half = 0; half < 2; half++, inputs.release()) {
    char * stage = inputs.await_filled();
#pragma unroll
    for (int first = 0; first < 128; first += 32) {
      if (first >= rows) break;
#pragma unroll
      for (int part = 0; part < 4; part++) add_by_transposed<32>(sums + first / 8, left.at[4 * half + part], {stage + first * panel_bytes}, part);
    }
  }
}

// Hopper. Starts the product of four left operands with one panel.
template <class Sum>
LUCE_DEVICE void start_panel(Sum (&sums)[32][4], const Fragment * left, Panel panel, int rows) {
  const auto start = [&](auto count) LUCE_INLINED {
    begin_products();
#pragma unroll
    for (int part = 0; part < 4; part++) add_by_transposed<decltype(count)::value>(sums, left[part], panel, part);
    end_product_group();
  };
  if (rows <= 64) start(std::integral_constant<int, 64>());
  else if (rows > 192) start(std::integral_constant<int, 256>());
  else if (rows <= 128) start(std::integral_constant<int, 128>());
  else start(std::integral_constant<int, 192>());
}

LUCE_DEVICE void multiply_by_warpgroup(int (&sums)[32][4], Fragments & left, Ring & inputs, int rows) {
  Ring ahead = inputs;
  pin(left.at);
#pragma unroll
  for (int half = 0; half < 2; half++, ahead.advance()) start_panel(sums, left.at + 4 * half, {ahead.await_filled()}, rows);
  await_products<1>(), inputs.release();
  await_products<0>(), inputs.release();
}

template <class Sum, bool warpgroups, InputForm input_form, int rows = warpgroups ? 256 : 128>
struct SumsOf {
  static constexpr bool by_warpgroups = warpgroups, is_compiled = warpgroups ? has_warpgroups : lacks_warpgroups;
  static constexpr bool skips_idle_warps = false;  // with this, a warp without units gets zero as its rows
  static constexpr int most_rows = rows, stage_panels = 1;
  static constexpr InputForm form = input_form;
  Sum at[most_rows / 8][4] = {};

  template <class Use>
  static LUCE_DEVICE void with_weights(ggml_type, Use use) { use(0); }
  LUCE_DEVICE void open(int, const Source &, int) {}
  LUCE_DEVICE float weight_scale(int) const { return 1; }
  LUCE_DEVICE const Sum * of_rows(int block) const { return at[block]; }
};

template <bool warpgroups>
struct SumsWithFactors : SumsOf<int, warpgroups, InputForm::rotated> {
  uint16_t factors[2];

  LUCE_DEVICE void open(int lower, const Source & source, int row) { factors[lower] = source.factors[row]; }
  LUCE_DEVICE float weight_scale(int lower) const { return scale_of_factor(factors[lower]); }
};

// Weights that were rotated and rounded before, on Hopper. `rounded.cu` has them for other cards.
struct RoundedSums : SumsWithFactors<true> {
  LUCE_DEVICE void add_step(int, Feed & feed, int rows) {
    const char * row = feed.await_upper_unit() + lane_id() / 8 % 2 * feed.to_lower_unit() + lane_id() / 16 * 128 + lane_id() % 8 * 16;
    Fragments left;
#pragma unroll
    for (int i = 0; i < 8; i++) left.at[i] = load_matrices<false>(row + 256 * i);
    feed.release_weights();
    multiply_by_warpgroup(at, left, feed.inputs, rows);
  }
};

// Packed weights, which are rotated and rounded here, to the same bytes.
struct RotatedSums : SumsWithFactors<false> {
  template <class Use>
  static LUCE_DEVICE void with_weights(ggml_type type, Use use) { with_rotated_format(type, use); }

  template <class Format>
  LUCE_DEVICE void add_step(Tag<Format> tag, Feed & feed, int rows) {
    const char * unit = feed.await_upper_unit();
    Fragments left;
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
      const RotatedWeights weights(tag, unit + lower * feed.to_lower_unit(), feed.codebook);
#pragma unroll
      for (int i = 0; i < 16; i++) left.word(lower, i) = weights.four_bytes(i, twice(factors[lower], 0));
    }
    feed.release_weights();
    multiply_by_warp(at, left, feed.inputs, rows);
  }
};

template <bool warpgroups, int rows>
struct SumsOfHalves : SumsOf<float, warpgroups, InputForm::halves, rows> {
  template <class Use>
  static LUCE_DEVICE void with_weights(ggml_type type, Use use) {
    with_format(type, [&](auto tag) LUCE_INLINED {
      if constexpr (decltype(tag)::type::quantised) use(tag);
    });
  }

  // The left operands for one of a side's two panels.
  template <class Format>
  static LUCE_DEVICE void convert(Fragment (&left)[4], const Format & upper, const Format & lower, int half) {
#pragma unroll
    for (int group = 0; group < 2; group++) {
      const Fragment a = upper.fragment(2 * half + group), b = lower.fragment(2 * half + group);
      left[2 * group] = {{a.at[0], b.at[0], a.at[1], b.at[1]}}, left[2 * group + 1] = {{a.at[2], b.at[2], a.at[3], b.at[3]}};
    }
  }
};

// Packed weights in F16, on Hopper. Its tensor cores are so fast that rotating weights would cost more than bytes save.
struct HalfSums : SumsOfHalves<true, 256> {
  // One panel's product runs while the weights for the next are converted. The compiler allows that only within a step.
  template <class Format>
  LUCE_DEVICE void add_step(Tag<Format>, Feed & feed, int rows) {
    const char * unit = feed.await_upper_unit();
    Barrier * running = nullptr;
#pragma unroll
    for (int side = 0; side < 2; side++) {
      const Format upper(unit, side, feed.codebook), lower(unit + feed.to_lower_unit(), side, feed.codebook);
#pragma unroll
      for (int half = 0; half < 2; half++, feed.inputs.advance()) {
        // Asking takes time even if the stage is filled, so it comes before the conversion.
        const bool filled = feed.inputs.is_filled();
        Fragment left[4];
        convert(left, upper, lower, half);
        pin(left);
        if (!filled) feed.inputs.await_filled();
        start_panel(at, left, {feed.inputs.stage()}, rows);
        if (half == 1 && side == 1) feed.release_used_weights();
        if (side + half > 0) await_products<1>(), running->arrive_as_warp();
        running = &feed.inputs.emptied();
      }
    }
    await_products<0>(), running->arrive_as_warp();
  }
};

// The next two are for an exact device. Their sums get the same 16 terms at a time as those of `HalfSums`, in the same
// order, and Hopper's two kinds of matrix instruction round alike. `probe exact` checks that on a card.
template <int rows>
LUCE_DEVICE void add_panel_by_warp(float (*sums)[4], const Fragment (&left)[4], Panel panel) {
#pragma unroll
  for (int pair = 0; pair < 2; pair++)
#pragma unroll
    for (int row = 0; row < rows; row += 8) {
      const Fragment right = load_matrices<false>(panel.chunk(lane_id() % 8, 4 * pair + lane_id() / 8) + row * panel_bytes);
      multiply_add(sums[row / 8], left[2 * pair], right.at[0], right.at[1]);
      multiply_add(sums[row / 8], left[2 * pair + 1], right.at[2], right.at[3]);
    }
}

// Many rows, on Ampere, Ada and Blackwell.
struct WarpHalfSums : SumsOfHalves<false, 128> {
  template <class Format>
  LUCE_DEVICE void add_step(Tag<Format>, Feed & feed, int rows) {
    feed.give_head_start();
    const char * unit = feed.await_upper_unit();
#pragma unroll 1
    for (int side = 0; side < 2; side++) {
      const Format upper(unit, side, feed.codebook), lower(unit + feed.to_lower_unit(), side, feed.codebook);
#pragma unroll
      for (int half = 0; half < 2; half++, feed.inputs.release()) {
        Fragment left[4];
        convert(left, upper, lower, half);
        char * stage = feed.inputs.await_filled();
#pragma unroll
        for (int first = 0; first < most_rows; first += 32)
          if (first < rows) add_panel_by_warp<32>(at + first / 8, left, {stage + first * panel_bytes});
      }
    }
    feed.release_weights();
  }
};

// Few rows, on any card. No tile is split, so a warp's time for a step bounds the product. A stage therefore has a whole
// step's inputs, and conversions overlap the products in one run of code.
struct FewRowSums : SumsOfHalves<false, few_tile_rows> {
  static constexpr bool is_compiled = true, skips_idle_warps = true;
  static constexpr int stage_panels = panels_per_step(form);

  template <class Format, int rows>
  LUCE_DEVICE void add_rows(const Feed & feed, const char * unit) {
#pragma unroll
    for (int side = 0; side < 2; side++) {
      const Format upper(unit, side, feed.codebook), lower(unit + feed.to_lower_unit(), side, feed.codebook);
#pragma unroll
      for (int half = 0; half < 2; half++) {
        Fragment left[4];
        convert(left, upper, lower, half);
        add_panel_by_warp<rows>(at, left, {feed.inputs.stage() + (2 * side + half) * (feed.inputs.stage_bytes / stage_panels)});
      }
    }
  }

  template <class Format>
  LUCE_DEVICE void add_step(Tag<Format>, Feed & feed, int rows) {
    feed.give_head_start();
    // Asking takes time, so both rings are asked at once.
    const bool has_inputs = feed.inputs.is_filled();
    const char * unit = feed.await_upper_unit();
    if (!has_inputs) feed.inputs.await_filled();
    if (rows > least_tile_rows) add_rows<Format, few_tile_rows>(feed, unit);
    else if (rows > 0) add_rows<Format, least_tile_rows>(feed, unit);
    feed.release_used_weights(), feed.inputs.release();
  }
};

// Q8_0's own bytes and scales, by inputs in blocks of 32. A stage has the inputs' scales in its last ninth.
struct BlockSums : SumsOf<float, false, InputForm::blocks> {
  // An integer sum that starts from the bits of this number is, as a float, this number plus the sum. Its product with
  // an input's scale is exact, so one instruction converts and scales.
  static constexpr float carrier = 0x1.8p23f;

  LUCE_DEVICE void add_eight_rows(float (&sums)[4], const Fragment * lefts, const float (&weight_scales)[2][4], Panel panel, const float4 * input_scales) {
    const float4 both[2] = {input_scales[2 * (lane_id() % 4)], input_scales[2 * (lane_id() % 4) + 1]};
#pragma unroll
    for (int half = 0; half < 2; half++) {
      const Fragment right = load_matrices<false>(panel.chunk(lane_id() % 8, 4 * half + lane_id() / 8));
#pragma unroll
      for (int j = 0; j < 2; j++) {
        const int block = 2 * half + j, start = __float_as_uint(carrier);
        int c[4] = {start, start, start, start};
        multiply_add(c, lefts[block], right.at[2 * j], right.at[2 * j + 1]);
#pragma unroll
        for (int i = 0; i < 4; i++) {
          const float4 & four = both[i % 2];
          const float scale = block == 0 ? four.x : block == 1 ? four.y : block == 2 ? four.z : four.w;
          sums[i] += fmaf(__uint_as_float(c[i]), scale, -carrier * scale) * weight_scales[i / 2][block];
        }
      }
    }
  }

  LUCE_DEVICE void add_step(int, Feed & feed, int rows) {
    const char * unit = feed.await_upper_unit();
#pragma unroll 1
    for (int side = 0; side < 2; side++, feed.inputs.release()) {
      Fragments left;
      float weight_scales[2][4];
#pragma unroll
      for (int lower = 0; lower < 2; lower++) {
        const types::Q8_0::Format format(unit + lower * feed.to_lower_unit(), side);
#pragma unroll
        for (int i = 0; i < 8; i++) left.word(lower, i) = word_of(format.codes.codes[i / 4], i % 4) ^ 0x80808080;
#pragma unroll
        for (int i = 0; i < 4; i++) weight_scales[lower][i] = float_of_half(format.block.scales[i / 2] >> 16 * (i % 2));
      }
      if (side == 1) feed.release_weights();
      char * stage = feed.inputs.await_filled();
      const float4 * input_scales = &as<float4>(stage + feed.inputs.stage_bytes / 9 * 8);
#pragma unroll
      for (int n = 0; n < most_rows / 8; n++) {
        if (n % 4 == 0 && 8 * n >= rows) break;
        add_eight_rows(at[n], left.at, weight_scales, {stage + 8 * n * panel_bytes}, input_scales + 8 * n);
      }
    }
  }
};

}  // namespace luce::gpu::tiled
