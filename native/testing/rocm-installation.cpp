// Prints the answers of `gpu/hip/installation.h` for tests.
//   rocm-installation targets TARGETS CARD
//   rocm-installation rocblas FOLDER CARD [SETTING]
#include <iostream>

#include "gpu/hip/installation.h"

int main(int count, char ** arguments) {
  using namespace luce::gpu::rocm;
  if (count < 4) return 1;
  const bool of_targets = arguments[1] == std::string("targets");
  std::cout << std::boolalpha << (of_targets ? targets_cover(arguments[2], arguments[3]) : rocblas_has_kernels(arguments[2], arguments[4], arguments[3]));
}
