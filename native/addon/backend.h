#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "ggml-cpp.h"
#include "ggml-cpu.h"

namespace luce {

template <class Function>
Function * extension(ggml_backend_dev_t device, const char * name) {
  return reinterpret_cast<Function *>(ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), name));
}

// A started ggml back end, with its own pool of threads if it computes on the CPU.
class Backend {
 public:
  Backend(ggml_backend_dev_t device, int threads) : backend(device ? ggml_backend_dev_init(device, nullptr) : nullptr) {
    if (!backend) throw std::runtime_error("the device did not start");
    const auto create = extension<decltype(ggml_threadpool_new)>(device, "ggml_threadpool_new");
    if (!create) return;
    ggml_threadpool_params params = ggml_threadpool_params_default(threads);
    threadpool.reset(create(&params), extension<decltype(ggml_threadpool_free)>(device, "ggml_threadpool_free"));
    extension<decltype(ggml_backend_cpu_set_threadpool)>(device, "ggml_backend_cpu_set_threadpool")(get(), threadpool.get());
    extension<void(ggml_backend_t, int)>(device, "ggml_backend_set_n_threads")(get(), threads);
  }

  // From now on each result of a product is one dot product of a weight row and an input row, however many rows there are.
  void use_dot_products() {
    const auto set = extension<void(ggml_backend_t, bool)>(ggml_backend_get_device(get()), "ggml_backend_cpu_set_use_ref");
    if (!set) throw std::runtime_error("the back end can't keep its products to one arithmetic");
    set(get(), true);
  }

  ggml_backend_t get() const { return backend.get(); }

 private:
  ggml_backend_ptr backend;
  std::shared_ptr<ggml_threadpool> threadpool;
};

}  // namespace luce
