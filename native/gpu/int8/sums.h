// A warp's sums in a product on integer tensor cores: its two units of weight rows by a tile's input rows. Each kind has
//   open(lower, source, row)           before an item, with the lane's weight row
//   load(lower, type, unit, codebook)  takes a step's weights from shared memory
//   multiply(inputs, rows)             adds their product with the next two stages of the ring
//   weight_scale(lower)                what the sums of that row still lack
#pragma once

#include "gpu/ampere/ring.h"
#include "gpu/hopper/warpgroup.h"
#include "gpu/int8/work.h"

namespace luce::gpu::int8 {

// A step's weights, as eight left operands of 32 columns.
struct Fragments {
  Fragment left[8];

  LUCE_DEVICE uint32_t & word(int lower, int index) { return left[index / 2].at[2 * (index % 2) + lower]; }
};

template <int tile_rows>
struct RotatedSums : Fragments {
  static constexpr int most_rows = tile_rows;
  static constexpr bool has_block_scales = false;
  int at[tile_rows / 8][4] = {};
  Halves factors[2];

  LUCE_DEVICE void open(int lower, const Source & source, int row) { factors[lower] = twice(source.factors[row], 0); }
  LUCE_DEVICE float weight_scale(int lower) const { return __fdividef(1, float_of_half(factors[lower])); }

  LUCE_DEVICE void load(int lower, ggml_type type, const char * unit, const char * codebook) {
    const RotatedWeights weights(type, unit, [&](auto) { return codebook; });
#pragma unroll
    for (int i = 0; i < 16; i++) word(lower, i) = weights.four_bytes(i, factors[lower]);
  }
};

// Ampere, Ada and Blackwell.
struct WarpSums : RotatedSums<128> {
  static constexpr bool by_warpgroups = false;

  LUCE_DEVICE void multiply(Ring & inputs, int rows) {
#pragma unroll
    for (int side = 0; side < 2; side++, inputs.release()) {
      const Panel panel{inputs.await_filled()};
#pragma unroll
      for (int first = 0; first < most_rows / 16; first += 2) {
        if (16 * first >= rows) break;
#pragma unroll
        for (int i = 0; i < 8; i++) {
          const int down = first + i % 2, part = i / 2;
          const Fragment right = panel.right_transposed(down, part);
          multiply_add(at[2 * down], left[4 * side + part], right.at[0], right.at[1]);
          multiply_add(at[2 * down + 1], left[4 * side + part], right.at[2], right.at[3]);
        }
      }
    }
  }
};

// Hopper.
struct WarpgroupSums : RotatedSums<256> {
  static constexpr bool by_warpgroups = true;

  // The instructions overlap only in code without branches, so each count of panels has its own.
  template <int panels>
  LUCE_DEVICE void multiply_panels(Ring & inputs) {
    Ring ahead = inputs;
#pragma unroll
    for (Fragment & fragment : left) pin(fragment.at);
    pin(at);
#pragma unroll
    for (int side = 0; side < 2; side++, ahead.advance()) {
      char * stage = ahead.await_filled();
      begin_products();
#pragma unroll
      for (int part = 0; part < 4; part++)
#pragma unroll
        for (int i = 0; i < panels; i++) add_bytes_by_transposed(at + 8 * i, left[4 * side + part], {stage + 64 * i * side_columns}, part);
      end_product_group();
    }
    await_products<1>(), inputs.release();
    await_products<0>(), inputs.release();
    pin(at);
  }

  LUCE_DEVICE void multiply(Ring & inputs, int rows) {
    if (rows > 192) multiply_panels<4>(inputs);
    else if (rows > 128) multiply_panels<3>(inputs);
    else if (rows > 64) multiply_panels<2>(inputs);
    else multiply_panels<1>(inputs);
  }
};

// Q8_0's own bytes and scales, by inputs in blocks of 32. A stage has the inputs' scales at its end.
struct BlockSums : Fragments {
  static constexpr int most_rows = 128;
  static constexpr bool has_block_scales = true, by_warpgroups = false;
  float at[most_rows / 8][4] = {};
  Halves scales[2][4];

  LUCE_DEVICE void open(int, const Source &, int) {}
  LUCE_DEVICE float weight_scale(int) const { return 1; }

  LUCE_DEVICE void load(int lower, ggml_type, const char * unit, const char *) {
#pragma unroll
    for (int side = 0; side < 2; side++) {
      const types::Q8_0::Format format(unit, side);
#pragma unroll
      for (int i = 0; i < 8; i++) word(lower, 8 * side + i) = word_of(format.codes.codes[i / 4], i % 4) ^ 0x80808080;
      scales[lower][2 * side] = format.block.scales[0], scales[lower][2 * side + 1] = format.block.scales[1];
    }
  }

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

  LUCE_DEVICE void multiply(Ring & inputs, int rows) {
#pragma unroll
    for (int side = 0; side < 2; side++, inputs.release()) {
      float weight_scales[2][4];
#pragma unroll
      for (int i = 0; i < 8; i++) weight_scales[i / 4][i % 4] = float_of_half(scales[i / 4][2 * side + i % 4 / 2] >> 16 * (i % 2));
      char * stage = inputs.await_filled();
      const float4 * input_scales = &as<float4>(stage + inputs.stage_bytes / 9 * 8);
#pragma unroll
      for (int n = 0; n < most_rows / 8; n++) {
        if (n % 4 == 0 && 8 * n >= rows) break;
        add_eight_rows(at[n], left + 4 * side, weight_scales, {stage + 8 * n * side_columns}, input_scales + 8 * n);
      }
    }
  }
};

}  // namespace luce::gpu::int8
