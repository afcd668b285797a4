// Computes a tiled product's input in one pass: norm or gate, any rotation, and the rounding. A thread has the 64
// values that one of four lanes has of a step, and a row has four threads for each step.
#include "gpu/tiled/round.h"
#include "gpu/tiled/work.h"

namespace luce::gpu::tiled {
namespace {

constexpr int most_threads = 4 * Round::most_steps, threads_for_short_rows = 128;

using Values = float[rotation_size];

template <InputForm form>
struct PanelsOf {
  LUCE_DEVICE constexpr operator int() const { return panels_per_step(form); }
};

template <class T, class Combine>
LUCE_DEVICE T row_reduce(const Round & op, T value, Combine combine) {
  if (op.row_threads > 32) return block_reduce(value, combine, shared_memory());
  for (int distance = op.row_threads / 2; distance > 0; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
  return value;
}

// Gives the factor that the whole row still lacks. A spare thread reads the last step again, and adds nothing to sums.
template <Round::Mode mode>
LUCE_DEVICE float compute(const Round & op, int row, int step, bool spare, Values & x) {
  if constexpr (mode >= Round::from_halves) {
#pragma unroll
    for (int group = 0; group < 8; group++) read_group<mode>(x + 8 * group, op, row, step, group);
    return mode == Round::from_halves ? op.halves.scale(row) : 1;
  }
  float all_squares = 0;
#pragma unroll
  for (int side = 0; side < 2; side++) {
    // A head is a multiple of a side, and for `gated_norm` exactly one.
    const int head = mode == Round::norm ? 0 : first_column(step, 4 * side) / op.size, first = first_column(step, 4 * side) - head * op.size;
    float squares = 0;
#pragma unroll
    for (int group = 0; group < 4; group++) compute_group<mode>(x + 32 * side + 8 * group, squares, op, row, head, first + 32 * group);
    all_squares += squares;
    if (mode != Round::gated_norm) continue;
    const float factor = rsqrtf(warp_reduce<4>(squares, Sum()) / (step_columns / 2) + op.epsilon);
#pragma unroll
    for (int i = 0; i < 32; i++) x[32 * side + i] *= factor;
  }
  return mode == Round::norm ? rsqrtf(row_reduce(op, spare ? 0 : all_squares, Sum()) / op.size + op.epsilon) : 1;
}

// The bits of the largest magnitude, which are ordered as the numbers are, with NaN above all. It is never zero.
// The quicker way sees NaN only in the first value. After a rotation that is the sum of all, and F16 keeps NaN itself.
template <int count>
LUCE_DEVICE uint32_t largest_bits(const float * x) {
  const auto bits_of = [](float value) { return __float_as_uint(value) & 0x7fffffff; };
  float largest = 0x1p-100f;
#pragma unroll
  for (int i = 1; i < count; i++)
    largest = count == rotation_size ? fmaxf(largest, fabsf(x[i])) : __uint_as_float(max(__float_as_uint(largest), bits_of(x[i])));
  return max(__float_as_uint(largest), bits_of(x[0]));
}

// In F32, 1.5 · 2^23 + n has the signed byte n as its low byte.
LUCE_DEVICE uint32_t four_bytes(const float * x, float factor) {
  const auto rounded = [&](int i) { return __float_as_uint(x[i] * factor + 0x1.8p23f); };
  return __byte_perm(__byte_perm(rounded(0), rounded(1), 0x40), __byte_perm(rounded(2), rounded(3), 0x40), 0x5410);
}

// The rotation spreads an outlier over 64 values only, so a massive one would still leave no bits to the rest of its row.
// With room for n steps, those that are eight times as large as the row's n + 1st largest are therefore set apart, for
// `add_outliers`. `own` and `largest` are the bits of the thread's and the row's largest magnitude, and `own` is zero in a
// thread without a step. Gives whether the thread's step is set apart, and lowers `largest` to what is left.
template <Round::Mode mode>
LUCE_DEVICE bool set_outliers_apart(const Round & op, int row, int step, bool stores, uint32_t own, uint32_t & largest, RowHeader & header) {
  constexpr uint32_t eight_times = 3 << 23, step_bits = Round::most_steps - 1;
  const int room = op.out.outlier_steps;
  const bool stands_out = row_reduce(op, int(own + eight_times > largest), Sum()) <= 4 * room;
  if (!warp_reduce(int(stands_out), Largest())) return false;

  // A step's key orders it by size, and holds its number.
  const uint32_t of_step = warp_reduce<4>(own, Largest()), key = of_step ? (of_step & ~step_bits) | step : 0;
  uint32_t tops[most_outlier_steps + 1], unranked = key, bound = 0;
#pragma unroll
  for (int rank = 0; rank <= most_outlier_steps; rank++) {
    tops[rank] = row_reduce(op, unranked, Largest());
    if (unranked == tops[rank]) unranked = 0;
    if (rank == room) bound = stands_out ? tops[rank] + eight_times : ~0u;
  }
  int slot = 0;
#pragma unroll
  for (int rank = 0; rank < most_outlier_steps; rank++) {
    slot += tops[rank] > key;
    if (tops[rank] > bound) header.outlier_steps |= ((tops[rank] & step_bits) + 1) << 8 * rank;
  }
  // No value was larger before the rotation than the largest is after it.
  const float size = __uint_as_float(largest & 0x7f800000) * 0x1p-14f, factor = 1 / size;
  header.outlier_scale = size * header.scale;
#pragma unroll 1
  for (int group = 0; group < 8 && stores && key > bound; group++) {
    float x[8];
    read_group<mode>(x, op, row, step, group);
    const auto pair = [&](int i) { return halves(x[2 * i] * factor, x[2 * i + 1] * factor); };
    op.out.outliers(row, slot)[group] = {pair(0), pair(1), pair(2), pair(3)};
  }
  largest = row_reduce(op, key > bound ? 0 : own, Largest());
  return key > bound;
}

template <Round::Mode mode>
__global__ void __launch_bounds__(most_threads) round_rows(Round op) {
  release_next_kernel();
  op.prefetch_weight();
  await_inputs();
  if (!op.has_job()) return;
  const ExpertJob job = op.job();
  const int first = blockIdx.x * (blockDim.x / op.row_threads), own_step = threadIdx.x % op.row_threads / 4;
  if (first >= job.count) return;
  const int index = first + threadIdx.x / op.row_threads, step = min(own_step, op.steps - 1), t = lane_id() % 4;
  const int row = job.first + min(index, job.count - 1), entry = op.jobs ? op.order[row] : row;
  const bool spare = index >= job.count || own_step != step;

  Values x;
  const float scale = compute<mode>(op, mode == Round::from_halves ? entry / op.picks : row, step, own_step != step, x);
  RowHeader header{scale, mode == Round::from_bfloats ? entry : row, 0, 0};
  // word_at(i) is the thread's word i of the step.
  const auto store = [&](auto panels, auto word_at) LUCE_INLINED {
#pragma unroll
    for (int half = 0; half < 2 * panels; half++) {
      const uint32_t words[4] = {word_at(4 * half), word_at(4 * half + 1), word_at(4 * half + 2), word_at(4 * half + 3)};
      const uint4 chunk = transposed(words);
      if (!spare) store_global(op.chunk(panels * step, half, row, index), chunk);
    }
  };
  const InputForm form = job.store == ExpertJob::shared ? op.shared_form : op.form;
  if (form == InputForm::rotated) {
    rotate(x);
    const uint32_t own = own_step == step ? largest_bits<rotation_size>(x) : 0;
    uint32_t of_row = row_reduce(op, own, Largest());
    const bool apart = mode >= Round::from_halves && op.out.outlier_steps > 0 && set_outliers_apart<mode>(op, row, step, !spare, own, of_row, header);
    const float largest = __uint_as_float(of_row), factor = apart ? 0 : 127 / largest;
    header.scale *= largest / (127 * rotation_size);
    store(PanelsOf<InputForm::rotated>(), [&](int i) { return four_bytes(x + 4 * i, factor); });
  } else if (form == InputForm::halves) {
    const float size = size_for_halves(row_reduce(op, largest_bits<rotation_size>(x), Largest())), factor = 1 / size;
    header.scale *= size;
    store(PanelsOf<InputForm::halves>(), [&](int i) { return halves(x[2 * i] * factor, x[2 * i + 1] * factor); });
  } else {
    float factors[8];
#pragma unroll
    for (int group = 0; group < 8; group++) {
      // The product needs the last two bits of these scales to be zero.
      const float largest = __uint_as_float(warp_reduce<4>(largest_bits<8>(x + 8 * group), Largest()));
      const float block_scale = __uint_as_float(__float_as_uint(largest / 127) & ~3u);
      if (!spare && t == group % 4) (&op.out.block_scales(2 * step + group / 4, row)->x)[t] = block_scale;
      factors[group] = 1 / block_scale;
    }
    store(PanelsOf<InputForm::blocks>(), [&](int i) { return four_bytes(x + 4 * i, factors[i / 2]); });
  }
  if (!spare && step == 0 && t == 0) *op.out.header(row) = header;
}

}  // namespace

void round_input(Gpu & gpu, const ggml_tensor * node, int rows) {
  const double * params = call_of(node).params;
  const ggml_tensor *x = node->src[0], *route = node->src[3];
  Round op{Floats::heads(x), Floats::heads(node->src[1]), data_of<float>(node->src[2]), HalfRows(x), TiledInput(node), int(x->ne[0]),
           0, rows, float(params[2]), InputForm(int(params[3])), InputForm(int(params[4])), 4, nullptr, nullptr, nullptr, 1};
  op.steps = op.out.panels / panels_per_step(op.form);
  while (op.row_threads < 4 * op.steps) op.row_threads += std::min(op.row_threads, 32);
  const int threads = op.row_threads > 32 ? op.row_threads : threads_for_short_rows;
  int job_rows = rows, jobs = 1;
  if (route) {
    const Routing routing(route);
    op.jobs = routing.jobs, op.job_count = routing.totals + 1, op.order = routing.order, op.picks = routing.picks;
    job_rows = rows_per_job(gpu, route, rows), jobs = most_jobs(routing, rows, job_rows);
  }
  const Round::Mode mode = Round::Mode(int(params[1]));
  // Experts' inputs have no norm, so both kernels give them the same bits. `round_exactly` starts a block for each row
  // that a job has room for, which in a large step would be many small or empty ones.
  if (gpu.exact && (!route || rows <= few_tile_rows)) return round_exactly(gpu, op, mode, std::min(job_rows, rows), jobs);
  void (*const kernels[])(Round) = {round_rows<Round::norm>, round_rows<Round::sigmoid_gate>, round_rows<Round::gated_norm>,
                                    round_rows<Round::from_halves>, round_rows<Round::from_bfloats>};
  gpu.run(kernels[mode], {ceil_div(job_rows, threads / op.row_threads), jobs, threads, 128}, op);
}

}  // namespace luce::gpu::tiled
