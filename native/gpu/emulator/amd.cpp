// AMD's wave functions and matrix instructions, as its manuals define them. Nothing here uses the kernels' own idea of
// a layout, so a kernel that has a wrong one gives wrong results.
#include "gpu/generic/instructions.h"

namespace luce::gpu {
namespace {

unsigned __lane_id() { return threadIdx.x % amd_chip->wave_lanes; }

// `width` cuts the wave into groups, and `lane` counts within the caller's own.
uint64_t __shfl(uint64_t value, int lane, int width) { return exchange_in_wave(value)[(__lane_id() & -width) + (lane & (width - 1))]; }

uint64_t __shfl_xor(uint64_t value, int distance, int width) {
  const unsigned other = __lane_id() ^ distance;
  return exchange_in_wave(value)[other < (__lane_id() & -width) + width ? other : __lane_id()];
}

uint64_t __ballot(bool value) {
  const uint64_t * all = exchange_in_wave(value);
  uint64_t bits = 0;
  for (int lane = 0; lane < amd_chip->wave_lanes; lane++) bits |= uint64_t(all[lane] != 0) << lane;
  return bits;
}

// V_PERM_B32. A selector below 8 picks a byte, 8 to 11 spread the sign of an odd byte, 12 gives 0 and any other 255.
uint32_t __builtin_amdgcn_perm(uint32_t high, uint32_t low, uint32_t selectors) {
  const uint64_t bytes = uint64_t(high) << 32 | low;
  uint32_t result = 0;
  for (int bit = 0; bit < 32; bit += 8) {
    const unsigned selector = selectors >> bit & 255;
    const uint8_t byte = selector < 8 ? bytes >> 8 * selector : selector < 12 ? -(bytes >> (16 * (selector - 8) + 15) & 1) : selector == 12 ? 0 : 255;
    result |= uint32_t(byte) << bit;
  }
  return result;
}

// A lane's elements of A and B, in the order of its registers.
struct LaneOperands {
  float a[16], b[16];
};

// Gives the addresses of all lanes' operands. Each lane takes turns between two places, since it may come to its next
// instruction before a later lane has done this one.
template <int count>
const uint64_t * share_operands(const void * a, const void * b) {
  static LaneOperands places[max_block_threads][2];
  static bool turns[max_block_threads];
  LaneOperands & own = places[threadIdx.x][turns[threadIdx.x] ^= true];
  for (int i = 0; i < count; i++) own.a[i] = static_cast<const _Float16 *>(a)[i], own.b[i] = static_cast<const _Float16 *>(b)[i];
  return exchange_in_wave(reinterpret_cast<uint64_t>(&own));
}

// Register v of a lane holds this row of C and D, in column lane % 16.
int result_row(int lane, int v) {
  const bool interleaved = (amd_chip->matrices == MatrixInstruction::rdna3) != amd_chip->misplaces_results;
  return interleaved ? 2 * v + lane / 16 : 8 * (lane / 16) + v;
}

}  // namespace
}  // namespace luce::gpu

#include "gpu/hip/wave.h"

namespace luce::gpu {

uint64_t amd::shuffle(uint64_t value, int lane) { return wave::shuffle(value, lane); }
uint64_t amd::shuffle_xor(uint64_t value, int distance) { return wave::shuffle_xor(value, distance); }
bool amd::any(bool value) { return wave::any(value); }
uint32_t amd::permute_bytes(uint32_t low, uint32_t high, uint32_t selectors) { return wave::permute_bytes(low, high, selectors); }

MatrixInstruction matrix_instruction() { return amd_chip ? amd_chip->matrices : MatrixInstruction::none; }

// V_WMMA_F32_16X16X16_F16 on RDNA3, in a wave of 32. A[i][k] is element k of lane i, and B[k][j] element k of lane j.
// Lanes 16 to 31 must repeat lanes 0 to 15, and each half of the wave reads its own copy.
EightSums multiply_on_rdna3(const Sixteen & a, const Sixteen & b, EightSums c) {
  const uint64_t * lanes = share_operands<16>(&a, &b);
  const int lane = __lane_id();
  const float * column = reinterpret_cast<const LaneOperands *>(lanes[lane])->b;
  for (int v = 0; v < 8; v++) {
    const float * row = reinterpret_cast<const LaneOperands *>(lanes[lane / 16 * 16 + result_row(lane, v)])->a;
    for (int k = 0; k < 16; k++) c.at[v] += row[k] * column[k];
  }
  return c;
}

// The same on RDNA4, where no element is repeated. A[i][k] and B[k][j] are element 4·(k / 8) + k % 4 of lane i or j, or
// of the lane 16 further on if k / 4 is odd.
EightSums multiply_on_rdna4(const uint4 & a, const uint4 & b, EightSums c) {
  const uint64_t * lanes = share_operands<8>(&a, &b);
  const int lane = __lane_id();
  for (int k = 0; k < 16; k++) {
    const auto holder = [&](int index) { return reinterpret_cast<const LaneOperands *>(lanes[index + 16 * (k / 4 % 2)]); };
    const int element = 4 * (k / 8) + k % 4;
    for (int v = 0; v < 8; v++) c.at[v] += holder(result_row(lane, v))->a[element] * holder(lane % 16)->b[element];
  }
  return c;
}

}  // namespace luce::gpu
