// The gated delta rule for prompts, a piece at a time, on tensor cores.
//
// In a piece, let G_t be the running sum of log decays, d_ts = e^(G_t − G_s), S the entering state and T the last row:
//   R = V − e^G·K·S        U = W·R        out = (e^G·Q·S + P·U) / √size        S ← e^(G_T)·S + (d_T·K)ᵀ·U
// where P_ts = d_ts·(q_t·k_s) and W_ts = d_ts·M_ts·β_s for s ≤ t, and M inverts I + β·(K·Kᵀ below the diagonal).
// W and P don't depend on the state, so a first kernel makes them for all pieces at once. A second one walks each
// segment with the state in its accumulators. Rows past a piece's end have β = 0 and no decay.
#include "gpu/ampere/ring.h"
#include "gpu/gpu.h"
#include "gpu/hopper/warpgroup.h"

namespace luce::gpu {
namespace {

constexpr int size = 128, rows = piece_rows;
static_assert(rows == 64, "a matrix of a piece's rows by its rows is one panel");
using Vectors = Panels<rows>;

// The scratch memory holds these for each piece, as the second kernel wants them in shared memory.
struct KeyHead {
  char q[2 * size * rows], k[2 * size * rows];
};
struct ValueHead {
  char w[2 * rows * rows], p[2 * rows * rows];  // P is divided by √size
  float decays[rows], tails[rows];              // e^G and d_T
};

LUCE_DEVICE char * piece_scratch(const GatedDelta & op, int piece) {
  return op.scratch + piece * (op.key_heads * sizeof(KeyHead) + op.heads * sizeof(ValueHead));
}
LUCE_DEVICE KeyHead & key_head_of(const GatedDelta & op, int piece, int head) {
  return reinterpret_cast<KeyHead *>(piece_scratch(op, piece))[head % op.key_heads];
}
LUCE_DEVICE ValueHead & value_head_of(const GatedDelta & op, int piece, int head) {
  return reinterpret_cast<ValueHead *>(piece_scratch(op, piece) + op.key_heads * sizeof(KeyHead))[head];
}

// Teams of `rows` threads, each with one value head at a time.
constexpr int most_teams = 4;

struct Preparation {
  union {
    KeyHead vectors;
    struct {
      float kk[rows][rows], qk[rows][rows];
    } dots;
  };
  float g[most_teams][rows], beta[most_teams][rows];  // G is in units of log2
};

LUCE_DEVICE void normalise(const GatedDelta & op, const Piece & piece, KeyHead & shared, KeyHead & stored) {
  // Half a warp takes a vector. Four are read before any is used, to hide the latency.
  constexpr int at_once = 4;
  const int chunk = threadIdx.x % 16;
  for (int first = threadIdx.x / 16 * at_once; first < 2 * rows; first += blockDim.x / 16 * at_once) {
    const bool is_k = first >= rows;
    float4 x[at_once][2];
#pragma unroll
    for (int i = 0; i < at_once; i++) {
      const int t = first % rows + i;
      const float * from = (is_k ? op.k(piece.row + t, blockIdx.x) : op.q(piece.row + t, blockIdx.x)) + 8 * chunk;
      for (int j = 0; j < 2; j++) x[i][j] = t < piece.length ? as<float4>(from + 4 * j) : float4{};
    }
#pragma unroll
    for (int i = 0; i < at_once; i++) {
      const float s = rsqrtf(warp_reduce<16>(dot(x[i][0], x[i][0]) + dot(x[i][1], x[i][1]), Sum()) + delta_norm_epsilon);
      for (float4 & quad : x[i]) quad = {quad.x * s, quad.y * s, quad.z * s, quad.w * s};
      as<uint4>(Vectors{is_k ? shared.k : shared.q}.chunk(first % rows + i, chunk)) =
          as<uint4>(Vectors{is_k ? stored.k : stored.q}.chunk(first % rows + i, chunk)) = eight_halves(x[i][0], x[i][1]);
    }
  }
}

LUCE_DEVICE void dot_all(Preparation & shared) {
  const Vectors q{shared.vectors.q}, k{shared.vectors.k};
  const int down = warp_id();
  Sums<rows> kk, qk;
  if (down < rows / 16) {
#pragma unroll
    for (int d = 0; d < size / 16; d++) {
      const Fragment left_k = k.panel(d / 4).left(down, d % 4), left_q = q.panel(d / 4).left(down, d % 4);
#pragma unroll
      for (int across = 0; across < rows / 16; across++) {
        if (across > down) continue;
        const Fragment right = k.panel(d / 4).right_transposed(across, d % 4);
        kk.add(across, left_k, right), qk.add(across, left_q, right);
      }
    }
  }
  __syncthreads();
  if (down >= rows / 16) return;
  kk.each([&](float & x, int lower, int s) { shared.dots.kk[16 * down + lane_id() / 4 + 8 * lower][s] = x; });
  qk.each([&](float & x, int lower, int s) { shared.dots.qk[16 * down + lane_id() / 4 + 8 * lower][s] = x; });
}

// A thread makes column s of W and P. The substitution is in F32, since it is where errors would grow.
LUCE_DEVICE void solve(const Preparation & shared, int team, int s, ValueHead & out) {
  const float *g = shared.g[team], *beta = shared.beta[team];
  const float own_g = g[s], own_beta = beta[s];
  out.decays[s] = power_of_two(own_g), out.tails[s] = power_of_two(g[rows - 1] - own_g);
  float m[rows];
#pragma unroll
  for (int t = 0; t < rows; t++) {
    float sums[2] = {};
#pragma unroll
    for (int i = 0; i < t; i += 4) {
      const float4 kk = as<float4>(&shared.dots.kk[t][i]);
      sums[0] += kk.x * m[i];
      if (i + 1 < t) sums[1] += kk.y * m[i + 1];
      if (i + 2 < t) sums[0] += kk.z * m[i + 2];
      if (i + 3 < t) sums[1] += kk.w * m[i + 3];
    }
    m[t] = t == s ? 1 : -beta[t] * (sums[0] + sums[1]);
    const float decay = t < s ? 0 : power_of_two(g[t] - own_g);
    const Halves both = halves(decay * m[t] * own_beta, decay * shared.dots.qk[t][s] * rsqrtf(size));
    as<uint16_t>(Panel{out.w}.element(t, s)) = both;
    as<uint16_t>(Panel{out.p}.element(t, s)) = both >> 16;
  }
}

__global__ void __launch_bounds__(most_teams * rows, 2) prepare_pieces(GatedDelta op) {
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.pieces()) return leave();
  const Piece piece = op.table.piece(blockIdx.y);
  Preparation & shared = as<Preparation>(shared_memory());
  await_inputs();
  normalise(op, piece, shared.vectors, key_head_of(op, blockIdx.y, blockIdx.x));
  __syncthreads();
  dot_all(shared);

