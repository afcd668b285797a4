// Sampling, a block to a row. Nothing is sorted: a token's key is its distance from the best logit, whose bits order
// like the distance itself, and the cuts are found digit by digit. Masses are fixed-point there, so that the order of
// atomic additions can't change a result.
#include "gpu/gpu.h"

namespace luce::gpu {
namespace {

constexpr int threads = 1024, digit_bits = 11, digits = 1 << digit_bits;

struct Shared {
  unsigned long long slots[32];
  unsigned histogram[digits];
  unsigned digit, before;
};

// Orders tokens by logit, and lower ids first among equals. Zero is below every token.
using Rank = unsigned long long;

LUCE_DEVICE Rank rank_of(float logit, int token) {
  const unsigned bits = __float_as_uint(logit + 0.f);
  return Rank(bits >> 31 ? ~bits : bits | 1u << 31) << 32 | ~unsigned(token);
}
LUCE_DEVICE int token_of(Rank rank) { return ~unsigned(rank); }

struct Row {
  const float * logits;
  int count;
  Shared & shared;
  float peak = 0, sharpness = 0;  // log2(e) / temperature

  LUCE_DEVICE unsigned key(float logit) const { return __float_as_uint(fabsf(peak - logit)); }
  LUCE_DEVICE float weight(float logit) const { return power_of_two((logit - peak) * sharpness); }

  // Eight are read before any is used, to hide the latency.
  template <class Visit>
  LUCE_DEVICE void each(int first, int end, int stride, Visit visit) const {
    for (; first < end; first += 8 * stride) {
      float x[8];
#pragma unroll
      for (int i = 0; i < 8; i++) x[i] = first + i * stride < end ? logits[first + i * stride] : 0;
#pragma unroll
      for (int i = 0; i < 8; i++)
        if (first + i * stride < end) visit(x[i], first + i * stride);
    }
  }
  template <class Visit>
  LUCE_DEVICE void each(Visit visit) const { each(threadIdx.x, count, threads, visit); }

  template <class Term>
  LUCE_DEVICE float total(Term term) const {
    float sum = 0;
    each([&](float logit, int) { sum += term(logit); });
    return block_reduce(sum, Sum(), shared.slots);
  }

  // The least key at which the amounts of the tokens up to it reach `wanted(sum of all)`. Keys past `bound` have none.
  template <class Amount, class Wanted>
  LUCE_DEVICE unsigned cut(unsigned bound, Amount amount, Wanted wanted) const {
    unsigned prefix = 0, missing = 0;
    for (int high = 31; high > 0; high -= digit_bits) {
      const int low = max(high - digit_bits, 0);
      for (int i = threadIdx.x; i < digits; i += threads) shared.histogram[i] = 0;
      __syncthreads();
      each([&](float logit, int) {
        const unsigned own = key(logit);
        if (own > bound || own >> high != prefix >> high) return;
        if (const unsigned some = amount(logit)) atomicAdd(&shared.histogram[(own - prefix) >> low], some);
      });
      __syncthreads();
      const unsigned first = shared.histogram[2 * threadIdx.x], both = first + shared.histogram[2 * threadIdx.x + 1];
      unsigned * sums = &as<unsigned>(shared.slots);
      const unsigned in_warp = warp_scan(both);
      if (lane_id() == 31) sums[warp_id()] = in_warp;
      __syncthreads();
      const unsigned running = warp_scan(sums[lane_id()]), all = from_lane(running, 31);
      const unsigned before = from_lane(running, warp_id()) - sums[warp_id()] + in_warp - both;
      if (high == 31) missing = min(max(wanted(all), 1u), all);
      if (before < missing && missing <= before + both) {
        const bool second = missing > before + first;
        shared.digit = 2 * threadIdx.x + second;
        shared.before = second ? before + first : before;
      }
      __syncthreads();
      prefix |= shared.digit << low;
      missing -= shared.before;
    }
    return prefix;
  }

