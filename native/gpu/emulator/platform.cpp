// The emulated GPU, on the memory of ggml's CPU back end.
// It takes the kernels of a GeForce card, or of what LUCE_EMULATOR_CARD names: hopper, gfx906, gfx1151 or gfx1201.
// With LUCE_EMULATOR_FAULT=layout, AMD's matrix instruction has the layout of the other generation's.
// With LUCE_EMULATOR_LOCKABLE=bytes, it refuses to page-lock more than so many at a time, as WSL2 does.
#include <atomic>
#include <chrono>
#include <optional>
#include <stdexcept>

#include "addon/stock-products.h"
#include "gpu/generic/instructions.h"
#include "gpu/narrow.h"

namespace luce::gpu {
namespace {

float from_fp8(uint8_t byte) {
  const int exponent = byte >> 3 & 15, mantissa = byte & 7;
  const float size = (byte & 127) == 127 ? NAN : std::ldexp(exponent ? 8 + mantissa : 2 * mantissa, exponent - 10);
  return byte & 128 ? -size : size;
}

std::vector<float> operand(const void * data, const float * scales, size_t rows, size_t width, size_t stride) {
  std::vector<float> values(rows * width);
  for (size_t row = 0; row < rows; row++)
    for (size_t k = 0, at = row * stride; k < width; k++, at++)
      values[row * width + k] = scales ? scales[row] * from_fp8(static_cast<const uint8_t *>(data)[at])
                                       : float(static_cast<const _Float16 *>(data)[at]);
  return values;
}

std::atomic<size_t> locked_bytes = 0;

// It copies at once, so a slot that is filled again too early gives wrong results.
struct EagerPrefetcher final : Prefetcher {
  void fetch(int, const std::vector<Transfer> & transfers) override {
    for (const auto [to, from, bytes] : transfers) {
      const auto start = std::chrono::steady_clock::now();
      std::memcpy(to, from, bytes);
      bytes_per_second = bytes / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
  }
  void await(int) override {}
  void release(int) override {}
};

std::string setting(const char * variable) {
  const char * value = std::getenv(variable);
  return value ? value : "";
}

std::optional<AmdChip> chip_named(const std::string & card) {
  const bool faulty = setting("LUCE_EMULATOR_FAULT") == "layout";
  if (card == "gfx906") return AmdChip{64, MatrixInstruction::none, faulty};
  if (card == "gfx1151") return AmdChip{32, MatrixInstruction::rdna3, faulty};
  if (card == "gfx1201") return AmdChip{32, MatrixInstruction::rdna4, faulty};
  return {};
}

class Emulator final : public Gpu {
 public:
  Emulator() {
    const std::string card = setting("LUCE_EMULATOR_CARD");
    chip = chip_named(card);
    warpgroups = !generic && card == "hopper";
    multiprocessors = 4, capability = warpgroups ? 90 : 86;
    if (chip) stand_in_for(card);
    shared_bytes = (generic ? 64 : warpgroups ? 227 : 99) << 10;  // the least of any card that the kernels are for
    cache_bytes = 1 << 20;
    sums.resize(multiprocessors * partial_sums_per_block), counters.resize(multiprocessors * arrivals_per_block);
    passed.resize(multiprocessors * passed_sums_per_block);
    partial_sums = sums.data(), arrivals = counters.data(), passed_sums = passed.data();
  }

  bool multiply(const Gemm & gemm) override {
    if (!has_blas) return false;
    const auto weights = operand(gemm.weights, gemm.weight_scales, gemm.height, gemm.width, gemm.width);
    const auto inputs = operand(gemm.input, gemm.input_scales, gemm.rows, gemm.width, gemm.input_stride);
    for (size_t row = 0; row < size_t(gemm.rows); row++) {
      size_t at = row * gemm.out_stride;
      const float * input = inputs.data() + row * gemm.width;
      for (const float * w = weights.data(); w < weights.data() + weights.size(); w += gemm.width, at++) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int k = 0; k < gemm.width; k++) sum += w[k] * input[k];
        sum = gemm.factor * sum + (gemm.residual ? gemm.residual[at] : 0);
        if (gemm.half_out) static_cast<_Float16 *>(gemm.out)[at] = sum;
        else static_cast<float *>(gemm.out)[at] = sum;
      }
    }
    return true;
  }

  void widen_plain(const ggml_tensor * matrix, void * out) override {
    std::vector<float> values(ggml_nelements(matrix));
    if (matrix->type == GGML_TYPE_F32) std::copy_n(data_of<float>(matrix), values.size(), values.data());
    else ggml_get_type_traits(matrix->type)->to_float(matrix->data, values.data(), values.size());
    std::copy(values.begin(), values.end(), static_cast<_Float16 *>(out));
  }

  std::shared_ptr<void> allocate_locked(size_t bytes) override {
    const char * limit = std::getenv("LUCE_EMULATOR_LOCKABLE");
    if (limit && locked_bytes + bytes > std::stoull(limit)) return nullptr;
    locked_bytes += bytes;
    return {ggml_aligned_malloc(bytes), [bytes](void * memory) { ggml_aligned_free(memory, bytes), locked_bytes -= bytes; }};
  }
  std::unique_ptr<Prefetcher> open_prefetcher() override { return std::make_unique<EagerPrefetcher>(); }
  void copy_words(void * to, const void * from, size_t bytes) override { std::memcpy(to, from, bytes); }

  bool begin_capture() override { return false; }
  std::unique_ptr<Capture> end_capture() override { return nullptr; }

  void mark_time() override { marks.push_back(std::chrono::steady_clock::now()); }
  std::vector<float> take_times() override {
    std::vector<float> times;
    for (size_t i = 1; i < marks.size(); i++)
      times.push_back(std::chrono::duration<float, std::milli>(marks[i] - marks[i - 1]).count());
    marks.clear();
    return times;
  }

  uint64_t begin_range(const char *) override { return 0; }
  void end_range(uint64_t) override {}

 private:
  void start(const Launch & launch, Grid grid) override {
    if (grid.shared_bytes > shared_bytes) throw std::runtime_error("a kernel asks for too much shared memory");
    emulate(chip ? &*chip : nullptr, {unsigned(grid.x), unsigned(grid.y)}, grid.threads, grid.shared_bytes,
            [&] { launch.call_on_host(launch.kernel, launch.arguments); });
  }

  std::optional<AmdChip> chip;
  std::vector<float> sums;
  std::vector<unsigned> counters;
  std::vector<PassedSum> passed;
  std::vector<std::chrono::steady_clock::time_point> marks;
};

}  // namespace
}  // namespace luce::gpu

luce::Kernels * luce_open_kernels(ggml_backend_t) { return new luce::gpu::Emulator; }

// Among the products that a GPU's back end gives to the BLAS library are those of F32 weights by many rows.
bool luce_stock_needs_missing_blas(const luce::Kernels * kernels, ggml_backend_t, const ggml_tensor * node) {
  const bool calls_blas = node->op == GGML_OP_MUL_MAT && node->src[0]->type == GGML_TYPE_F32 && node->ne[1] > 16;
  return calls_blas && !static_cast<const luce::gpu::Gpu *>(kernels)->has_blas;
}
