#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/vector.h"

namespace luce::cpu {
namespace {

// The least of the weights that top-k and top-p keep.
float cut(std::vector<float> weights, const SampleSettings & settings) {
  float least = 0;
  if (settings.top_k > 0 && settings.top_k < weights.size()) {
    const auto last = weights.begin() + int(settings.top_k) - 1;
    std::nth_element(weights.begin(), last, weights.end(), std::greater<>());
    least = *last;
    weights.erase(std::remove_if(last, weights.end(), [&](float w) { return w < least; }), weights.end());
  }
  if (settings.top_p >= 1) return least;
  double missing = settings.top_p * std::accumulate(weights.begin(), weights.end(), 0.0);
  std::make_heap(weights.begin(), weights.end());
  do {
    least = weights.front();
    missing -= least;
    std::pop_heap(weights.begin(), weights.end());
    weights.pop_back();
  } while (missing > 0 && !weights.empty());
  return least;
}

int draw(const float * logits, int count, float peak, const SampleSettings & settings) {
  std::vector<float> weights(count);
  for (int i = 0; i < count; i++) weights[i] = fast_exp((logits[i] - peak) / settings.temperature);
  const float least = std::max(cut(weights, settings), settings.min_p);
  for (float & weight : weights) weight = weight < least ? 0 : weight;
  double left = settings.uniform * std::accumulate(weights.begin(), weights.end(), 0.0);
  int token = 0;
  for (int i = 0; i < count && left >= 0; i++) {
    if (weights[i] > 0) token = i;
    left -= weights[i];
  }
  return token;
}

void sample_row(const float * logits, int count, const SampleSettings & settings, Choice * choices) {
  const float peak = largest(logits, count, -INFINITY);
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (int i = 0; i < count; i++) total += fast_exp(logits[i] - peak);
  if (std::isnan(total)) {
    std::fill_n(choices, 1 + int(settings.alternatives), Choice{0, NAN});
    return;
  }
  const auto choice = [&](int token) { return Choice{float(token), logits[token] - peak - float(std::log(total))}; };
  if (settings.token >= 0) choices[0] = choice(settings.token);
  else if (settings.temperature > 0) choices[0] = choice(draw(logits, count, peak, settings));
  else choices[0] = choice(std::find(logits, logits + count, peak) - logits);

  const int alternatives = std::min(int(settings.alternatives), count);
  if (alternatives == 0) return;
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + alternatives, order.end(),
                    [&](int a, int b) { return logits[a] > logits[b] || (logits[a] == logits[b] && a < b); });
  std::transform(order.begin(), order.begin() + alternatives, choices + 1, choice);
}

}  // namespace

void sample(ggml_tensor * node, int thread, int threads, void *) {
  const Sample op(node);
  for (int row = thread; row < node->ne[1]; row += threads)
    sample_row(op.logits.at(row), op.vocabulary, op.settings[row], op.choices(row));
}

}  // namespace luce::cpu
