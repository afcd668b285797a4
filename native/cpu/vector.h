// Small loops, written so that the compiler vectorises them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#ifdef __FMA__
#include <immintrin.h>
#endif

namespace luce::cpu {

// Floats in a register. A wider vector type would live on the stack.
#if defined(__AVX512F__)
constexpr int lanes = 16;
#elif defined(__AVX__)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif

typedef float Lanes __attribute__((vector_size(4 * lanes), aligned(4), may_alias));

// a · b + c. A compiler that is left to fuse these may do so in one copy of a loop and not in another, and a row's bits
// would then depend on how many rows are beside it.
#ifdef __FMA__
inline float product_plus(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
#ifdef __AVX512F__
inline Lanes product_plus(float a, Lanes b, Lanes c) { return _mm512_fmadd_ps(_mm512_set1_ps(a), b, c); }
#else
inline Lanes product_plus(float a, Lanes b, Lanes c) { return _mm256_fmadd_ps(_mm256_set1_ps(a), b, c); }
#endif
#else
inline float product_plus(float a, float b, float c) { return a * b + c; }
inline Lanes product_plus(float a, Lanes b, Lanes c) { return a * b + c; }
#endif

inline float from_bits(uint32_t bits) {
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// e^x within 3e-7 of its size for x in [−87, 88]; zero below that, and e^88 above. NaN stays NaN.
inline float fast_exp(float x) {
  const float bounded = x < -87.f ? -87.f : x > 88.f ? 88.f : x;
  const int32_t biased = int32_t((bounded == bounded ? bounded : 0.f) * 1.44269504f + 127.5f);
  const float twos = float(biased - 127);
  const float r = bounded - twos * 0.693359375f + twos * 2.12194440e-4f;  // ln 2 in two parts
  const float series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
  return x < -87.f ? 0.f : series * from_bits(uint32_t(biased) << 23);
}

inline float dot(const float * a, const float * b, int count) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int i = 0; i < count; i++) sum += a[i] * b[i];
  return sum;
}

inline float largest(const float * values, int count, float floor) {
#pragma omp simd reduction(max : floor)
  for (int i = 0; i < count; i++) floor = std::max(floor, values[i]);
  return floor;
}

inline void widen_halves(const uint16_t * halves, float * out, int count) {
#pragma omp simd
  for (int i = 0; i < count; i++) {
    const uint32_t magnitude = halves[i] & 0x7fff;
    const uint32_t rebias = magnitude >= 0x7c00 ? 224 : 112;
    const float value = magnitude < 0x400 ? int32_t(magnitude) * 0x1p-24f : from_bits((magnitude << 13) + (rebias << 23));
    out[i] = halves[i] & 0x8000 ? -value : value;
  }
}

// out[rows × count] += left[rows × depth] · right[depth × count], all row after row.
template <int rows>
void multiply_add(const float * left, int depth, const float * right, int count, float * out) {
  int column = 0;
  for (; column + 2 * lanes <= count; column += 2 * lanes) {
    const auto place = [&](int i) -> Lanes & { return reinterpret_cast<Lanes *>(out + i / 2 * count + column)[i % 2]; };
    Lanes sums[2 * rows];
#pragma GCC unroll 8
    for (int i = 0; i < 2 * rows; i++) sums[i] = place(i);
    for (int d = 0; d < depth; d++) {
      const Lanes * factors = reinterpret_cast<const Lanes *>(right + d * count + column);
#pragma GCC unroll 8
      for (int i = 0; i < 2 * rows; i++) sums[i] = product_plus(left[i / 2 * depth + d], factors[i % 2], sums[i]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < 2 * rows; i++) place(i) = sums[i];
  }
  for (; column < count; column++)
    for (int r = 0; r < rows; r++)
      for (int d = 0; d < depth; d++)
        out[r * count + column] = product_plus(left[r * depth + d], right[d * count + column], out[r * count + column]);
}

inline void multiply_add(int rows, const float * left, int depth, const float * right, int count, float * out) {
  int r = 0;
  for (; r + 4 <= rows; r += 4) multiply_add<4>(left + r * depth, depth, right, count, out + r * count);
  for (; r < rows; r++) multiply_add<1>(left + r * depth, depth, right, count, out + r * count);
}

}  // namespace luce::cpu
