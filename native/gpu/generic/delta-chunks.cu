// The gated delta rule for prompts, a piece at a time, on any card. `ampere/delta-chunks.cu` derives the formulas:
//   R = V − e^G·K·S        U = W·R        out = (e^G·Q·S + P·U) / √size        S ← e^(G_T)·S + (d_T·K)ᵀ·U
// A first kernel makes W and P for all pieces at once. In the second, a warp walks a segment with 16 value columns of the
// state, and needs no other warp. Those columns are the rows of all its products. So its own values are the left
// operands, which pass through shared memory, and the right ones come straight from the first kernel's results.
#include "gpu/generic/squares.h"
#include "gpu/gpu.h"
#include "gpu/tile.h"

namespace luce::gpu {
namespace {

constexpr int size = 128, rows = piece_rows;

// F16 values in strips of 16 columns, so that a warp reads an operand as one run of memory.
template <int height, int width>
struct Strips {
  uint4 chunks[height * width / 8];

  LUCE_DEVICE char * at(int row, int column) const { return &as<char>(chunks) + 32 * (column / 16 * height + row) + 2 * (column % 16); }
};

// The scratch memory holds these for each piece. `chunkBytes` in @luce/ggml gives their size.
struct KeyHead {
  Strips<rows, size> q, k;
  Strips<size, rows> k_transposed;
};
struct ValueHead {
  Strips<rows, rows> w, p;
  float decays[rows], tails[rows];  // e^G and d_T
};

struct PieceScratch {
  KeyHead * key_heads;
  ValueHead * value_heads;

