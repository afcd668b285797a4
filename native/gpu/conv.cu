// Causal conv. A thread has four channels. One item for each segment does all that touches the pool: a decode row with
// its drafts, or a prompt's first three rows and its stores. The other items do a run of rows from a piece.
#include "gpu/gpu.h"

namespace luce::gpu {
namespace {

constexpr int threads = 128, run_rows = 16, runs_per_piece = piece_rows / run_rows;

struct Taps {
  float4 of[4];  // for each channel

  LUCE_DEVICE float4 apply(float4 a, float4 b, float4 c, float4 d) const {
    const auto one = [](float4 weights, float4 inputs) {
      const float sum = dot(weights, inputs);
      return sum * sigmoid(sum);
    };
    return {one(of[0], {a.x, b.x, c.x, d.x}), one(of[1], {a.y, b.y, c.y, d.y}), one(of[2], {a.z, b.z, c.z, d.z}),
            one(of[3], {a.w, b.w, c.w, d.w})};
  }
};

LUCE_DEVICE void decode_row(const CausalConv & op, const Segment & segment, int channel) {
  const Taps taps = as<Taps>(op.weight + 4 * channel);
  float4 last[conv_history];
#pragma unroll
  for (int age = 0; age < conv_history; age++) {
    const int replayed = segment.replays + age - conv_history;
    if (replayed >= 0) last[age] = as<float4>(op.journal.at(segment.replay_row + replayed) + channel);
    else last[age] = segment.read_slot == no_slot ? float4{} : as<float4>(op.history(segment.read_slot, replayed + conv_history) + channel);
  }
  // Several rows are read before any is stored, so that their reads overlap.
  constexpr int at_once = 8;
#pragma unroll 1
  for (int first = 0; first <= segment.drafts; first += at_once) {
    float4 x[at_once];
#pragma unroll
    for (int i = 0; i < at_once; i++) x[i] = first + i <= segment.drafts ? as<float4>(op.x.at(segment.row + first + i) + channel) : float4{};
#pragma unroll
    for (int i = 0, t = first; i < at_once; i++, t++) {
      if (t > segment.drafts) break;
      as<float4>(op.out.at(segment.row + t) + channel) = taps.apply(last[0], last[1], last[2], x[i]);
      last[0] = last[1], last[1] = last[2], last[2] = x[i];
      if (t > 0) as<float4>(op.journal.at(segment.draft_row + t - 1) + channel) = x[i];
#pragma unroll
      for (int age = 0; age < conv_history; age++)
        if (t == 0 && segment.write_slot != no_slot) as<float4>(op.history(segment.write_slot, age) + channel) = last[age];
    }
  }
}

LUCE_DEVICE void start_of_segment(const CausalConv & op, const Segment & segment, int channel) {
  if (segment.is_draft()) return;
  prefetch(op.weight + 4 * channel);
  for (int i = 0; i < conv_history && segment.read_slot != no_slot; i++) prefetch(op.history(segment.read_slot, i) + channel);
  for (int i = max(0, segment.replays - conv_history); i < segment.replays; i++) prefetch(op.journal.at(segment.replay_row + i) + channel);
  await_inputs();
  if (segment.length == 1) return decode_row(op, segment, channel);
  const Taps taps = as<Taps>(op.weight + 4 * channel);
  float4 x[2 * conv_history];
#pragma unroll
  for (int i = 0; i < conv_history; i++) {
    x[i] = segment.read_slot == no_slot ? float4{} : as<float4>(op.history(segment.read_slot, i) + channel);
    x[conv_history + i] = i < segment.length ? as<float4>(op.x.at(segment.row + i) + channel) : float4{};
  }
#pragma unroll
  for (int t = 0; t < conv_history; t++)
    if (t < segment.length) as<float4>(op.out.at(segment.row + t) + channel) = taps.apply(x[t], x[t + 1], x[t + 2], x[t + 3]);

  const auto store = [&](int slot, int end) {
    if (slot == no_slot) return;
#pragma unroll
    for (int age = 0; age < conv_history; age++) {
      const int t = end - conv_history + age;
      // By value, since a choice among references would move `x` to local memory.
      const auto copy = [](float4 value) { return value; };
      as<float4>(op.history(slot, age) + channel) =
          t > 0 ? copy(as<float4>(op.x.at(segment.row + t) + channel)) : t == 0 ? copy(x[3]) : t == -1 ? copy(x[2]) : copy(x[1]);
    }
  };
  for (int p = segment.first_piece; p < segment.first_piece + segment.pieces; p++) {
    const Piece piece = op.table.piece(p);
    store(piece.write_slot, piece.row + piece.length - segment.row);
  }
}

LUCE_DEVICE void run_of_piece(const CausalConv & op, const Piece & piece, int run, int channel) {
  const int first = max(piece.row + run * run_rows, op.table.segment(piece.segment).row + conv_history);
  const int count = piece.row + min(piece.length, (run + 1) * run_rows) - first;
  if (count <= 0) return;
  await_inputs();
  const Taps taps = as<Taps>(op.weight + 4 * channel);
  float4 x[conv_history + run_rows];
#pragma unroll
  for (int i = 0; i < conv_history + run_rows; i++)
    x[i] = i < conv_history + count ? as<float4>(op.x.at(first - conv_history + i) + channel) : float4{};
#pragma unroll
  for (int t = 0; t < run_rows; t++)
    if (t < count) as<float4>(op.out.at(first + t) + channel) = taps.apply(x[t], x[t + 1], x[t + 2], x[t + 3]);
}

__global__ void __launch_bounds__(threads) convolve(CausalConv op) {
  release_next_kernel();
  const int channel = 4 * (blockIdx.x * threads + threadIdx.x), run = blockIdx.y - op.table.segments();
  if (channel >= op.channels || run >= runs_per_piece * op.table.pieces()) return leave();
  if (run < 0) start_of_segment(op, op.table.segment(blockIdx.y), channel);
  else run_of_piece(op, op.table.piece(run / runs_per_piece), run % runs_per_piece, channel);
}

}  // namespace

void causal_conv(Gpu & gpu, const CausalConv & op, Live live) {
  gpu.run(convolve, {ceil_div(op.channels, 4 * threads), live.segments + runs_per_piece * live.pieces, threads, 0}, op);
}

}  // namespace luce::gpu
