// Named ranges for ROCm's profilers. Their library is an optional part of ROCm, so it is loaded only if it is there.
#pragma once

#include <dlfcn.h>

#include <cstdint>

namespace luce::gpu::vendor {

struct Roctx {
  uint64_t (*start)(const char *) = nullptr;
  void (*stop)(uint64_t) = nullptr;

  Roctx() {
    void * library = dlopen("librocprofiler-sdk-roctx.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) library = dlopen("libroctx64.so.4", RTLD_NOW | RTLD_LOCAL);
    if (!library) return;
    start = reinterpret_cast<decltype(start)>(dlsym(library, "roctxRangeStartA"));
    stop = reinterpret_cast<decltype(stop)>(dlsym(library, "roctxRangeStop"));
  }

  static const Roctx & loaded() {
    static const Roctx roctx;
    return roctx;
  }
};

inline uint64_t begin_range(const char * text) { return Roctx::loaded().start ? Roctx::loaded().start(text) : 0; }

inline void end_range(uint64_t range) {
  if (Roctx::loaded().stop) Roctx::loaded().stop(range);
}

}  // namespace luce::gpu::vendor