  LUCE_DEVICE PieceScratch(const GatedDelta & op, int piece)
      : key_heads(&as<KeyHead>(op.scratch + piece * (op.key_heads * sizeof(KeyHead) + op.heads * sizeof(ValueHead)))),
        value_heads(&as<ValueHead>(key_heads + op.key_heads)) {}
};

// A team of `rows` threads solves for one value head at a time.
constexpr int teams = 4, prepare_threads = teams * rows;

using Vectors = PaddedRows<size>;

struct Preparation {
  union {
    struct {
      char q[rows * Vectors::row_bytes], k[rows * Vectors::row_bytes];
    } vectors;
    struct {
      float kk[rows][rows], kq[rows][rows];
    } dots;
  };
  float g[teams][rows], beta[teams][rows];  // G is in units of log2
};

// Half a warp takes a vector. Rows past the piece's end are zeros.
LUCE_DEVICE void normalise(const GatedDelta & op, const Piece & piece, Preparation & shared, KeyHead & stored) {
  const int first = 8 * (threadIdx.x % 16);
#pragma unroll 4
  for (int vector = threadIdx.x / 16; vector < 2 * rows; vector += prepare_threads / 16) {
    const int t = vector % rows, row = piece.row + min(t, piece.length - 1);
    const bool is_k = vector >= rows;
    const float4 * from = &as<float4>((is_k ? op.k(row, blockIdx.x) : op.q(row, blockIdx.x)) + first);
    const float4 a = from[0], b = from[1];
    const float squares = warp_reduce<16>(dot(a, a) + dot(b, b), Sum()), s = t < piece.length ? rsqrtf(squares + delta_norm_epsilon) : 0;
    const uint4 unit = eight_halves({s * a.x, s * a.y, s * a.z, s * a.w}, {s * b.x, s * b.y, s * b.z, s * b.w});
    as<uint4>(Vectors{is_k ? shared.vectors.k : shared.vectors.q}.at(t, first)) = unit;
    as<uint4>((is_k ? stored.k : stored.q).at(t, first)) = unit;
  }
}

LUCE_DEVICE void transpose_keys(Vectors k, KeyHead & stored) {
  for (int i = threadIdx.x; i < size * rows / 8; i += prepare_threads) {
    const int key = i % size, first = 8 * (i / size);
    const auto pair = [&](int t) { return as<uint16_t>(k.at(first + t, key)) | uint32_t(as<uint16_t>(k.at(first + t + 1, key))) << 16; };
    as<uint4>(stored.k_transposed.at(key, first)) = {pair(0), pair(2), pair(4), pair(6)};
  }
}

// A warp multiplies 16 keys by all keys, or by all queries. The results then take the vectors' place.
LUCE_DEVICE void dot_all(Preparation & shared) {
  const bool by_keys = warp_id() < rows / 16;
  const int first_key = 16 * (warp_id() % (rows / 16));
  const Vectors k{shared.vectors.k}, other{by_keys ? shared.vectors.k : shared.vectors.q};
  Square sums[rows / 16];
#pragma unroll 1
  for (int d = 0; d < size; d += 16)
    multiply_add(sums, k, first_key, d, {own_row(other, 0, d), own_row(other, 16, d), own_row(other, 32, d), own_row(other, 48, d)});
  __syncthreads();
#pragma unroll
  for (int i = 0; i < rows / 2; i++)
    (by_keys ? shared.dots.kk : shared.dots.kq)[first_key + Square::row(i % 8)][16 * (i / 8) + Square::column()] = sums[i / 8].at[i % 8];
}

// A thread makes row t of W and P. With n_s = M_ts·β_s, the row of M·(I + β·K·Kᵀ below the diagonal) = I gives
// n_s = β_s·([s = t] − Σ_{j > s} n_j·(k_j·k_s)), from the last column to the first. This is in F32, since it is where
// errors would grow.
LUCE_DEVICE void solve(const Preparation & shared, int team, int t, ValueHead & out) {
  const float *g = shared.g[team], *beta = shared.beta[team];
  const float own_g = g[t];
  out.decays[t] = power_of_two(own_g), out.tails[t] = power_of_two(g[rows - 1] - own_g);
  float n[rows] = {};
#pragma unroll
  for (int first = rows - 8; first >= 0; first -= 8) {
    float w[8], p[8];
#pragma unroll
    for (int i = 7; i >= 0; i--) {
      const int s = first + i;
      float sum = 0;
#pragma unroll
      for (int j = first; j < rows; j += 4) sum += dot(as<float4>(&shared.dots.kk[s][j]), {n[j], n[j + 1], n[j + 2], n[j + 3]});
      n[s] = beta[s] * ((s == t) - sum);
      const float decay = s > t ? 0 : power_of_two(own_g - g[s]);
      w[i] = decay * n[s], p[i] = decay * shared.dots.kq[s][t];
      settle(n[s]), settle(w[i]), settle(p[i]);
    }
    as<uint4>(out.w.at(t, first)) = eight_halves({w[0], w[1], w[2], w[3]}, {w[4], w[5], w[6], w[7]});
    as<uint4>(out.p.at(t, first)) = eight_halves({p[0], p[1], p[2], p[3]}, {p[4], p[5], p[6], p[7]});
  }
}

// The first warp of a team sums the log decays. Rows past the piece's end have β = 0 and no decay.
LUCE_DEVICE void load_gates(const GatedDelta & op, const Piece & piece, int head, float * g, float * beta) {
  float before = 0;
  for (int t = lane_id(); t < rows; t += 32) {
    const bool present = t < piece.length;
    const float sum = before + warp_scan(present ? log2_e * op.log_decay(piece.row + t, head) : 0);
    g[t] = sum, beta[t] = present ? op.strength(piece.row + t, head) : 0;
    before = from_lane(sum, 31);
  }
}

// A block has one key head of one piece, and the value heads that read it.
__global__ void __launch_bounds__(prepare_threads) prepare_pieces(GatedDelta op) {
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.pieces()) return leave();
  const Piece piece = op.table.piece(blockIdx.y);
  const PieceScratch scratch(op, blockIdx.y);
  Preparation & shared = as<Preparation>(shared_memory());
  await_inputs();
  normalise(op, piece, shared, scratch.key_heads[blockIdx.x]);
  __syncthreads();
  transpose_keys({shared.vectors.k}, scratch.key_heads[blockIdx.x]);
  dot_all(shared);

  const int team = threadIdx.x / rows, t = threadIdx.x % rows;
#pragma unroll 1
  for (int first = blockIdx.x; first < op.heads; first += teams * op.key_heads) {
    const int head = first + team * op.key_heads;
    if (head < op.heads && t < 32) load_gates(op, piece, head, shared.g[team], shared.beta[team]);
    __syncthreads();
    if (head < op.heads) solve(shared, team, computed_here(t), scratch.value_heads[head]);
    __syncthreads();
  }
}

constexpr int walk_warps = 4, blocks_per_head = size / 16 / walk_warps;
constexpr int warp_bytes = 16 * (Vectors::row_bytes + PaddedRows<rows>::row_bytes);

// The lane's share of 16 value columns by `count` keys or rows of a piece.
template <int count>
struct ValueColumns {
  Square squares[count / 16];

