// The gated delta rule for prompts, a piece at a time, on tensor cores.
//
// In a piece, let G_t be the running sum of log decays, d_ts = e^(G_t − G_s), S the entering state and T the last row:
//   R = V − e^G·K·S        U = W·R        out = (e^G·Q·S + P·U) / √size        S ← e^(G_T)·S + (d_T·K)ᵀ·U
// where P_ts = d_ts·(q_t·k_s) and W_ts = d_ts·M_ts·β_s for s ≤ t, and M inverts I + β·(K·Kᵀ below the diagonal).
// W and P don't depend on the state, so a first kernel makes them for all pieces at once. A second one walks each
// segment with the state in its accumulators. Rows past a piece's end have β = 0 and no decay.
#include "gpu/gpu.h"
#include "gpu/tile.h"

namespace luce::gpu {
namespace {

constexpr int size = 128, rows = piece_rows;
using Vectors = Tile<size>;
using Square = Tile<rows>;

// The scratch memory holds these for each piece, as the second kernel wants them in shared memory.
struct KeyHead {
  char q[rows * Vectors::row_bytes], k[rows * Vectors::row_bytes];
};
struct ValueHead {
  char w[rows * Square::row_bytes], p[rows * Square::row_bytes];
  float g[rows];  // in units of log2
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
  float g[most_teams][rows], beta[most_teams][rows];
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
      // k follows q, so the two are one tile of 2 · rows rows.
      as<uint4>(Vectors{shared.q}.chunk(first + i, chunk)) = as<uint4>(Vectors{stored.q}.chunk(first + i, chunk)) =
          eight_halves(x[i][0], x[i][1]);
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
      const Fragment left_k = k.left(down, d), left_q = q.left(down, d);
#pragma unroll
      for (int across = 0; across < rows / 16; across++) {
        if (across > down) continue;
        const Fragment right = k.right_transposed(across, d);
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
  const float own_g = out.g[s] = g[s], own_beta = beta[s];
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
    const Halves both = halves(decay * m[t] * own_beta, decay * shared.dots.qk[t][s]);
    as<uint16_t>(Square{out.w}.element(t, s)) = both;
    as<uint16_t>(Square{out.p}.element(t, s)) = both >> 16;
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

// A warp has 16 value columns, and works on the transposes of the formulas above, so that it needs no other warp.
constexpr int walk_warps = 4, blocks_per_head = size / 16 / walk_warps;

struct Stage {
  KeyHead key;
  ValueHead value;
};

template <class T>
LUCE_DEVICE void fetch(T & to, const T & from) {
#pragma unroll
  for (int done = 0; done < int(sizeof(T)); done += 16 * 32 * walk_warps) {
    const int at = done + 16 * threadIdx.x;
    if (at < int(sizeof(T))) copy_async(reinterpret_cast<char *>(&to) + at, reinterpret_cast<const char *>(&from) + at);
  }
}

LUCE_DEVICE void advance(const GatedDelta & op, const Piece & piece, int head, int column, Stage & stage, Sums<size> & state) {
  const Vectors q{stage.key.q}, k{stage.key.k};
  const Square w{stage.value.w}, p{stage.value.p};
  const float * g = stage.value.g;
  Sums<rows> v, residue, out, update;
  const float * values = op.v(piece.row, head) + column;
  const int value_stride = op.qkv.row_stride, out_stride = op.out.row_stride;
  v.each([&](float & x, int lower, int t) { x = t < piece.length ? values[t * value_stride + 8 * lower] : 0; });

#pragma unroll
  for (int d = 0; d < size / 16; d++) {
    const Fragment left = state.as_left(d);
#pragma unroll
    for (int t = 0; t < rows / 16; t++) residue.add(t, left, k.right_transposed(t, d)), out.add(t, left, q.right_transposed(t, d));
  }
#pragma unroll
  for (int block = 0; block < rows / 8; block++)
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const float decay = power_of_two(g[8 * block + 2 * (lane_id() % 4) + i % 2]);
      residue.at[block][i] = v.at[block][i] - decay * residue.at[block][i];
      out.at[block][i] *= decay;
    }
  const auto add_triangular = [](Sums<rows> & to, const Sums<rows> & from, Square matrix) {
#pragma unroll
    for (int s = 0; s < rows / 16; s++) {
      const Fragment left = from.as_left(s);
#pragma unroll
      for (int t = s; t < rows / 16; t++) to.add(t, left, matrix.right_transposed(t, s));
    }
  };
  add_triangular(update, residue, w);
  add_triangular(out, update, p);
  float * outs = op.out.at(piece.row, head) + column;
  out.each([&](float & x, int lower, int t) {
    if (t < piece.length) outs[t * out_stride + 8 * lower] = x * rsqrtf(size);
  });

  const float last = g[rows - 1], decay = power_of_two(last);
  update.each([&](float & x, int, int s) { x *= power_of_two(last - g[s]); });
  state.each([&](float & x, int, int) { x *= decay; });
#pragma unroll
  for (int s = 0; s < rows / 16; s++) {
    const Fragment left = update.as_left(s);
#pragma unroll
    for (int d = 0; d < size / 16; d++) state.add(d, left, k.right(s, d));
  }
}

__global__ void __launch_bounds__(32 * walk_warps) walk_pieces(GatedDelta op) {
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.segments()) return leave();
  const Segment segment = op.table.segment(blockIdx.y);
  if (segment.pieces == 0) return leave();
  const int head = blockIdx.x / blocks_per_head;
  const int column = 16 * (blockIdx.x % blocks_per_head * walk_warps + warp_id()) + lane_id() / 4;
  Stage * stages = &as<Stage>(shared_memory());
  const auto fetch_piece = [&](int index) {
    fetch(stages[index % 2].key, key_head_of(op, segment.first_piece + index, head));
    fetch(stages[index % 2].value, value_head_of(op, segment.first_piece + index, head));
    end_copy_group();
  };
  const auto cell = [&](int slot, int lower, int key) -> float & {
    return op.state(slot, head)[(column + 8 * lower) * size + key];
  };
  await_inputs();
  fetch_piece(0);
  Sums<size> state;
  if (segment.read_slot != no_slot) state.each([&](float & x, int lower, int key) { x = cell(segment.read_slot, lower, key); });

  Piece next = op.table.piece(segment.first_piece);
  for (int index = 0; index < segment.pieces; index++) {
    const Piece piece = next;
    await_copies<0>();
    __syncthreads();
    if (index + 1 < segment.pieces) next = op.table.piece(segment.first_piece + index + 1), fetch_piece(index + 1);
    advance(op, piece, head, column, stages[index % 2], state);
    if (piece.write_slot != no_slot) state.each([&](float & x, int lower, int key) { cell(piece.write_slot, lower, key) = x; });
  }
}

}  // namespace

void ampere::delta_chunks(Gpu & gpu, const GatedDelta & op, Live live) {
  const int teams = std::clamp(op.heads / op.key_heads, 2, most_teams);
  gpu.run(prepare_pieces, {op.key_heads, live.pieces, teams * rows, sizeof(Preparation)}, op);
  gpu.run(walk_pieces, {op.heads * blocks_per_head, live.segments, 32 * walk_warps, 2 * sizeof(Stage)}, op);
}

}  // namespace luce::gpu
