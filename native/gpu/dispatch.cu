// From a node to its kernels.
#include <stdexcept>

#include "gpu/gpu.h"

namespace luce::gpu {

void Gpu::launch(const ggml_tensor * node, const int32_t * extents, const ggml_tensor * next_product) {
  const int extent = call_of(node).params[0];
  const auto rows = [&] { return extent < 0 ? int(node->ne[1]) : extents[extent]; };
  const auto live = [&] { return Live{extents[extent], extents[extent + 1], extents[extent + 2]}; };
  const auto lacking = [&] { throw std::runtime_error(std::string("the generic kernels have no ") + node->name); };
  switch (call_of(node).op) {
    case Op::attention_prepare: return attention_prepare(*this, AttentionPrepare(node), live());
    case Op::paged_attention: return paged_attention(*this, PagedAttention(node), live());
    case Op::full_attention:
      return by_family(*this, [&](auto) { ampere::full_attention(*this, FullAttention(node)); },
                       [&] { generic::full_attention(*this, FullAttention(node)); });
    case Op::round_input:
      return by_family(*this, [&](auto) { tiled::round_input(*this, node, rows()); }, [&] { generic::round_input(*this, node, rows()); });
    case Op::round_weights: return by_family(*this, [&](auto) { tiled::round_weights(*this, node); }, lacking);
    case Op::tiled_product:
      return by_family(*this, [&](auto) { tiled::product(*this, node, rows()); }, [&] { generic::tiled_product(*this, node, rows()); });
    case Op::tiled_expert_product:
      return by_family(*this, [&](auto) { tiled::expert_product(*this, node, rows()); },
                       [&] { generic::tiled_expert_product(*this, node, rows()); });
    case Op::plane_rope: return plane_rope(*this, PlaneRope(node));
    case Op::causal_conv: return causal_conv(*this, CausalConv(node), live());
    case Op::block_conv: return block_conv(*this, BlockConv(node), rows());
    case Op::gated_delta:
      delta_decode(*this, GatedDelta(node), live());
      return delta_prompts(*this, GatedDelta(node), live());
    case Op::edit_logits: return edit_logits(*this, EditLogits(node), rows());
    case Op::sample: return sample(*this, Sample(node), rows());
    case Op::halve: return halve(*this, node, rows());
    case Op::product: return product(*this, node, rows(), next_product);
    case Op::lone_row: return lone_row(*this, node, rows(), next_product);
    case Op::lone_row_hidden: return by_family(*this, [&](auto) { ampere::lone_row_hidden(*this, node, rows()); }, lacking);
    case Op::lone_row_results: return by_family(*this, [&](auto) { ampere::lone_row_results(*this, node, rows()); }, lacking);
    case Op::route: return route(*this, node, extents[extent]);
    case Op::expert_product: return expert_product(*this, node, extents[extent]);
    case Op::combine_experts: return combine_experts(*this, node, extents[extent]);
    case Op::ask_host: return ask_host(*this, node, extents[extent]);
    case Op::fetch_experts: return fetch_experts(*this, node, extents[extent]);
    case Op::scratch: return;
    case Op::few_rows: throw std::runtime_error("fewRows is for the CPU");
  }
}

}  // namespace luce::gpu
