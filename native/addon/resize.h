#pragma once

#include <cstdint>

namespace luce {

struct ImageSize {
  int width, height;
};

// Stretches 8-bit RGB with an antialiased bicubic filter, across and then down, and rounds each pass as Pillow does.
// `out` gets the levels, 0 to 255, in F16.
void resize_rgb(const uint8_t * rgb, ImageSize from, uint16_t * out, ImageSize to, int threads);

}  // namespace luce