  const int team = threadIdx.x / rows, s = threadIdx.x % rows;
  for (int first = blockIdx.x; first < op.heads; first += blockDim.x / rows * op.key_heads) {
    const int head = first + team * op.key_heads;
    if (head < op.heads && s < 32) {
      float before = 0;
      for (int t = s; t < rows; t += 32) {
        const bool present = t < piece.length;
        const float sum = before + warp_scan(present ? log2_e * op.log_decay(piece.row + t, head) : 0);
        shared.g[team][t] = sum;
        shared.beta[team][t] = present ? op.strength(piece.row + t, head) : 0;
        before = from_lane(sum, 31);
      }
    }
    __syncthreads();
    if (head < op.heads) solve(shared, team, s, value_head_of(op, blockIdx.y, head));
    __syncthreads();
  }
}

// A warp has 16 value columns, and works on the transposes of the formulas above, so that it needs no other warp's
// results. One more warp copies the pieces to a ring.
constexpr int walk_warps = 4, blocks_per_head = size / 16 / walk_warps, most_stages = 4, barriers_bytes = 1024;

struct Stage {
  KeyHead key;
  ValueHead value;
  char up_to_next_panel[1024 - sizeof(ValueHead) % 1024];
};

struct Walk {
  GatedDelta op;
  int stages;
};

// The warp's columns of some rows of F32 values.
struct Columns {
  float * first;
  uint32_t row_bytes;

