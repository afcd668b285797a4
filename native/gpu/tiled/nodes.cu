// The nodes of tiled products: one for dense matrices, and one for experts.
#include "gpu/experts.h"
#include "gpu/tiled/work.h"

namespace luce::gpu::tiled {
namespace {

Source source_of(const ggml_tensor * matrix) { return {PackedMatrix(matrix), row_factors_of(matrix)}; }

Work work_for(const ggml_tensor * node, const ggml_tensor * input, bool gated) {
  Work work;
  work.input = TiledInput(input), work.gated = gated;
  work.out = data_of<char>(node), work.bfloat_out = node->type == GGML_TYPE_BF16, work.out_stride = node->ne[0];
  return work;
}

void number_tiles(Work & work) {
  work.weight_tiles = 0;
  for (int i = 0, column = 0; work.sources[i].matrix.data && !(work.gated && i > 0); column += unit_rows * work.sources[i++].matrix.units) {
    Source & source = work.sources[i];
    source.first_tile = work.weight_tiles, source.first_column = column;
    work.weight_tiles += ceil_div(source.matrix.units, work.tile_units());
  }
}

void cut_rows(Work & work, int tile_rows) { work.tile_rows = tile_rows, work.row_tiles = ceil_div(work.rows, tile_rows); }

// Splitting a tile would change the order of its sums. So an exact device takes smaller tiles where that fills the card.
void choose_whole_tiles(const Gpu & gpu, Work & work, int multiple) {
  // Converting a tile's weights takes about as long as multiplying this many input rows.
  constexpr int conversion_rows = 96;
  const auto time = [&](int tile_rows) {
    return ceil_div(work.weight_tiles * ceil_div(work.rows, tile_rows), gpu.multiprocessors) * (conversion_rows + tile_rows);
  };
  for (int tile_rows = work.tile_rows - multiple; tile_rows > 0; tile_rows -= multiple)
    if (time(tile_rows) < time(work.tile_rows)) cut_rows(work, tile_rows);
  if (work.rows <= few_tile_rows) {
    cut_rows(work, work.rows <= least_tile_rows ? least_tile_rows : few_tile_rows);
    work.short_tiles = !work.gated && 2 * work.weight_tiles <= gpu.multiprocessors;
    number_tiles(work);
  }
  work.whole_tiles = work.weight_tiles * work.row_tiles;
}

// Splits the tiles of the last, partial wave so that it ends soonest. The workspace limits how many parts there can be.
void split_last_wave(Work & work, int blocks, size_t workspace_bytes) {
  const int tiles = work.weight_tiles * work.row_tiles, rest = tiles % blocks;
  const int room = workspace_bytes / (4 * tile_rows * work.tile_rows);
  // In steps. Passing a part's sums through memory takes about as long as a step for every 160 input rows.
  const auto time = [&](int parts) {
    return ceil_div(rest * parts, blocks) * (ceil_div(work.steps(), parts) + 1.f) + (parts > 1 ? parts * (0.3f + work.tile_rows / 160.f) : 0);
  };
  for (int parts = 2; rest > 0 && parts <= work.steps() && rest * parts <= room; parts++)
    if (time(parts) < time(work.parts)) work.parts = parts;
  work.whole_tiles = work.parts > 1 ? tiles - rest : tiles;
}

}  // namespace

// Sources: the input, the residual, the workspace, then the matrices, which all take one form. Their results lie side by
// side in F32. A node in BF16 has two matrices, and gives silu(first) ⊙ second. If the input has outliers set apart, there
// is one matrix, and source 5 has it as it was packed. Parameters: extent, and the form.
void product(Gpu & gpu, const ggml_tensor * node, int rows) {
  if (rows == 0) return;
  Work work = work_for(node, node->src[0], node->type == GGML_TYPE_BF16);
  work.residual = data_of<float>(node->src[1]), work.partial_sums = data_of<uint4>(node->src[2]), work.arrivals = gpu.arrivals;
  for (int i = 0; node->src[3 + i]; i++) work.sources[work.gated ? i * to_gated : i] = source_of(node->src[3 + i]);
  number_tiles(work);
  const InputForm form = InputForm(int(call_of(node).params[1]));
  const int most_rows = most_tile_rows(gpu, node->src[3]->type == rounded_type), multiple = most_rows / row_quarters;
  work.rows = rows;
  cut_rows(work, multiple * ceil_div(rows, multiple * ceil_div(rows, most_rows)));
  if (gpu.exact) choose_whole_tiles(gpu, work, multiple);
  else split_last_wave(work, gpu.multiprocessors, ggml_nbytes(node->src[2]));
  multiply(gpu, work, form);
  if (work.input.outlier_steps > 0) add_outliers(gpu, work, PackedMatrix(node->src[5]));
}

// Sources: as for the grouped product in F16, but all stacks are packed, and the workspace is for the factors of fetched
// experts' rows. With two matrices it gives silu(first) ⊙ second. The result is in BF16.
// Parameters: extent, the form of the routed experts, and that of the shared one.
void expert_product(Gpu & gpu, const ggml_tensor * node, int rows) {
  if (rows == 0) return;
  const Routing routing(node->src[0]);
  Work work = work_for(node, node->src[1], node->src[3 + to_gated]);
  work.jobs = routing.jobs, work.totals = routing.totals, work.job_rows = rows_per_job(gpu, node->src[0], rows);
  work.expert_units = node->src[3]->ne[1] / unit_rows, work.weight_tiles = work.expert_units / work.tile_units();
  const InputForm routed_form = InputForm(int(call_of(node).params[1])), shared_form = InputForm(int(call_of(node).params[2]));
  uint16_t * factors = data_of<uint16_t>(node->src[2]);
  for (int i = 0; i < most_sources; i++) {
    const ggml_tensor * stack = node->src[3 + i];
    if (stack) work.sources[i] = source_of(stack);
    if (!stack || i % to_gated != ExpertJob::fetched || routed_form != InputForm::rotated) continue;
    find_row_factors(gpu, {work.sources[i].matrix, factors, work.expert_units, 0, int(stack->ne[2]), routing.totals + 2});
    work.sources[i].factors = factors, factors += ggml_nrows(stack);
  }
  if (gpu.exact) work.tile_rows = rows <= least_tile_rows ? least_tile_rows : work.job_rows;
  else work.tile_rows = std::max(work.job_rows, most_tile_rows(gpu) / row_quarters);
  work.routed_jobs = true, work.shared_jobs = shared_form == routed_form;
  multiply(gpu, work, routed_form);
  if (work.shared_jobs) return;
  work.routed_jobs = false, work.shared_jobs = true;
  multiply(gpu, work, shared_form);
}

}  // namespace luce::gpu::tiled
