// The product node. Few rows go to the narrow kernel. For many, the weights are widened to F16 in a workspace, side
// by side, and the BLAS library multiplies by all of them at once.
#include <stdexcept>

#include "gpu/fp8.h"

namespace luce::gpu {
namespace {

constexpr int warps = 8;

struct Pack {
  PackedMatrix matrix;
  const char * original;
};

__global__ void __launch_bounds__(32 * side_warps) pack_units(Pack op) {
  await_inputs();
  with_own_side(op.matrix, [&](auto tag, char * unit, int64_t row, int step, int side) {
    using Format = typename decltype(tag)::type;
    Format::pack(&as<uint8_t>(op.original + (row * op.matrix.steps + step) * (Format::unit_bytes / unit_rows)), unit, side);
  });
}

struct Widen {
  PackedMatrix matrix;
  uint16_t * out;
};

__global__ void __launch_bounds__(32 * side_warps) widen_units(Widen op) {
  release_next_kernel();
  with_own_side(op.matrix, [&](auto tag, const char * unit, int64_t row, int step, int side) {
    const typename decltype(tag)::type format(unit, side);
    uint16_t * out = op.out + (row * op.matrix.steps + step) * step_columns;
    await_inputs();
#pragma unroll
    for (int group = 0; group < 4; group++) {
      const Fragment f = format.group(group);
      store_global(out + column_of(side, group, 0), {f.at[0], f.at[1], f.at[2], f.at[3]});
    }
  });
}

struct Rescale {
  Product product;
  int height;
};

// The BLAS library knows nothing of the rows' scales. A warp mends its row if the scale is not 1, which is rare.
__global__ void __launch_bounds__(32 * warps) rescale_rows(Rescale op) {
  release_next_kernel();
  await_inputs();
  const Product & product = op.product;
  const int row = blockIdx.x * warps + warp_id();
  const float scale = row < product.rows ? product.input.scale(row) : 1;
  if (scale == 1) return;
#pragma unroll 4
  for (int i = 4 * lane_id(); i < op.height; i += 128) {
    const float4 base = product.residual.data ? as<float4>(product.residual.at(row) + i) : float4{};
    float4 & x = as<float4>(product.out.at(row) + i);
    x = {base.x + scale * (x.x - base.x), base.y + scale * (x.y - base.y), base.z + scale * (x.z - base.z),
         base.w + scale * (x.w - base.w)};
  }
}

}  // namespace

void Gpu::pack(ggml_tensor * tensor, const void * original) {
  const PackedMatrix matrix(tensor);
  run(pack_units, grid_of_sides(matrix), Pack{matrix, static_cast<const char *>(original)});
}

// Sources: the input, the residual, the workspace, then the matrices. A node of type F16 is always wide.
// Parameters: extent, a bit for each matrix that is packed, the most rows for the narrow kernel, its warps, and FP8.
void product(Gpu & gpu, const ggml_tensor * node, int rows) {
  const double * params = call_of(node).params;
  const Product op{HalfRows(node->src[0]), Floats::rows(node), Floats::rows(node->src[1]), rows};
  const std::vector<ggml_tensor *> matrices(node->src + 3, std::find(node->src + 3, std::end(node->src), nullptr));
  const int packed_bits = params[1], height = node->ne[0], width = op.input.width;
  const bool all_packed = packed_bits == (1 << matrices.size()) - 1, half_out = node->type == GGML_TYPE_F16;
  const auto packed = [&] { return std::vector<PackedMatrix>(matrices.begin(), matrices.end()); };
  if (rows == 0) return;
  if (rows <= params[2] && all_packed && !half_out)
    return by_family(gpu, [&](auto) { ampere::narrow_product(gpu, op, packed(), params[3]); },
                     [&] { generic::narrow_product(gpu, op, packed()); });

  Gemm gemm{node->src[2]->data,       op.input.data, op.residual.data, node->data, height, width, rows,
            op.input.row_bytes() / 2, half_out,      half_out ? 1 / half_result_scale : 1};
  if (params[4]) {
    by_family(gpu, [&](auto) { round_to_fp8(gpu, op, packed(), data_of<char>(node->src[2]), gemm); },
              [] { throw std::runtime_error("the generic kernels have no FP8 products"); });
  } else {
    uint16_t * next = data_of<uint16_t>(node->src[2]);
    for (size_t i = 0; i < matrices.size(); next += ggml_nelements(matrices[i++])) {
      if (packed_bits >> i & 1) gpu.run(widen_units, grid_of_sides(PackedMatrix(matrices[i])), Widen{PackedMatrix(matrices[i]), next});
      else gpu.widen_plain(matrices[i], next);
    }
  }
  gpu.multiply(gemm);
  if (!half_out) gpu.run(rescale_rows, {ceil_div(rows, warps), 1, 32 * warps, 0}, Rescale{op, height});
}

}  // namespace luce::gpu
