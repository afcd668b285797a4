// The weight types that can be packed. Each is a row of one step as ggml stores it. It names its format, and gives
// that format's codes and scales for column k. `packing.ts` in @luce/ggml has the same list.
#pragma once

#include "gpu/formats/format.h"

namespace luce::gpu {
namespace types {

// Field k of an array of `bits`-bit fields, in which each run of `run` bytes holds its first fields in the lowest bits.
template <int bits, int run>
LUCE_DEVICE int field(const uint8_t * bytes, int k) {
  constexpr int in_byte = 8 / bits;
  return bytes[unsigned(k) / (run * in_byte) * run + unsigned(k) % run] >> bits * (unsigned(k) / run % in_byte) & ((1 << bits) - 1);
}

// Blocks are aligned to two bytes only.
LUCE_DEVICE uint32_t word_at(const void * at) { return as<uint16_t[2]>(at)[0] | uint32_t(as<uint16_t[2]>(at)[1]) << 16; }

using IQ4Levels = LevelCodes<-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113>;

struct Q4_0 {
  using Format = Quantised<NibbleCodes<4, 8>, HalfScales>;
  block_q4_0 b[8];
  LUCE_DEVICE int code(int k) const { return field<4, 16>(b[k / 32].qs, k % 32); }
  LUCE_DEVICE int scale(int k) const { return b[k / 32].d; }
};

struct Q4_1 {
  using Format = Quantised<NibbleCodes<4, 0>, HalfScalesAndOffsets>;
  block_q4_1 b[8];
  LUCE_DEVICE int code(int k) const { return field<4, 16>(b[k / 32].qs, k % 32); }
  LUCE_DEVICE Halves scale(int k) const { return b[k / 32].data.dm; }
};

struct Q5_0 {
  using Format = Quantised<FiveBitCodes<16>, HalfScales>;
  block_q5_0 b[8];
  LUCE_DEVICE int code(int k) const { return field<4, 16>(b[k / 32].qs, k % 32) | field<1, 1>(b[k / 32].qh, k % 32) << 4; }
  LUCE_DEVICE int scale(int k) const { return b[k / 32].d; }
};

struct Q5_1 {
  using Format = Quantised<FiveBitCodes<0>, HalfScalesAndOffsets>;
  block_q5_1 b[8];
  LUCE_DEVICE int code(int k) const { return field<4, 16>(b[k / 32].qs, k % 32) | field<1, 1>(b[k / 32].qh, k % 32) << 4; }
  LUCE_DEVICE Halves scale(int k) const { return b[k / 32].data.dm; }
};

struct Q8_0 {
  using Format = Quantised<ByteCodes, HalfScales>;
  block_q8_0 b[8];
  LUCE_DEVICE int code(int k) const { return b[k / 32].qs[k % 32] + 128; }
  LUCE_DEVICE int scale(int k) const { return b[k / 32].d; }
};

struct Q2_K : block_q2_K {
  using Format = Quantised<TwoBitCodes<2, 0>, NibbleScalesAndMinima>;
  LUCE_DEVICE int code(int k) const { return field<2, 32>(qs, k); }
  LUCE_DEVICE int scale(int k) const { return scales[k / 16]; }
};

struct Q3_K : block_q3_K {
  using Format = Quantised<TwoBitCodes<3, 4>, IntegerScales<6, 16, 64>>;
  LUCE_DEVICE int code(int k) const { return field<2, 32>(qs, k) | field<1, 32>(hmask, k) << 2; }
  LUCE_DEVICE int scale(int k) const { return field<4, 8>(scales, k / 16) | field<2, 4>(scales + 8, k / 16) << 4; }
  LUCE_DEVICE float super_scale() const { return float_of_half(d); }
};

// The first four scales and minima are the low 6 bits of bytes 0 to 7. The others have a nibble each, and the top bits there.
template <class Block>
struct WithSixBitScales : Block {
  LUCE_DEVICE int six_bits(int j, int which) const {
    const int early = Block::scales[4 * which + j % 4];
    return j < 4 ? early & 63 : (Block::scales[4 + j] >> 4 * which & 15) | early >> 6 << 4;
  }
  LUCE_DEVICE int scale(int k) const { return six_bits(k / 32, 0); }
  LUCE_DEVICE int minimum(int k) const { return six_bits(k / 32, 1); }
};

struct Q4_K : WithSixBitScales<block_q4_K> {
  using Format = Quantised<NibbleCodes<4, 0>, SixBitScalesAndMinima>;
  LUCE_DEVICE int code(int k) const { return field<4, 32>(qs, k); }
};

struct Q5_K : WithSixBitScales<block_q5_K> {
  using Format = Quantised<FiveBitCodes<0>, SixBitScalesAndMinima>;
  LUCE_DEVICE int code(int k) const { return field<4, 32>(qs, k) | field<1, 32>(qh, k) << 4; }
};

struct Q6_K : block_q6_K {
  using Format = Quantised<NibbleCodes<6, 32>, IntegerScales<8, 16, 256>>;
  LUCE_DEVICE int code(int k) const { return field<4, 64>(ql, k) | field<2, 32>(qh, k) << 4; }
  LUCE_DEVICE int scale(int k) const { return scales[k / 16] + 128; }
  LUCE_DEVICE float super_scale() const { return float_of_half(d); }
};

struct IQ4_NL {
  using Format = Quantised<IQ4Levels, HalfScales>;
  block_iq4_nl b[8];
  LUCE_DEVICE int code(int k) const { return field<4, 16>(b[k / 32].qs, k % 32); }
  LUCE_DEVICE int scale(int k) const { return b[k / 32].d; }
};

struct IQ4_XS : block_iq4_xs {
  using Format = Quantised<IQ4Levels, IntegerScales<6, 32, 64>>;
  LUCE_DEVICE int code(int k) const { return field<4, 16>(qs, k); }
  LUCE_DEVICE int scale(int k) const { return field<4, 1>(scales_l, k / 32) | (scales_h >> 2 * (k / 32) & 3) << 4; }
  LUCE_DEVICE float super_scale() const { return float_of_half(d); }
};

struct MXFP4 {
  using Format = Quantised<LevelCodes<0, -1, -2, -3, -4, -6, -8, -12, 0, 1, 2, 3, 4, 6, 8, 12>, PowerScales>;
  block_mxfp4 b[8];
  LUCE_DEVICE int code(int k) const { return field<4, 16>(b[k / 32].qs, k % 32) ^ 8; }
  LUCE_DEVICE int scale(int k) const { return b[k / 32].e; }
};

// Every 32 weights have four indices, and then a word with four times seven signs under their scale.
struct IQ2_XXS : block_iq2_xxs {
  using Format = Quantised<CodebookCodes<8, 8, 7>, ScalesAmongSigns>;
  LUCE_DEVICE int index(int k) const { return as<uint8_t[4]>(qs + k / 32 * 4)[k / 8 % 4]; }
  LUCE_DEVICE int signs(int k) const { return word_at(qs + k / 32 * 4 + 2) >> 7 * (k / 8 % 4); }
  LUCE_DEVICE int scale(int k) const { return qs[k / 32 * 4 + 3] >> 12; }
  LUCE_DEVICE float super_scale() const { return float_of_half(d) / 4; }
};

struct IQ2_XS : block_iq2_xs {
  using Format = Quantised<CodebookCodes<8, 9, 7>, IntegerScales<4, 16, -1>>;
  LUCE_DEVICE int index(int k) const { return qs[k / 8] & 511; }
  LUCE_DEVICE int signs(int k) const { return qs[k / 8] >> 9; }
  LUCE_DEVICE int scale(int k) const { return field<4, 1>(scales, k / 16); }
  LUCE_DEVICE float super_scale() const { return float_of_half(d) / 4; }
};

struct IQ2_S : block_iq2_s {
  using Format = Quantised<CodebookCodes<8, 10, 8>, IntegerScales<4, 16, -1>>;
  LUCE_DEVICE int index(int k) const { return qs[k / 8] | field<2, 1>(qh, k / 8) << 8; }
  LUCE_DEVICE int signs(int k) const { return qs[32 + k / 8]; }
  LUCE_DEVICE int scale(int k) const { return field<4, 1>(scales, k / 16); }
  LUCE_DEVICE float super_scale() const { return float_of_half(d) / 4; }
};

// After the indices, every 32 weights have a word as in IQ2_XXS.
struct IQ3_XXS : block_iq3_xxs {
  using Format = Quantised<CodebookCodes<4, 8, 7>, ScalesAmongSigns>;
  LUCE_DEVICE int index(int k) const { return qs[k / 4]; }
  LUCE_DEVICE int signs(int k) const { return word_at(qs + 64 + k / 32 * 4) >> 7 * (k / 8 % 4); }
  LUCE_DEVICE int scale(int k) const { return qs[64 + k / 32 * 4 + 3] >> 4; }
  LUCE_DEVICE float super_scale() const { return float_of_half(d) / 2; }
};

struct IQ3_S : block_iq3_s {
  using Format = Quantised<CodebookCodes<4, 9, 8>, IntegerScales<4, 32, -1>>;
  LUCE_DEVICE int index(int k) const { return qs[k / 4] | field<1, 1>(qh, k / 4) << 8; }
  LUCE_DEVICE int signs(int k) const { return block_iq3_s::signs[k / 8]; }
  LUCE_DEVICE int scale(int k) const { return field<4, 1>(scales, k / 32); }
  LUCE_DEVICE float super_scale() const { return float_of_half(d) * 2; }
};

struct F16 {
  using Format = Unquantised<1>;
  uint16_t bits[step_columns];
  LUCE_DEVICE float value(int k) const { return float_of_half(bits[k]); }
};

struct BF16 {
  using Format = Unquantised<1>;
  uint16_t bits[step_columns];
  LUCE_DEVICE float value(int k) const { return __uint_as_float(uint32_t(bits[k]) << 16); }
};

struct F32 {
  using Format = Unquantised<2>;
  float values[step_columns];
  LUCE_DEVICE float value(int k) const { return values[k]; }
};

}  // namespace types

template <class T>
struct Tag {
  using type = T;
};

#define LUCE_EACH_TYPE(X) \
  X(Q2_K) X(Q3_K) X(Q4_K) X(Q5_K) X(Q6_K) X(Q4_0) X(Q4_1) X(Q5_0) X(Q5_1) X(Q8_0) X(MXFP4) \
  X(IQ2_XXS) X(IQ2_XS) X(IQ2_S) X(IQ3_XXS) X(IQ3_S) X(IQ4_NL) X(IQ4_XS) X(F16) X(BF16) X(F32)

// Calls `use` with the tag of a type above.
template <class Use>
LUCE_DEVICE void with_type(ggml_type type, Use use) {
#define LUCE_CASE(name) case GGML_TYPE_##name: return use(Tag<types::name>());
  switch (type) { LUCE_EACH_TYPE(LUCE_CASE) default:; }
#undef LUCE_CASE
}

inline int codebook_bytes_of(ggml_type type) {
#define LUCE_CASE(name) case GGML_TYPE_##name: return types::name::Format::codebook_bytes;
  switch (type) { LUCE_EACH_TYPE(LUCE_CASE) default: return 0; }
#undef LUCE_CASE
}

// Calls `use` with the tag of the type's format, unless that has more than `max_fragments`.
template <int max_fragments = 8, class Use>
LUCE_DEVICE void with_format(ggml_type type, Use use) {
  // Once packed, BF16 is F16, so kernels need no code of their own for it.
  with_type(type == GGML_TYPE_BF16 ? GGML_TYPE_F16 : type, [&](auto tag) LUCE_INLINED {
    using Row = typename decltype(tag)::type;
    static_assert(unit_rows * sizeof(Row) == Row::Format::unit_bytes && Row::Format::codebook_bytes <= max_codebook_bytes);
    if constexpr (Row::Format::fragments <= max_fragments && !std::is_same_v<Row, types::BF16>) use(Tag<typename Row::Format>());
  });
}

// The block's first `threads` threads call this, and then pass a barrier before they read the copy.
LUCE_DEVICE void copy_codebook_of(ggml_type type, char * to, int threads) {
  with_format(type, [&](auto tag) {
    if constexpr (decltype(tag)::type::codebook_bytes > 0) decltype(tag)::type::copy_codebook(to, threads);
  });
}

}  // namespace luce::gpu
