// What launching Luce's kernels needs of a platform.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>

#include "gpu/warp.h"
#include "ops/edit-logits.h"
#include "ops/kernels.h"
#include "ops/ops.h"

namespace luce::gpu {

constexpr int q8_block_bytes = 34;  // an F16 step, then 32 signed bytes

LUCE_SHARED constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }

struct Grid {
  int x, y, threads, shared_bytes;
};

// out[rows × height] = factor · input[rows × width] · weightsᵀ + residual. Strides count elements.
struct Gemm {
  const void *weights, *input;
  const float * residual;  // may be null
  void * out;
  int height, width, rows, input_stride, out_stride;  // with a residual, `out_stride` is `height`
  bool half_out;  // F16, not F32
  float factor;
  // Null: the operands are F16. Otherwise they are E4M3, and each of their rows has a scale.
  const float *weight_scales = nullptr, *input_scales = nullptr;
};

// Products, attention and DeltaNet's prompts have two families of kernels: `ampere`, for the tensor cores and
// asynchronous copies of that architecture and later ones, and `generic`, for any card. AMD has only the second.
#ifdef __HIPCC__
constexpr bool has_ampere_kernels = false;
#else
constexpr bool has_ampere_kernels = true;
#endif

inline bool generic_is_asked_for() {
  const char * family = std::getenv("LUCE_KERNELS");
  return family && std::string(family) == "generic";
}

// For RDNA1 to RDNA3, rocBLAS has no tuned kernel that gives F32 results of F16 operands. `capability` is as in `Kernels`.
inline bool rocblas_wants_half_results(int capability) { return capability >= 1000 && capability < 1200; }

// A sum on its way from one block to another. It travels in one word with the sign that it is there, so no fence is needed.
struct PassedSum {
  unsigned long long word;

  LUCE_DEVICE void give(float sum) volatile { word = 1ull << 32 | __float_as_uint(sum); }
  // Waits for it, and leaves the place empty.
  LUCE_DEVICE float take() volatile {
    unsigned long long seen;
    do seen = word;
    while (!seen);
    word = 0;
    return __uint_as_float(unsigned(seen));
  }
};

struct Gpu : Kernels {
  int shared_bytes = 0;  // the most that a block can have
  int cache_bytes = 0;   // of the cache that all multiprocessors share
  // The BLAS library may have no kernels for the card, or tuned ones only for results in F16. Both bear on the generic
  // family alone.
  bool has_blas = true, blas_wants_half_results = false;
  // For work that blocks share. The counters and the passed sums are zero between launches.
  float * partial_sums = nullptr;
  unsigned * arrivals = nullptr;
  PassedSum * passed_sums = nullptr;

  Gpu() { generic = !has_ampere_kernels || generic_is_asked_for(); }

  // Takes the routes of an AMD card, such as "gfx1151", with AMD's own packages of ROCm 7, whose rocBLAS lacks gfx906.
  void stand_in_for(const std::string & card) {
    capability = card.rfind("gfx", 0) == 0 ? std::atoi(card.c_str() + 3) : 0;
    if (capability == 0) throw std::runtime_error(card + " is not the name of an AMD card, such as gfx1151");
    generic = true, has_blas = capability != 906, blas_wants_half_results = rocblas_wants_half_results(capability);
  }

  void launch(const ggml_tensor * node, const int32_t * extents, const ggml_tensor * next_product) final;
  void pack(ggml_tensor * matrix, const void * original) final;
  void pack_from_host(const void * from, ggml_tensor * stack, size_t offset, size_t size) final;

  // By the BLAS library. In the generic family it gives false if that lacks the card or the types.
  virtual bool multiply(const Gemm & gemm) = 0;
  // A matrix in ggml's own layout to F16.
  virtual void widen_plain(const ggml_tensor * matrix, void * out) = 0;

  template <class Arguments>
  void run(void (*kernel)(Arguments), Grid grid, Arguments arguments) {
    if (grid.x == 0 || grid.y == 0) return;
    const auto call = [](void * f, void * a) { reinterpret_cast<void (*)(Arguments)>(f)(*static_cast<Arguments *>(a)); };
    start({reinterpret_cast<void *>(kernel), &arguments, call}, grid);
  }

 protected:
  struct Launch {
    void * kernel;
    void * arguments;
    void (*call_on_host)(void * kernel, void * arguments);  // for the emulator
  };
  virtual void start(const Launch & launch, Grid grid) = 0;
};

// How much of a batch is in use.
struct Live {
  int rows, segments, pieces;
};

void attention_prepare(Gpu & gpu, const AttentionPrepare & op, Live live);
void paged_attention(Gpu & gpu, const PagedAttention & op, Live live);
void plane_rope(Gpu & gpu, const PlaneRope & op);
void causal_conv(Gpu & gpu, const CausalConv & op, Live live);
void block_conv(Gpu & gpu, const BlockConv & op, int rows);
void delta_decode(Gpu & gpu, const GatedDelta & op, Live live);
void delta_prompts(Gpu & gpu, const GatedDelta & op, Live live);
void edit_logits(Gpu & gpu, const EditLogits & op, int rows);
void sample(Gpu & gpu, const Sample & op, int rows);
void halve(Gpu & gpu, const ggml_tensor * node, int rows);
void product(Gpu & gpu, const ggml_tensor * node, int rows, const ggml_tensor * next);
void lone_row(Gpu & gpu, const ggml_tensor * node, int rows, const ggml_tensor * next);
void route(Gpu & gpu, const ggml_tensor * node, int rows);
void expert_product(Gpu & gpu, const ggml_tensor * node, int rows);
void combine_experts(Gpu & gpu, const ggml_tensor * node, int rows);
void ask_host(Gpu & gpu, const ggml_tensor * node, int rows);
void fetch_experts(Gpu & gpu, const ggml_tensor * node, int rows);

namespace ampere {
void delta_chunks(Gpu & gpu, const GatedDelta & op, Live live);
void full_attention(Gpu & gpu, const FullAttention & op);
void lone_row_hidden(Gpu & gpu, const ggml_tensor * node, int rows);
void lone_row_results(Gpu & gpu, const ggml_tensor * node, int rows);
}

namespace generic {
void delta_chunks(Gpu & gpu, const GatedDelta & op, Live live);
void full_attention(Gpu & gpu, const FullAttention & op);
// The result's last `exact_columns` are never rounded to F16 on the way.
void wide_product(Gpu & gpu, const Gemm & gemm, int exact_columns);
// Products in bytes, for gfx906.
void round_input(Gpu & gpu, const ggml_tensor * node, int rows);
void tiled_product(Gpu & gpu, const ggml_tensor * node, int rows);
void tiled_expert_product(Gpu & gpu, const ggml_tensor * node, int rows);
}

// Products of more than a few rows, which belong to the `ampere` family.
namespace tiled {
void round_input(Gpu & gpu, const ggml_tensor * node, int rows);
void round_weights(Gpu & gpu, const ggml_tensor * node);
void product(Gpu & gpu, const ggml_tensor * node, int rows);
void expert_product(Gpu & gpu, const ggml_tensor * node, int rows);
}

// Calls `ampere` or `generic`. The first takes a dummy argument, so that it is compiled only where its kernels are.
template <class Ampere, class Generic>
void by_family(const Gpu & gpu, Ampere ampere, Generic generic) {
  if constexpr (has_ampere_kernels)
    if (!gpu.generic) return ampere(0);
  generic();
}

}  // namespace luce::gpu
