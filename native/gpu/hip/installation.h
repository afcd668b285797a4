// What a build and an installation of ROCm have for a card. This needs nothing of HIP, so it is tested without it.
#pragma once

#include <filesystem>
#include <sstream>
#include <string>

namespace luce::gpu::rocm {

// "gfx906" for "gfx906:sramecc+:xnack-".
inline std::string processor_of(const std::string & target) { return target.substr(0, target.find(':')); }

// `targets` is a list with commas. One such as "native" or "gfx11-generic" stands for cards that it doesn't name, so any
// card counts as covered.
inline bool targets_cover(const std::string & targets, const std::string & card) {
  std::istringstream list(targets);
  for (std::string target; std::getline(list, target, ',');) {
    const std::string processor = processor_of(target);
    if (processor == processor_of(card) || processor.rfind("gfx", 0) != 0 || processor.find("generic") != std::string::npos) return true;
  }
  return targets.empty();
}

// Whether this folder, or its subfolder for the card, has an index of kernels that rocBLAS would load for the card.
inline bool indexes_kernels(const std::filesystem::path & folder, const std::string & card) {
  std::error_code ignored;
  const std::string processor = processor_of(card);
  const auto own = std::filesystem::exists(folder / processor, ignored) ? folder / processor : folder;
  for (const std::string & name : {"TensileLibrary_lazy_" + processor, "TensileLibrary_" + processor, std::string("TensileLibrary")})
    for (const char * extension : {".dat", ".yaml"})
      if (std::filesystem::exists(own / (name + extension), ignored)) return true;
  return false;
}

// Without kernels for the card, rocBLAS ends the process at its first product, so this looks for them beforehand.
// `library_folder` holds librocblas.so, and `setting` is ROCBLAS_TENSILE_LIBPATH or null. AMD's packages keep the kernels
// in rocblas/library, and Debian's in rocblas/VERSION/library.
inline bool rocblas_has_kernels(const std::filesystem::path & library_folder, const char * setting, const std::string & card) {
  if (setting) return indexes_kernels(setting, card);
  std::error_code ignored;
  for (const auto & version : std::filesystem::directory_iterator(library_folder / "rocblas", ignored))
    if (indexes_kernels(version.path() / "library", card)) return true;
  return indexes_kernels(library_folder / "rocblas/library", card) || indexes_kernels(library_folder / "library", card);
}

}  // namespace luce::gpu::rocm
