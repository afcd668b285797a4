// The node of a grouped product. Packed stacks are multiplied as they lie. For a stack of any other type, a few jobs at
// a time have their experts gathered and then widened to F16 by ggml, all on the stream, so the step can still be
// captured and the stack can still be cached.
#include "gpu/experts.h"

namespace luce::gpu {
namespace {

constexpr int threads = 256, gather_blocks = 16;

struct Gather {
  Grouped grouped;
  const char *resident, *on_host;
  char * to;
  int64_t expert_bytes;
};

// A row of the grid copies its job's expert, from the device or across the bus. The shared expert is always packed.
__global__ void __launch_bounds__(threads) gather_experts(Gather op) {
  release_next_kernel();
  await_inputs();
  if (!op.grouped.has_job()) return;
  const ExpertJob job = op.grouped.job();
  if (job.store == ExpertJob::shared) return;
  const char * from = job.store == ExpertJob::resident ? op.resident + job.index * op.expert_bytes
                                                       : op.on_host + op.grouped.routing.fetched[job.index] * op.expert_bytes;
#pragma unroll 4
  for (int at = 16 * (blockIdx.x * threads + threadIdx.x); at < op.expert_bytes; at += 16 * threads * gather_blocks)
    as<uint4>(op.to + blockIdx.y * op.expert_bytes + at) = as<uint4>(from + at);
}

// `count` matrices with the shape of `like`, at `workspace`, which moves past them.
ggml_tensor take_stack(char *& workspace, const ggml_tensor * like, ggml_type type, int count) {
  ggml_tensor stack = *like;
  stack.type = type, stack.data = workspace, stack.ne[2] = count;
  stack.nb[0] = ggml_type_size(type), stack.nb[1] = ggml_row_size(type, stack.ne[0]);
  stack.nb[2] = stack.nb[1] * stack.ne[1], stack.nb[3] = stack.nb[2] * count;
  workspace += stack.nb[3];
  return stack;
}

ExpertStack widen_for_jobs(Gpu & gpu, const Grouped & op, int jobs, const ggml_tensor * resident, const ggml_tensor * on_host, char *& workspace) {
  const ggml_tensor gathered = take_stack(workspace, resident, resident->type, jobs);
  const ggml_tensor widened = take_stack(workspace, resident, GGML_TYPE_F16, jobs);
  gpu.run(gather_experts, {gather_blocks, jobs, threads, 0},
          Gather{op, data_of<char>(resident), data_of<char>(on_host), data_of<char>(&gathered), int64_t(resident->nb[2])});
  gpu.widen_plain(&gathered, widened.data);
  ExpertStack stack(&widened);
  stack.by_job = true;
  return stack;
}

}  // namespace

// Sources: the routing, the input, the workspace, then for each of one or two matrices its resident, shared and fetched
// experts. A matrix in ggml's layout has all experts on the host in place of the fetched ones. The input has a row for
// each entry, or for each row of the step.
// Parameters: extent, a bit for each matrix in ggml's layout, and the jobs that the workspace holds.
void expert_product(Gpu & gpu, const ggml_tensor * node, int rows) {
  const int plain_bits = call_of(node).params[1];
  const auto source = [&](int matrix, int store) { return node->src[3 + 3 * matrix + store]; };
  Grouped op{Routing(node->src[0]), HalfRows(node->src[1]), int(node->ne[1] / node->src[1]->ne[1]), {},
             int(source(0, 0)->ne[1]), int(node->ne[0]), data_of<uint16_t>(node)};
  for (int i = 0; i < 6; i++) op.stacks[i / 3][i % 3] = ExpertStack(source(i / 3, i % 3));
  const int job_rows = rows_per_job(gpu, node->src[0], rows), all_jobs = most_jobs(op.routing, rows, job_rows);
  const int jobs_at_once = plain_bits ? call_of(node).params[2] : all_jobs;
  for (; op.first_job < all_jobs; op.first_job += jobs_at_once) {
    const int jobs = std::min(jobs_at_once, all_jobs - op.first_job);
    char * workspace = data_of<char>(node->src[2]);
    for (int matrix = 0; matrix < 2; matrix++)
      if (plain_bits >> matrix & 1)
        op.stacks[matrix][ExpertJob::resident] = op.stacks[matrix][ExpertJob::fetched] =
            widen_for_jobs(gpu, op, jobs, source(matrix, ExpertJob::resident), source(matrix, ExpertJob::fetched), workspace);
    by_family(gpu, [&](auto) { ampere::expert_product(gpu, op, job_rows, jobs); }, [&] { generic::expert_product(gpu, op, job_rows, jobs); });
  }
}

}  // namespace luce::gpu
