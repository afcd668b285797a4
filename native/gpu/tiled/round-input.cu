// Computes a tiled product's input in one pass: norm or gate, any rotation, and the rounding. A thread has the 64
// values that one of four lanes has of a step, and a row has four threads for each step.
#include "gpu/experts.h"
#include "gpu/tiled/input.h"
#include "gpu/tiled/rotation.h"

namespace luce::gpu {
namespace {

// Sources: x and gate as [size, heads, rows], the norm's weight, and a routing. With `from_halves` x is the result of
// `halve`, and with `from_bfloats` that of a gated product. With a routing the result has a row for each entry, in the
// order of the jobs; then halves have a row for each row of the step, and BF16 values are in that order already.
// Parameters: extent, mode, epsilon, the form, that for the shared expert's jobs, and how many steps may be set apart.
struct Round {
  enum Mode { norm, sigmoid_gate, gated_norm, from_halves, from_bfloats };
  Floats x, gate;
  const float * weight;
  HalfRows halves;
  TiledInput out;
  int size, steps, rows;
  float epsilon;
  InputForm form, shared_form;
  int row_threads;  // a power of two up to 32, or the whole block
  const ExpertJob * jobs;
  const int32_t *job_count, *order;
  int picks;
};

constexpr int most_threads = 512, threads_for_short_rows = 128;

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

LUCE_DEVICE void read_eight(float * to, const float * from) {
  const float4 a = as<float4>(from), b = as<float4>(from + 4);
  to[0] = a.x, to[1] = a.y, to[2] = a.z, to[3] = a.w, to[4] = b.x, to[5] = b.y, to[6] = b.z, to[7] = b.w;
}

LUCE_DEVICE int first_column(int step, int group) { return step * step_columns + column_of(group / 4, group % 4, 0); }

// The thread's eight values of a group, from an input that has 16 bits for each.
template <Round::Mode mode>
LUCE_DEVICE void read_group(float * to, const Round & op, int row, int step, int group) {
  const char * from = mode == Round::from_halves ? op.halves.row(row) : op.halves.data + int64_t(row) * 2 * op.size;
  const uint4 eight = as<uint4>(from + 2 * first_column(step, group));
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const float2 two = mode == Round::from_halves ? __half22float2(unpacked(word_of(eight, i))) : floats_of_bfloats(word_of(eight, i));
    to[2 * i] = two.x, to[2 * i + 1] = two.y;
  }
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
    for (int group = 0; group < 4; group++) {
      float *own = x + 32 * side + 8 * group, gate[8], weight[8];
      read_eight(own, op.x.at(row, head) + first + 32 * group);
      if (mode != Round::norm) read_eight(gate, op.gate.at(row, head) + first + 32 * group);
      if (mode != Round::sigmoid_gate) read_eight(weight, op.weight + first + 32 * group);
#pragma unroll
      for (int i = 0; i < 8; i++) {
        squares += own[i] * own[i];
        if (mode != Round::sigmoid_gate) own[i] *= weight[i];
        if (mode != Round::norm) own[i] *= sigmoid(gate[i]) * (mode == Round::gated_norm ? gate[i] : 1);
      }
    }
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

// Of four neighbouring lanes, lane t gets word t of each.
LUCE_DEVICE uint4 transposed(const uint32_t * words) {
  uint32_t w[4] = {words[0], words[1], words[2], words[3]};
#pragma unroll
  for (int distance = 1; distance < 4; distance *= 2)
#pragma unroll
    for (int i = 0; i < 4; i++) {
      if (i & distance) continue;
      const bool second = lane_id() & distance;
      const uint32_t got = __shfl_xor_sync(~0u, second ? w[i] : w[i + distance], distance);
      w[i] = second ? got : w[i], w[i + distance] = second ? w[i + distance] : got;
    }
  return {w[0], w[1], w[2], w[3]};
}

// The rotation spreads an outlier over 64 values only, so a massive one would still leave no bits to the rest of its row.
// With room for n steps, those that are eight times as large as the row's n + 1st largest are therefore set apart, for
// `add_outliers`. `own` and `largest` are the bits of the thread's and the row's largest magnitude, and `own` is zero in a
// thread without a step. Gives whether the thread's step is set apart, and lowers `largest` to what is left.
template <Round::Mode mode>
LUCE_DEVICE bool set_outliers_apart(const Round & op, int row, int step, bool stores, uint32_t own, uint32_t & largest, RowHeader & header) {
  constexpr uint32_t eight_times = 3 << 23, step_bits = most_threads / 4 - 1;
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

// With a routing, a row of the grid has one job.
template <Round::Mode mode>
__global__ void __launch_bounds__(most_threads) round_rows(Round op) {
  release_next_kernel();
  if (op.weight && blockIdx.x == 0)
    for (int i = 32 * threadIdx.x; i < op.size; i += 32 * blockDim.x) prefetch(op.weight + i);
  await_inputs();
  if (op.jobs && int(blockIdx.y) >= *op.job_count) return;
  const ExpertJob job = op.jobs ? op.jobs[blockIdx.y] : ExpertJob{ExpertJob::resident, 0, 0, op.rows};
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
      if (!spare) store_global(op.out.bytes(panels * step + half / 2, row) + 16 * ((4 * (half % 2) + t) ^ (index & 7)), chunk);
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
    // A power of two takes the largest value to between 128 and 256.
    const float size = __uint_as_float(row_reduce(op, largest_bits<rotation_size>(x), Largest()) & 0x7f800000) / 128, factor = 1 / size;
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

void tiled::round_input(Gpu & gpu, const ggml_tensor * node, int rows) {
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
  void (*const kernels[])(Round) = {round_rows<Round::norm>, round_rows<Round::sigmoid_gate>, round_rows<Round::gated_norm>,
                                    round_rows<Round::from_halves>, round_rows<Round::from_bfloats>};
  gpu.run(kernels[int(params[1])], {ceil_div(job_rows, threads / op.row_threads), jobs, threads, 128}, op);
}

}  // namespace luce::gpu
