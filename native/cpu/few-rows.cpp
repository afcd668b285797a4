// Products of Q4_K, Q5_K and Q6_K matrices by a few rows, with AVX2. ggml unpacks the weights again for each row; here
// a weight row is unpacked once. Inputs are rounded to Q8_K, as ggml rounds them. A row has the same bits beside
// any others, so an exact device takes this kernel for any number of rows.
#include "cpu/kernels.h"

#if defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#include <immintrin.h>

#include <algorithm>
#include <vector>

#include "ggml-quants.h"

namespace luce::cpu {
namespace {

// The rounded inputs of so many rows stay in the cache while the weights pass.
constexpr int rows_per_pass = 32;

// 256 weights, each step · scale · code − floor_step · floor, with a scale and a floor for every 16.
struct Unpacked {
  __m256i codes[8];   // bytes
  __m256i scales[8];  // 16 bits for each pair of codes
  __m256i floors;     // 16 bits each
  float step, floor_step;
};

__m256i load(const void * from) { return _mm256_loadu_si256(static_cast<const __m256i *>(from)); }

// In each byte, `count` bits from bit `from` moved to bit `to`.
__m256i bits(__m256i bytes, int from, int count, int to) {
  const __m256i moved = from >= to ? _mm256_srli_epi16(bytes, from - to) : _mm256_slli_epi16(bytes, to - from);
  return _mm256_and_si256(moved, _mm256_set1_epi8(((1 << count) - 1) << to));
}

template <class Block>
void unpack_with_floors(const Block & block, const uint8_t * fifth_bits, Unpacked & out) {
  uint32_t words[3];
  std::memcpy(words, block.scales, sizeof words);
  const auto eight = [&](uint32_t first, uint32_t low) {
    return (first & 0x3f3f3f3f) | uint64_t((low & 0x0f0f0f0f) | (first >> 2 & 0x30303030)) << 32;
  };
  const __m256i scales = _mm256_set1_epi64x(eight(words[0], words[2]));
  const __m128i floors = _mm_cvtsi64_si128(eight(words[1], words[2] >> 4));
  out.floors = _mm256_cvtepu8_epi16(_mm_unpacklo_epi8(floors, floors));
#pragma GCC unroll 8
  for (int i = 0; i < 8; i++) {
    out.codes[i] = bits(load(block.qs + i / 2 * 32), i % 2 * 4, 4, 0);
    if (fifth_bits) out.codes[i] |= bits(load(fifth_bits), i, 1, 4);
    out.scales[i] = _mm256_shuffle_epi8(scales, _mm256_set1_epi16(i - 0x100));
  }
  uint16_t steps[2];
  std::memcpy(steps, &block, sizeof steps);
  out.step = _cvtsh_ss(steps[0]), out.floor_step = _cvtsh_ss(steps[1]);
}

void unpack(const block_q4_K & block, Unpacked & out) { unpack_with_floors(block, nullptr, out); }
void unpack(const block_q5_K & block, Unpacked & out) { unpack_with_floors(block, block.qh, out); }

void unpack(const block_q6_K & block, Unpacked & out) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i *>(block.scales));
  const __m256i scales = _mm256_broadcastsi128_si256(bytes);
#pragma GCC unroll 8
  for (int i = 0; i < 8; i++) {
    out.codes[i] = bits(load(block.ql + i / 4 * 64 + i % 2 * 32), i / 2 % 2 * 4, 4, 0) | bits(load(block.qh + i / 4 * 32), i % 4 * 2, 2, 4);
    const __m256i picks = _mm256_set_m128i(_mm_set1_epi8(2 * i + 1), _mm_set1_epi8(2 * i));
    out.scales[i] = _mm256_srai_epi16(_mm256_shuffle_epi8(scales, picks), 8);
  }
  out.floors = _mm256_slli_epi16(_mm256_cvtepi8_epi16(bytes), 5);
  out.step = out.floor_step = _cvtsh_ss(block.d);
}

