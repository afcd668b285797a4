// The CPU kernels for this processor. The addon holds one set; a portable build has faster ones in libraries beside it.
#pragma once

#include <dlfcn.h>

#include "cpu/kernels.h"

namespace luce {

inline const cpu::Kernels & cpu_kernels() {
  static const cpu::Kernels * best = [] {
#ifdef LUCE_CPU_VARIANTS
    const char * name = __builtin_cpu_supports("x86-64-v4")   ? "libluce-cpu-v4.so"
                        : __builtin_cpu_supports("x86-64-v3") ? "libluce-cpu-v3.so"
                                                              : nullptr;
    if (void * library = name ? dlopen(name, RTLD_NOW | RTLD_LOCAL) : nullptr)
      return reinterpret_cast<decltype(&luce_cpu_kernels)>(dlsym(library, "luce_cpu_kernels"))();
#endif
    return luce_cpu_kernels();
  }();
  return *best;
}

}  // namespace luce
