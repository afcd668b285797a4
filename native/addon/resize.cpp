#include "addon/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <numeric>
#include <vector>

#include "ggml.h"

namespace luce {
namespace {

constexpr int channels = 3;
// Weights are fixed-point with this many bits, and a sum starts at one half, so that a shift rounds it.
constexpr int bits = 22, half_level = 1 << (bits - 1);

// The cubic convolution kernel with a = −0.5.
double bicubic(double distance) {
  const double x = std::abs(distance);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

// The inputs that make one output, from `first` on.
struct Taps {
  int first;
  std::vector<int32_t> weights;
};

// When shrinking, the kernel widens, which is the antialiasing.
Taps taps_for(int index, int from, int to) {
  const double step = double(from) / to, stretch = std::max(1.0, step), centre = (index + 0.5) * step;
  Taps taps{std::max(0, int(centre - 2 * stretch + 0.5)), {}};
  std::vector<double> exact;
  for (int at = taps.first; at < std::min(from, int(centre + 2 * stretch + 0.5)); at++) exact.push_back(bicubic((at - centre + 0.5) / stretch));
  const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
  for (const double weight : exact) taps.weights.push_back(std::lround(weight / total * (1 << bits)));
  return taps;
}

uint8_t level_of(int32_t sum) { return std::clamp(sum >> bits, 0, 255); }

// Calls work(first, end) for equal shares of the rows, each on a thread.
template <class Work>
void share_rows(int rows, int threads, Work work) {
  std::vector<std::future<void>> shares;
  for (int i = 0; i < threads; i++) shares.push_back(std::async(std::launch::async, work, rows * i / threads, rows * (i + 1) / threads));
  for (auto & share : shares) share.get();
}

std::vector<uint8_t> stretch_across(const uint8_t * rgb, ImageSize from, int width, int threads) {
  std::vector<Taps> columns;
  for (int x = 0; x < width; x++) columns.push_back(taps_for(x, from.width, width));
  std::vector<uint8_t> stretched(size_t(channels) * width * from.height);
  share_rows(from.height, threads, [&](size_t first_row, size_t end_row) {
    uint8_t * out = stretched.data() + channels * width * first_row;
    for (size_t y = first_row; y < end_row; y++)
      for (const Taps & taps : columns) {
        int32_t sums[channels] = {half_level, half_level, half_level};
        const uint8_t * in = rgb + channels * (y * from.width + taps.first);
        for (const int32_t weight : taps.weights)
          for (int32_t & sum : sums) sum += weight * *in++;
        for (const int32_t sum : sums) *out++ = level_of(sum);
      }
  });
  return stretched;
}

}  // namespace

void resize_rgb(const uint8_t * rgb, ImageSize from, uint16_t * out, ImageSize to, int threads) {
  std::vector<uint8_t> stretched;
  if (from.width != to.width) rgb = (stretched = stretch_across(rgb, from, to.width, threads)).data();
  std::array<uint16_t, 256> halves;
  for (size_t level = 0; level < halves.size(); level++) halves[level] = ggml_fp32_to_fp16(level);

  const size_t row_values = size_t(channels) * to.width;
  share_rows(to.height, threads, [&](int first_row, int end_row) {
    std::vector<int32_t> sums;
    for (int y = first_row; y < end_row; y++) {
      const Taps taps = taps_for(y, from.height, to.height);
      const uint8_t * in = rgb + row_values * taps.first;
      sums.assign(row_values, half_level);
      for (const int32_t weight : taps.weights)
        for (int32_t & sum : sums) sum += weight * *in++;
      std::transform(sums.begin(), sums.end(), out + row_values * y, [&](int32_t sum) { return halves[level_of(sum)]; });
    }
  });
}

}  // namespace luce