template <int rows>
void dot_rows(const Unpacked * weights, int blocks, const block_q8_K * inputs, float * out) {
  __m256 sums[rows] = {};
  for (int b = 0; b < blocks; b++) {
    const Unpacked & w = weights[b];
    __m256i whole[rows] = {};
#pragma GCC unroll 2
    for (int i = 0; i < 8; i++)
#pragma GCC unroll 4
      for (int r = 0; r < rows; r++) {
        const __m256i pairs = _mm256_maddubs_epi16(w.codes[i], load(inputs[r * blocks + b].qs + 32 * i));
        whole[r] = _mm256_add_epi32(whole[r], _mm256_madd_epi16(pairs, w.scales[i]));
      }
#pragma GCC unroll 4
    for (int r = 0; r < rows; r++) {
      const block_q8_K & x = inputs[r * blocks + b];
      const __m256 below = _mm256_cvtepi32_ps(_mm256_madd_epi16(w.floors, load(x.bsums)));
      // These are fused by hand, so that they round alike for every count of rows.
      const __m256 block = _mm256_fmsub_ps(_mm256_set1_ps(w.step), _mm256_cvtepi32_ps(whole[r]), w.floor_step * below);
      sums[r] = _mm256_fmadd_ps(_mm256_set1_ps(x.d), block, sums[r]);
    }
  }
  for (int r = 0; r < rows; r++) {
    const __m128 four = _mm256_castps256_ps128(sums[r]) + _mm256_extractf128_ps(sums[r], 1);
    out[r] = (four[0] + four[2]) + (four[1] + four[3]);
  }
}

template <class Block>
void multiply(ggml_tensor * node, int first_row, int rows, int thread, int threads) {
  const ggml_tensor * matrix = node->src[0];
  const Floats x = Floats::rows(node->src[1]), residual = Floats::rows(node->src[2]), out = Floats::rows(node);
  const int blocks = matrix->ne[0] / QK_K;
  std::vector<block_q8_K> inputs(rows * blocks);
  std::vector<Unpacked> weights(blocks);
  std::vector<float> sums(rows);
  for (int r = 0; r < rows; r++) quantize_row_q8_K_ref(x.at(first_row + r), &inputs[r * blocks], matrix->ne[0]);

  for (int64_t m = matrix->ne[1] * thread / threads; m < matrix->ne[1] * (thread + 1) / threads; m++) {
    for (int b = 0; b < blocks; b++) unpack(data_of<Block>(matrix)[m * blocks + b], weights[b]);
    for (int r = 0; r < rows; r += 4) {
      constexpr decltype(&dot_rows<1>) by_count[] = {dot_rows<1>, dot_rows<2>, dot_rows<3>, dot_rows<4>};
      by_count[std::min(rows - r, 4) - 1](weights.data(), blocks, &inputs[r * blocks], &sums[r]);
    }
    for (int r = 0; r < rows; r++) out.at(first_row + r)[m] = residual.data ? residual.at(first_row + r)[m] + sums[r] : sums[r];
  }
}

}  // namespace

const bool has_avx2 = true;

// Sources: the matrix, the input, and a residual or none.
void few_rows(ggml_tensor * node, int thread, int threads, void *) {
  const ggml_type type = node->src[0]->type;
  const auto pass = type == GGML_TYPE_Q4_K ? multiply<block_q4_K> : type == GGML_TYPE_Q5_K ? multiply<block_q5_K> : multiply<block_q6_K>;
  for (int row = 0; row < node->ne[1]; row += rows_per_pass) pass(node, row, std::min<int>(rows_per_pass, node->ne[1] - row), thread, threads);
}

}  // namespace luce::cpu
#else
const bool luce::cpu::has_avx2 = false;
void luce::cpu::few_rows(ggml_tensor *, int, int, void *) { GGML_ABORT("this build has no AVX2"); }
#endif
