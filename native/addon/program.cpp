#include "addon/program.h"

#include <algorithm>
#include <stdexcept>

#include "addon/cpu-variant.h"
#include "addon/guard.h"
#include "ops/experts.h"

namespace luce {
namespace {

struct Node {
  Program & program;
  const TensorsById & stored;
  ggml_context * c;
  ggml_type type;
  int64_t ne[4];
  ggml_tensor * s[GGML_MAX_SRC];
  int sources;
  const double * p;
  int params;
};

template <Op op, ggml_custom_op_t cpu::Kernels::* kernel = nullptr>
ggml_tensor * custom(Node & n) {
  Call & call = n.program.calls.emplace_back(Call{op, {}});
  std::copy_n(n.p, std::min<size_t>(n.params, std::size(call.params)), call.params);
  ggml_custom_op_t cpu_kernel = nullptr;
  if constexpr (kernel != nullptr) cpu_kernel = cpu_kernels().*kernel;
  return ggml_custom_4d(n.c, n.type, n.ne[0], n.ne[1], n.ne[2], n.ne[3], n.s, n.sources, cpu_kernel, GGML_N_TASKS_MAX,
                        &call);
}

template <ggml_tensor * (*make)(ggml_context *, ggml_tensor *)>
ggml_tensor * unary(Node & n) {
  return make(n.c, n.s[0]);
}

template <ggml_tensor * (*make)(ggml_context *, ggml_tensor *, ggml_tensor *)>
ggml_tensor * binary(Node & n) {
  return make(n.c, n.s[0], n.s[1]);
}

ggml_tensor * stored(Node & n) {
  const auto found = n.stored.find(int(n.p[0]));
  if (found == n.stored.end()) throw std::runtime_error("the graph reads a tensor that is not allocated");
  return found->second;
}

ggml_tensor * input(Node & n) {
  ggml_tensor * tensor = ggml_new_tensor(n.c, n.type, 4, n.ne);
  ggml_set_input(tensor);
  n.program.inputs.push_back(tensor);
  return tensor;
}

// ggml has no view of another type, so this makes the smallest view that it has, and then describes it anew.
ggml_tensor * view_as_floats(Node & n) {
  ggml_tensor * floats = ggml_view_1d(n.c, n.s[0], ggml_blck_size(n.s[0]->type), n.p[0]);
  floats->type = GGML_TYPE_F32;
  for (int i = 0; i < GGML_MAX_DIMS; i++) floats->ne[i] = n.ne[i], floats->nb[i] = i ? n.p[i] : sizeof(float);
  return floats;
}

ggml_tensor * view(Node & n) {
  if (n.type != n.s[0]->type) return view_as_floats(n);
  return ggml_view_4d(n.c, n.s[0], n.ne[0], n.ne[1], n.ne[2], n.ne[3], n.p[1], n.p[2], n.p[3], n.p[0]);
}

ggml_tensor * mul_mat(Node & n) {
  ggml_tensor * product = ggml_mul_mat(n.c, n.s[0], n.s[1]);
  ggml_prec_set_acc(product, GGML_PREC_F32);  // sums of real activations overflow F16
  return product;
}

ggml_tensor * rope(Node & n) {
  return ggml_rope_ext(n.c, n.s[0], n.s[1], n.s[2], n.p[0], n.p[2] ? GGML_ROPE_TYPE_NORMAL : GGML_ROPE_TYPE_NEOX, 0,
                       n.p[1], 1, 0, 1, 0, 0);
}

ggml_tensor * vision_rope(Node & n) {
  const int quarter = n.ne[0] / 4;
  int sections[] = {quarter, quarter, quarter, quarter};
  return ggml_rope_multi(n.c, n.s[0], n.s[1], nullptr, 2 * quarter, sections, GGML_ROPE_TYPE_VISION, 0, n.p[0], 1, 0, 1, 0, 0);
}

const struct {
  const char * name;
  ggml_tensor * (*make)(Node &);
} operations[] = {
    {"stored", stored},
    {"input", input},
    {"view", view},
    {"permute", [](Node & n) { return ggml_permute(n.c, n.s[0], n.p[0], n.p[1], n.p[2], n.p[3]); }},
    {"contiguous", unary<ggml_cont>},
    {"cast", [](Node & n) { return ggml_cast(n.c, n.s[0], n.type); }},
    {"copy", binary<ggml_cpy>},
    {"concat", [](Node & n) { return ggml_concat(n.c, n.s[0], n.s[1], n.p[0]); }},
    {"pad", [](Node & n) { return ggml_pad(n.c, n.s[0], n.p[0], 0, 0, 0); }},
    {"fill", [](Node & n) { return ggml_fill(n.c, n.s[0], n.p[0]); }},
    {"getRows", binary<ggml_get_rows>},
    {"setRows", [](Node & n) { return ggml_set_rows(n.c, n.s[0], n.s[1], n.s[2]); }},
    {"add", binary<ggml_add>},
    {"sub", binary<ggml_sub>},
    {"mul", binary<ggml_mul>},
    {"scale", [](Node & n) { return ggml_scale_bias(n.c, n.s[0], n.p[0], n.p[1]); }},
    {"silu", unary<ggml_silu>},
    {"gelu", unary<ggml_gelu_erf>},
    {"sigmoid", unary<ggml_sigmoid>},
    {"softplus", unary<ggml_softplus>},
    {"step", unary<ggml_step>},
    {"log", unary<ggml_log>},
    {"swiglu", binary<ggml_swiglu_split>},
    {"rmsNorm", [](Node & n) { return ggml_rms_norm(n.c, n.s[0], n.p[0]); }},
    {"layerNorm", [](Node & n) { return ggml_norm(n.c, n.s[0], n.p[0]); }},
    {"softmax", [](Node & n) { return ggml_soft_max_ext(n.c, n.s[0], nullptr, n.p[0], 0); }},
    {"maskFuture", [](Node & n) { return ggml_diag_mask_inf(n.c, n.s[0], n.p[0]); }},
    {"sum", unary<ggml_sum_rows>},
    {"cumulativeSum", unary<ggml_cumsum>},
    {"rank", [](Node & n) { return ggml_argsort(n.c, n.s[0], GGML_SORT_ORDER_DESC); }},
    {"mulMat", mul_mat},
    {"mulMatId", [](Node & n) { return ggml_mul_mat_id(n.c, n.s[0], n.s[1], n.s[2]); }},
    {"rope", rope},
    {"visionRope", vision_rope},
    {"ssmConv", binary<ggml_ssm_conv>},
    {"deltaNet", [](Node & n) { return ggml_gated_delta_net(n.c, n.s[0], n.s[1], n.s[2], n.s[3], n.s[4], n.s[5], 1); }},
    {"attentionPrepare", custom<Op::attention_prepare, &cpu::Kernels::attention_prepare>},
    {"pagedAttention", custom<Op::paged_attention, &cpu::Kernels::paged_attention>},
    {"causalConv", custom<Op::causal_conv, &cpu::Kernels::causal_conv>},
    {"blockConv", custom<Op::block_conv, &cpu::Kernels::block_conv>},
    {"gatedDelta", custom<Op::gated_delta, &cpu::Kernels::gated_delta>},
    {"editLogits", custom<Op::edit_logits, &cpu::Kernels::edit_logits>},
    {"sample", custom<Op::sample, &cpu::Kernels::sample>},
    {"fewRows", custom<Op::few_rows, &cpu::Kernels::few_rows>},
    {"fullAttention", custom<Op::full_attention>},
    {"planeRope", custom<Op::plane_rope>},
    {"halve", custom<Op::halve>},
    {"product", custom<Op::product>},
    {"loneRow", custom<Op::lone_row>},
    {"loneRowHidden", custom<Op::lone_row_hidden>},
    {"loneRowResults", custom<Op::lone_row_results>},
    {"roundInput", custom<Op::round_input>},
    {"roundWeights", custom<Op::round_weights>},
    {"tiledProduct", custom<Op::tiled_product>},
    {"tiledExpertProduct", custom<Op::tiled_expert_product>},
    {"route", custom<Op::route>},
    {"expertProduct", custom<Op::expert_product>},
    {"combineExperts", custom<Op::combine_experts>},
    {"askHost", custom<Op::ask_host>},
    {"fetchExperts", custom<Op::fetch_experts>},
    {"scratch", custom<Op::scratch>},
    {"beginStreamed", custom<Op::scratch>},
    {"endStreamed", custom<Op::scratch>},
};

constexpr size_t least_words_per_node = 9;

}  // namespace

std::vector<std::string> operation_names() {
  std::vector<std::string> names;
  for (const auto & operation : operations) names.push_back(operation.name);
  return names;
}

bool Program::begins_streamed(const ggml_tensor * node) const {
  return std::any_of(streamed.begin(), streamed.end(), [&](const StreamedLayer & layer) { return layer.begin == node; });
}

void Program::build(const TensorsById & tensors) {
  captures.clear();
  arena_epoch = 0;
  nodes.clear(), inputs.clear(), outputs.clear(), calls.clear(), declined.clear(), streamed.clear();
  const size_t most = code.size() / least_words_per_node + 1;
  context.reset(ggml_init({most * ggml_tensor_overhead() + ggml_graph_overhead_custom(most, false), nullptr, true}));
  graph = ggml_new_graph_custom(context.get(), most, false);

  guarded([&] {
    for (const double * word = code.data(); word < code.data() + code.size();) {
      const auto & operation = operations[int(*word++)];
      const bool is_output = *word++;
      Node node{*this, tensors, context.get(), ggml_type(int(*word++)), {}, {}, 0, nullptr, 0};
      for (int64_t & size : node.ne) size = *word++;
      node.sources = *word++;
      for (int i = 0; i < node.sources; i++, word++) node.s[i] = *word < 0 ? nullptr : nodes.at(size_t(*word));
      node.params = *word++;
      node.p = word;
      word += node.params;

      ggml_tensor * tensor = nodes.emplace_back(operation.make(node));
      if (!std::equal(node.ne, node.ne + 4, tensor->ne) || tensor->type != node.type)
        throw std::runtime_error(std::string("ggml gives another shape or type for ") + operation.name);
      if (operation.make == stored) continue;
      ggml_set_name(tensor, operation.name);
      if (is_output) ggml_set_output(outputs.emplace_back(tensor));
      ggml_build_forward_expand(graph, tensor);
    }
  });
  cuts = {0};
  for (int i = 0; i < graph->n_nodes; i++) {
    const ggml_tensor * node = graph->nodes[i];
    const bool begins = !std::strcmp(node->name, "beginStreamed"), ends = !std::strcmp(node->name, "endStreamed");
    if (ends) streamed.emplace_back(graph->nodes[cuts.back()], node);
    if (begins || ends || waits_for_host(node)) cuts.push_back(i);
  }
  cuts.push_back(graph->n_nodes);
}

}  // namespace luce
