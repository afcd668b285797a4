// Each thread takes a range of channels through all segments.
#include <vector>

#include "cpu/kernels.h"
#include "cpu/vector.h"

namespace luce::cpu {

void causal_conv(ggml_tensor * node, int thread, int threads, void *) {
  const CausalConv op(node);
  const int first = int64_t(op.channels) * thread / threads;
  const int count = int64_t(op.channels) * (thread + 1) / threads - first;
  const float * weight = op.weight + 4 * first;
  std::vector<float> history(conv_history * count);

  for (int s = 0; s < op.table.segments(); s++) {
    const Segment segment = op.table.segment(s);
    if (segment.is_draft()) continue;
    for (int age = 0; age < conv_history; age++) {
      const int replayed = segment.replays + age - conv_history;
      float * to = history.data() + age * count;
      if (replayed >= 0) std::copy_n(op.journal.at(segment.replay_row + replayed) + first, count, to);
      else if (segment.read_slot == no_slot) std::fill_n(to, count, 0.f);
      else std::copy_n(op.history(segment.read_slot, replayed + conv_history) + first, count, to);
    }
    const auto input = [&](int t) -> const float * {
      return t < 0 ? history.data() + (t + conv_history) * count : op.x.at(segment.row + t) + first;
    };
    const auto store = [&](int slot, int end) {
      for (int age = 0; slot != no_slot && age < conv_history; age++)
        std::copy_n(input(end - conv_history + age), count, op.history(slot, age) + first);
    };
    for (int t = 0; t < segment.length + segment.drafts; t++) {
      const float *x0 = input(t - 3), *x1 = input(t - 2), *x2 = input(t - 1), *x3 = input(t);
      float * out = op.out.at(segment.row + t) + first;
#pragma omp simd
      for (int c = 0; c < count; c++) {
        const float sum =
            weight[4 * c] * x0[c] + weight[4 * c + 1] * x1[c] + weight[4 * c + 2] * x2[c] + weight[4 * c + 3] * x3[c];
        out[c] = sum / (1 + fast_exp(-sum));
      }
    }
    if (segment.length == 1) store(segment.write_slot, 1);
    for (int t = 0; t < segment.drafts; t++) std::copy_n(input(1 + t), count, op.journal.at(segment.draft_row + t) + first);
    for (int p = segment.first_piece; p < segment.first_piece + segment.pieces; p++) {
      const Piece piece = op.table.piece(p);
      store(piece.write_slot, piece.row + piece.length - segment.row);
    }
  }
}

}  // namespace luce::cpu