  LUCE_DEVICE float * at(int row, int lower) const { return &as<float>(&as<char>(first) + uint64_t(row_bytes) * uint32_t(row)) + 8 * lower; }
};

// Rows past the piece's end repeat its last one, and count for nothing.
LUCE_DEVICE void load_values(Sums<rows> & v, Columns values, const Piece & piece) {
  v.each([&](float & x, int lower, int t) { x = *values.at(piece.row + min(t, piece.length - 1), lower); });
}

template <int columns>
LUCE_DEVICE void as_lefts(const Sums<columns> & sums, Fragment (&lefts)[columns / 16]) {
#pragma unroll
  for (int i = 0; i < columns / 16; i++) lefts[i] = sums.as_left(i);
  pin(lefts);
}

// to += left · matrixᵀ
template <int parts>
LUCE_DEVICE void start_product(Sums<rows> & to, const Fragment (&left)[parts], Vectors matrix) {
  pin(to.at), begin_products();
#pragma unroll
  for (int i = 0; i < parts; i++) add_by_transposed(to.at, left[i], matrix.panel(i / 4), i % 4);
  end_product_group();
}

// `v` has the piece's values, and `load_next` replaces them once they are used.
template <class LoadNext>
LUCE_DEVICE void advance(const Piece & piece, Stage & stage, Sums<size> & state, Sums<rows> & v, Columns outs, LoadNext load_next) {
  const Vectors q{stage.key.q}, k{stage.key.k};
  const float *decays = stage.value.decays, *tails = stage.value.tails;
  Sums<rows> residue, out, update;
  Fragment entering[size / 16], lefts[rows / 16];
  as_lefts(state, entering);
  pin(out.at), start_product(residue, entering, k), start_product(out, entering, q);
  const float decay = decays[rows - 1];
  state.each([&](float & x, int, int) { x *= decay; });
  await_products<0>(), pin(residue.at), pin(out.at);
#pragma unroll
  for (int i = 0; i < rows / 2; i++) {
    float & x = residue.at[i / 4][i % 4];
    x = v.at[i / 4][i % 4] - decays[i / 4 * 8 + 2 * (lane_id() % 4) + i % 2] * x;
  }
  as_lefts(residue, lefts);
  start_product(update, lefts, {stage.value.w});
  load_next();
  out.each([&](float & x, int, int t) { x *= decays[t] * rsqrtf(size); });
  await_products<0>(), pin(update.at);

  Fragment faded[rows / 16];
  as_lefts(update, lefts);
  update.each([&](float & x, int, int s) { x *= tails[s]; });
  as_lefts(update, faded);
  pin(state.at), start_product(out, lefts, {stage.value.p});
#pragma unroll
  for (int i = 0; i < rows / 16 * size / 64; i++) add_by_rows(state.at + 8 * (i % 2), faded[i / 2], k.panel(i % 2), i / 2);
  end_product_group(), await_products<0>(), pin(out.at), pin(state.at);
  out.each([&](float & x, int lower, int t) { store_global_if(t < piece.length, outs.at(piece.row + t, lower), x); });
}

// It also brings each piece's values into the cache, well before they are loaded.
LUCE_DEVICE void produce(const GatedDelta & op, const Segment & segment, int head, int first_column, Ring ring) {
  for (int index = segment.first_piece; index < segment.first_piece + segment.pieces; index++, ring.advance()) {
    const Piece piece = op.table.piece(index);
    for (int t = lane_id() / 2; t < piece.length; t += 16) prefetch(op.v(piece.row + t, head) + first_column + 32 * (lane_id() % 2));
    Stage & stage = as<Stage>(ring.await_empty());
    ring.filled().stream_in<false>({stage.key.q, key_head_of(op, index, head).q, sizeof(KeyHead)},
                                   {stage.value.w, value_head_of(op, index, head).w, sizeof(ValueHead)});
  }
}

__global__ void __launch_bounds__(32 * (walk_warps + 1), 1) walk_pieces(Walk walk) {
  release_next_kernel();
  const GatedDelta & op = walk.op;
  if (int(blockIdx.y) >= op.table.segments()) return leave();
  const Segment segment = op.table.segment(blockIdx.y);
  const int pieces = uniform(segment.pieces);
  if (pieces == 0) return leave();
  Ring ring{&as<StageBarriers>(shared_memory()), shared_memory() + barriers_bytes, walk.stages, sizeof(Stage)};
  ring.init(32, walk_warps);
  publish_barriers();
  await_inputs();
  const int head = blockIdx.x / blocks_per_head, first_column = 16 * walk_warps * (blockIdx.x % blocks_per_head);
  if (uniform(warp_id()) == walk_warps) return produce(op, segment, head, first_column, ring);

  const int column = first_column + 16 * warp_id() + lane_id() / 4;
  const auto cell = [&](int slot, int lower, int key) -> float & { return op.state(slot, head)[(column + 8 * lower) * size + key]; };
  const Columns values{const_cast<float *>(op.v(0, head)) + column, uint32_t(4 * op.qkv.row_stride)};
  const Columns outs{op.out.at(0, head) + column, uint32_t(4 * op.out.row_stride)};
  const auto piece_at = [&](int index) { return op.table.piece(segment.first_piece + min(index, pieces - 1)); };
  Piece next = piece_at(0);
  Sums<rows> v;
  load_values(v, values, next);
  Sums<size> state;
  if (segment.read_slot != no_slot) state.each([&](float & x, int lower, int key) { x = cell(segment.read_slot, lower, key); });
#pragma unroll 1
  for (int index = 0; index < pieces; index++, ring.release()) {
    const Piece piece = next;
    next = piece_at(index + 1);
    advance(piece, as<Stage>(ring.await_filled()), state, v, outs, [&] { load_values(v, values, next); });
    if (piece.write_slot != no_slot) state.each([&](float & x, int lower, int key) { cell(piece.write_slot, lower, key) = x; });
  }
}

}  // namespace

void ampere::delta_chunks(Gpu & gpu, const GatedDelta & op, Live live) {
  const int teams = std::clamp(op.heads / op.key_heads, 2, most_teams);
  gpu.run(prepare_pieces, {op.key_heads, live.pieces, teams * rows, sizeof(Preparation)}, op);
  const int stages = std::min<int>(most_stages, (gpu.shared_bytes - barriers_bytes) / sizeof(Stage));
  gpu.run(walk_pieces, {op.heads * blocks_per_head, live.segments, 32 * (walk_warps + 1), barriers_bytes + stages * int(sizeof(Stage))}, Walk{op, stages});
}

}  // namespace luce::gpu
