// The product node. A run of few rows takes the narrow kernel. For more, the weights are widened to F16 in a workspace,
// one matrix below the other, and the BLAS library multiplies by all of them at once; if all are in F16 already, by each
// where it lies. `ops/route.ts` in @luce/ggml decides where the one route ends and the other begins.
#include <stdexcept>

#include "gpu/fp8.h"

namespace luce::gpu {
namespace {

constexpr int warps = 8;

struct Widen {
  PackedMatrix matrix;
  uint16_t * out;
  int64_t to_second_term;  // in values, for F32
};

__global__ void __launch_bounds__(32 * side_warps) widen_units(Widen op) {
  release_next_kernel();
  with_warps_side(op.matrix, [&](const auto & format, int64_t row, int step, int side) {
    uint16_t * out = op.out + (row * op.matrix.steps + step) * step_columns;
    await_inputs();
#pragma unroll
    for (int i = 0; i < std::decay_t<decltype(format)>::fragments; i++) {
      const Fragment f = format.fragment(i);
      store_global(out + i / 4 * op.to_second_term + column_of(side, i % 4, 0), {f.at[0], f.at[1], f.at[2], f.at[3]});
    }
  });
}

struct Finish {
  Product product;
  int height, second_terms;
};

// A warp finishes one row of the BLAS library's result. It adds the products by F32 weights' second terms to the
// columns before them, and applies the input row's scale, which is nearly always 1.
__global__ void __launch_bounds__(32 * warps) finish_rows(Finish op) {
  release_next_kernel();
  await_inputs();
  const Product & product = op.product;
  const int row = blockIdx.x * warps + warp_id();
  if (row >= product.rows) return;
  const float scale = product.input.scale(row);
  for (int i = op.height - op.second_terms + lane_id(); i < op.height; i += 32) product.out.at(row)[i] += product.out.at(row)[i + op.second_terms];
  if (scale == 1) return;
  __syncwarp();
#pragma unroll 4
  for (int i = 4 * lane_id(); i < op.height; i += 128) {
    const float4 base = product.residual.data ? as<float4>(product.residual.at(row) + i) : float4{};
    float4 & x = as<float4>(product.out.at(row) + i);
    x = {base.x + scale * (x.x - base.x), base.y + scale * (x.y - base.y), base.z + scale * (x.z - base.z),
         base.w + scale * (x.w - base.w)};
  }
}

void multiply_halves(Gpu & gpu, const Gemm & gemm, int exact_columns = 0) {
  by_family(gpu, [&](auto) { gpu.multiply(gemm); }, [&] { generic::wide_product(gpu, gemm, exact_columns); });
}

void multiply_in_place(Gpu & gpu, Gemm gemm, const std::vector<ggml_tensor *> & matrices) {
  for (const ggml_tensor * matrix : matrices) {
    gemm.weights = matrix->data, gemm.height = matrix->ne[1];
    multiply_halves(gpu, gemm);
    gemm.out = static_cast<char *>(gemm.out) + gemm.height * (gemm.half_out ? 2 : 4);
  }
}

std::vector<ggml_tensor *> matrices_of(const ggml_tensor * node) { return {node->src + 3, std::find(node->src + 3, std::end(node->src), nullptr)}; }

// Empty unless a node's run of so many rows takes the narrow kernel.
std::vector<PackedMatrix> narrow_matrices_of(const ggml_tensor * node, int rows) {
  if (!node || (call_of(node).op == Op::product && rows > call_of(node).params[2])) return {};
  const std::vector<ggml_tensor *> matrices = matrices_of(node);
  return {matrices.begin(), matrices.end()};
}

}  // namespace

// Sources: the input, the residual, the workspace if a run may need one, then the matrices. Those in F32 come last, and
// the node then has their columns twice, the second time as room for the wide route's second terms.
// Parameters: extent, a bit for each matrix that is packed, the most rows for the narrow kernel, its warps, and FP8.
void product(Gpu & gpu, const ggml_tensor * node, int rows, const ggml_tensor * next) {
  const double * params = call_of(node).params;
  const int packed_bits = params[1], narrow_rows = params[2], narrow_warps = params[3];
  const bool fp8 = params[4], half_out = node->type == GGML_TYPE_F16;
  const Product op{HalfRows(node->src[0]), Floats::rows(node), Floats::rows(node->src[1]), rows};
  const std::vector<ggml_tensor *> matrices = matrices_of(node);
  const auto packed = [&] { return std::vector<PackedMatrix>(matrices.begin(), matrices.end()); };
  if (rows == 0) return;
  if (rows <= narrow_rows)
    return by_family(gpu, [&](auto) { ampere::narrow_product(gpu, op, packed(), narrow_warps, narrow_matrices_of(next, rows)); },
                     [&] { generic::narrow_product(gpu, op, packed()); });

  int height = 0;
  for (const ggml_tensor * matrix : matrices) height += matrix->ne[1];
  const int width = op.input.width, second_terms = node->ne[0] - height;
  char * workspace = data_of<char>(node->src[2]);
  Gemm gemm{workspace, op.input.data, op.residual.data, node->data, int(node->ne[0]), width, rows, op.input.row_bytes() / 2,
            int(node->ne[0]), half_out, half_out ? 1 / half_result_scale : 1};
  if (!workspace) {
    multiply_in_place(gpu, gemm, matrices);
  } else if (fp8) {
    by_family(gpu, [&](auto) { round_to_fp8(gpu, op, packed(), workspace, gemm); },
              [] { throw std::runtime_error("the generic kernels have no FP8 products"); });
    gpu.multiply(gemm);
  } else {
    uint16_t * next = reinterpret_cast<uint16_t *>(workspace);
    for (size_t i = 0; i < matrices.size(); next += ggml_nelements(matrices[i++])) {
      const PackedMatrix matrix(matrices[i]);
      if (packed_bits >> i & 1) gpu.run(widen_units, grid_of_sides(matrix), Widen{matrix, next, int64_t(second_terms) * width});
      else gpu.widen_plain(matrices[i], next);
    }
    multiply_halves(gpu, gemm, 2 * second_terms);
  }
  if (!half_out) gpu.run(finish_rows, {ceil_div(rows, warps), 1, 32 * warps, 0}, Finish{op, height, second_terms});
}

// A narrow product of one row that computes its input too. Sources: x, the residual, the gate, the matrices, and as the
// ninth the norm's weight. Parameters: extent, the activation's mode, and epsilon.
void lone_row(Gpu & gpu, const ggml_tensor * node, int rows, const ggml_tensor * next) {
  if (rows == 0) return;
  by_family(gpu, [&](auto) { ampere::lone_row_product(gpu, node, narrow_matrices_of(node, 1), narrow_matrices_of(next, 1)); },
            [] { throw std::runtime_error("the generic kernels have no product for a lone row"); });
}

}  // namespace luce::gpu
