// What the emulator does differently for AMD's cards.
#pragma once

#include <cstdint>

namespace luce::gpu {

enum class MatrixInstruction;

struct AmdChip {
  int wave_lanes;
  MatrixInstruction matrices;
  // A fault for tests: the matrix instruction leaves its results where the other generation's does.
  bool misplaces_results;
};

// Of the kernel that runs. It is null for NVIDIA's cards.
extern const AmdChip * amd_chip;

// The functions of `hip/wave.h`, run on that chip's waves.
namespace amd {
uint64_t shuffle(uint64_t value, int lane);
uint64_t shuffle_xor(uint64_t value, int distance);
bool any(bool value);
uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selectors);
}

}  // namespace luce::gpu
