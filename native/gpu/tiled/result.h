// How a warp's sums of a tiled product become its result: the parts of a split tile are joined, and the scales, the gate
// and the residual are applied as the sums are stored.
#pragma once

#include "gpu/half-rows.h"
#include "gpu/tiled/work.h"

namespace luce::gpu::tiled {

// What a row's sums lack, from the F16 factor by which its weights were rounded.
LUCE_DEVICE float scale_of_factor(uint16_t factor) { return __fdividef(1, float_of_half(factor)); }

// Gives whether this warp is the last of those that share its tile. It then has the whole sums.
template <class Sums>
LUCE_DEVICE bool join_parts(const Work & work, const Item & item, Sums & sums) {
  using Sum = std::remove_all_extents_t<decltype(sums.at)>;
  struct alignas(16) Four {
    Sum at[4];
  };
  const auto each_four = [&](int part, auto visit) {
    Four * stored = &as<Four>(work.partial_sums + ((item.split * work.parts + part) * consumers + warp_id()) * 4 * work.tile_rows + lane_id());
#pragma unroll
    for (int n = 0; n < Sums::most_rows / 8; n++) {
      if (n % (Sums::most_rows / 32) == 0 && 8 * n >= item.rows) break;
      visit(sums.at[n], stored[32 * n]);
    }
  };
  each_four(item.part, [](Sum(&own)[4], Four & stored) { stored = {{own[0], own[1], own[2], own[3]}}; });
  if (count_warp_in(work.arrivals + item.split * consumers + warp_id(), work.parts - 1) != work.parts - 1) return false;
  // Only floats have to be added in a fixed order.
  constexpr bool in_order = std::is_same_v<Sum, float>;
  if (in_order) each_four(0, [](Sum(&own)[4], Four &) { own[0] = own[1] = own[2] = own[3] = 0; });
#pragma unroll 1
  for (int part = 0; part < work.parts; part++)
    if (in_order || part != item.part)
      each_four(part, [](Sum(&own)[4], const Four stored) {
#pragma unroll
        for (int i = 0; i < 4; i++) own[i] += stored.at[i];
      });
  return true;
}

enum class Result { floats, added_to_residual, bfloats, gated };

template <Result result, class Sums>
LUCE_DEVICE void store_as(const Work & work, const Item & item, int place, const Sums & sums, const RowHeader * headers) {
  using Out = std::conditional_t<result >= Result::bfloats, uint16_t, float>;
  constexpr int to_lower = run_units * unit_rows, at_once = Sums::most_rows < 64 ? 8 : 16;
  const int unit = work.run_start(warp_id() / run_units, 0) + place, column = item.column + unit * unit_rows + lane_id() / 4;
  const int own_row = 2 * (lane_id() % 4);
  const int rows[2] = {unit < item.units ? item.rows - own_row : 0, unit + run_units < item.units ? item.rows - own_row : 0};
  const float upper_scale = sums.weight_scale(0), lower_scale = sums.weight_scale(1);
  const uint32_t row_bytes = work.out_stride * sizeof(Out);
  const char *out = work.out + column * sizeof(Out), *residual = &as<char>(work.residual + column);
  headers += own_row;
#pragma unroll
  for (int first = 0; first < Sums::most_rows; first += 4 * at_once) {
    if (first >= item.rows) break;
    const auto row_of = [&](int i) { return first + i / 2 * 8 + i % 2; };
    // Every load of a residual is under way before the first store. Past the last row or unit, nothing is stored.
    float base[at_once][2];
#pragma unroll
    for (int i = 0; i < at_once; i++)
#pragma unroll
      for (int lower = 0; lower < 2; lower++)
        if (result == Result::added_to_residual && row_of(i) < rows[lower])
          base[i][lower] = (&as<float>(residual + uint64_t(row_bytes) * uint32_t(headers[row_of(i)].out_row)))[lower * to_lower];
#pragma unroll
    for (int i = 0; i < at_once; i++) {
      const int row = row_of(i);
      const RowHeader header = headers[row];
      Out * to = &as<Out>(out + uint64_t(row_bytes) * uint32_t(header.out_row));
      const float upper = sums.of_rows(row / 8)[i % 2] * upper_scale * header.scale, lower = sums.of_rows(row / 8)[2 + i % 2] * lower_scale * header.scale;
      Out values[2];
      if constexpr (result == Result::gated) values[0] = two_bfloats(upper * sigmoid(upper) * lower, 0);
      else if constexpr (result == Result::bfloats) values[0] = two_bfloats(upper, lower), values[1] = two_bfloats(upper, lower) >> 16;
      else if constexpr (result == Result::floats) values[0] = upper, values[1] = lower;
      else values[0] = base[i][0] + upper, values[1] = base[i][1] + lower;
      store_global_if(row < rows[0], to, values[0]);
      if constexpr (result != Result::gated) store_global_if(row < rows[1], to + to_lower, values[1]);
    }
  }
}

// The sums are those of the upper and the lower unit at `place` in the runs of the warp's group.
template <class Sums>
LUCE_DEVICE void store(const Work & work, const Item & item, int place, const Sums & sums, const RowHeader * headers) {
  if (work.gated) store_as<Result::gated>(work, item, place, sums, headers);
  else if (work.bfloat_out) store_as<Result::bfloats>(work, item, place, sums, headers);
  else if (work.residual) store_as<Result::added_to_residual>(work, item, place, sums, headers);
  else store_as<Result::floats>(work, item, place, sums, headers);
}

}  // namespace luce::gpu::tiled