  // Narrows the range of tokens to a 32nd at a time.
  template <class Weight>
  LUCE_DEVICE int invert(float uniform, Weight kept) const {
    float * sums = &as<float>(shared.slots);
    float left = 0;
    int first = 0;
    for (int length = count; length > 1;) {
      const int part = ceil_div(length, 32), start = first + warp_id() * part;
      float sum = 0;
      each(start + lane_id(), min(start + part, first + length), 32, [&](float logit, int) { sum += kept(logit); });
      sum = warp_reduce(sum, Sum());
      __syncthreads();
      if (lane_id() == 0) sums[warp_id()] = sum;
      __syncthreads();
      const float running = warp_scan(sums[lane_id()]), before = running - sums[lane_id()];
      if (length == count) left = uniform * from_lane(running, 31);
      // Rounding may leave `left` a little outside the parts, so the first part with any mass always qualifies.
      const bool has_mass = sums[lane_id()] > 0;
      const int earliest = -warp_reduce(has_mass ? -lane_id() : -31, Largest());
      const int chosen = warp_reduce(has_mass && before <= left ? lane_id() : earliest, Largest());
      left -= from_lane(before, chosen);
      length = min(part, length - chosen * part);
      first += chosen * part;
    }
    return first;
  }
};

LUCE_DEVICE int draw(Row & row, const SampleSettings & settings, float own_best) {
  row.sharpness = log2_e / settings.temperature;
  unsigned bound = __float_as_uint(INFINITY);
  if (settings.top_k > 0 && settings.top_k < row.count) {
    // Each thread has a token within this bound, so the cut is within it too.
    if (settings.top_k <= threads) bound = block_reduce(row.key(own_best), Largest(), row.shared.slots);
    __syncthreads();
    bound = row.cut(bound, [](float) { return 1u; }, [&](unsigned) { return unsigned(settings.top_k); });
  }
  if (settings.top_p < 1) {
    const float unit = 0x1p31f / row.total([&](float logit) { return row.key(logit) <= bound ? row.weight(logit) : 0; });
    bound = row.cut(bound, [&](float logit) { return unsigned(row.weight(logit) * unit + 0.5f); },
                    [&](unsigned all) { return unsigned(ceilf(settings.top_p * all)); });
  }
  return row.invert(settings.uniform, [&](float logit) {
    const float weight = row.weight(logit);
    return row.key(logit) <= bound && weight >= settings.min_p ? weight : 0;
  });
}

__global__ void __launch_bounds__(threads) sample_rows(Sample op) {
  release_next_kernel();
  await_inputs();
  Row row{op.logits.at(blockIdx.x), op.vocabulary, as<Shared>(shared_memory())};
  const SampleSettings settings = op.settings[blockIdx.x];
  Choice * choices = op.choices(blockIdx.x);

  float own_best = -INFINITY;
  int own_token = threadIdx.x;
  row.each([&](float logit, int token) {
    if (logit > own_best) own_best = logit, own_token = token;
  });
  Rank own = own_token < row.count ? rank_of(own_best, own_token) : 0;
  Rank best = block_reduce(own, Largest(), row.shared.slots);
  row.peak = row.logits[token_of(best)], row.sharpness = log2_e;
  const float log_total = logf(row.total([&](float logit) { return row.weight(logit); }));
  const auto report = [&](int place, int token) {
    if (threadIdx.x == 0) choices[place] = {float(token), row.logits[token] - row.peak - log_total};
  };
  if (log_total != log_total) {
    for (int place = 0; place <= int(settings.alternatives); place++) report(place, 0);
    return;
  }
  report(0, settings.token >= 0 ? int(settings.token) : settings.temperature > 0 ? draw(row, settings, own_best) : token_of(best));

  // All threads help the one whose token was taken to find its next best.
  for (int place = 1; place <= min(int(settings.alternatives), row.count); place++) {
    report(place, token_of(best));
    const int owner = token_of(best) % threads;
    Rank next = 0;
    row.each(owner + threadIdx.x * threads, row.count, threads * threads, [&](float logit, int token) {
      if (rank_of(logit, token) < best) next = Largest()(next, rank_of(logit, token));
    });
    next = block_reduce(next, Largest(), row.shared.slots);
    if (int(threadIdx.x) == owner) own = next;
    best = block_reduce(own, Largest(), row.shared.slots);
  }
}

}  // namespace

void sample(Gpu & gpu, const Sample & op, int rows) { gpu.run(sample_rows, {rows, 1, threads, sizeof(Shared)}, op); }

}  // namespace luce::gpu