  // Calls visit(value, value column within the warp's, key or row).
  template <class Visit>
  LUCE_DEVICE void each(Visit visit) {
    const int first = computed_here(Square::column());
#pragma unroll
    for (int i = 0; i < count / 2; i++) visit(squares[i / 8].at[i % 8], Square::row(i % 8), first + 16 * (i / 8));
  }

  // Makes change(value, value column, key or row) a left operand, in place of the one before.
  template <class Change>
  LUCE_DEVICE void store(PaddedRows<count> left, Change change) {
    __syncwarp();
    each([&](float x, int column, int index) { as<uint16_t>(left.at(column, index)) = halves(change(x, column, index), 0); });
    __syncwarp();
  }
  LUCE_DEVICE void store(PaddedRows<count> left) {
    store(left, [](float x, int, int) { return x; });
  }

  template <int depth>
  LUCE_DEVICE void add(PaddedRows<depth> left, const Strips<count, depth> & right) {
#pragma unroll 1
    for (int d = 0; d < depth; d += 16)
#pragma unroll
      for (int n = 0; n < count; n += 64)
        multiply_add(squares + n / 16, left, 0, d, {own_row(right, n, d), own_row(right, n + 16, d), own_row(right, n + 32, d), own_row(right, n + 48, d)});
  }
};

LUCE_DEVICE void advance(const GatedDelta & op, int piece_index, int head, int first_column, ValueColumns<size> & state) {
  const Piece piece = op.table.piece(piece_index);
  const PieceScratch scratch(op, piece_index);
  const KeyHead & keys = scratch.key_heads[head % op.key_heads];
  const ValueHead & gates = scratch.value_heads[head];
  const Vectors entering{shared_memory() + warp_id() * warp_bytes};
  const PaddedRows<rows> left{entering.after(16)};

  // The output comes last, so that at most one set of sums is in registers beside the state.
  ValueColumns<rows> residue, update, out;
  state.store(entering);
  residue.add(entering, keys.k);
  // Rows past the piece's end repeat its last one, and count for nothing.
  residue.store(left, [&](float x, int column, int t) { return op.v(piece.row + min(t, piece.length - 1), head)[first_column + column] - gates.decays[t] * x; });
  update.add(left, gates.w);

  update.store(left, [&](float x, int, int t) { return x * gates.tails[t]; });
  const float decay = gates.decays[rows - 1];
  state.each([&](float & x, int, int) { x *= decay; });
  state.add(left, keys.k_transposed);
  if (piece.write_slot != no_slot) state.each([&](float x, int column, int key) { op.state(piece.write_slot, head)[(first_column + column) * size + key] = x; });

  update.store(left);
  out.add(entering, keys.q);
  out.each([&](float & x, int, int t) { x *= gates.decays[t]; });
  out.add(left, gates.p);
  out.each([&](float x, int column, int t) {
    if (t < piece.length) op.out.at(piece.row + t, head)[first_column + column] = x * rsqrtf(size);
  });
}

__global__ void __launch_bounds__(32 * walk_warps) walk_pieces(GatedDelta op) {
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.segments()) return leave();
  const Segment segment = op.table.segment(blockIdx.y);
  if (segment.pieces == 0) return leave();
  await_inputs();
  const int head = blockIdx.x / blocks_per_head, first_column = 16 * (blockIdx.x % blocks_per_head * walk_warps + warp_id());
  ValueColumns<size> state;
  if (segment.read_slot != no_slot) state.each([&](float & x, int column, int key) { x = op.state(segment.read_slot, head)[(first_column + column) * size + key]; });
#pragma unroll 1
  for (int index = 0; index < segment.pieces; index++) advance(op, segment.first_piece + index, head, computed_here(first_column), state);
}

}  // namespace

void generic::delta_chunks(Gpu & gpu, const GatedDelta & op, Live live) {
  gpu.run(prepare_pieces, {op.key_heads, live.pieces, prepare_threads, sizeof(Preparation)}, op);
  gpu.run(walk_pieces, {op.heads * blocks_per_head, live.segments, 32 * walk_warps, walk_warps * warp_bytes}, op);
}

}  // namespace luce::gpu
