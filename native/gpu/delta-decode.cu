// The gated delta rule for a decode row, with the replays before it and the drafts after it. The state is read once
// and written once; a warp has eight of its value columns. An exact node takes its prompts the same way, row by row.
#include "gpu/gpu.h"

namespace luce::gpu {
namespace {

constexpr int size = 128, warps = 4, warp_columns = 8, block_columns = warps * warp_columns, blocks_per_head = size / block_columns, early_segments = 4;
// So many blocks on a multiprocessor keep the memory busy. HIP gives this bound another meaning.
constexpr int blocks_at_once = has_ampere_kernels ? 5 : 1;

// What a row's update needs besides its vectors, which is the same for all columns of a head.
struct Scalars {
  float decay, strength, k_scale, q_scale, qk;
};

// A row's query and key. `lanes` lanes share them, and a column of the state: the whole warp, or a quarter of it, which
// needs fewer exchanges and more registers.
template <int lanes>
struct Vectors {
  static constexpr int quads = size / 4 / lanes;
  float4 q[quads], k[quads];

  LUCE_DEVICE static int key_of(int quad) { return 4 * (quad * lanes + lane_id() % lanes); }

  LUCE_DEVICE Vectors(const float * query, const float * key) {
#pragma unroll
    for (int i = 0; i < quads; i++) k[i] = as<float4>(key + key_of(i)), q[i] = as<float4>(query + key_of(i));
  }

  LUCE_DEVICE void store(float * query, float * key) const {
#pragma unroll
    for (int i = 0; i < quads; i++) as<float4>(key + key_of(i)) = k[i], as<float4>(query + key_of(i)) = q[i];
  }

  LUCE_DEVICE Scalars scalars(const GatedDelta & op, int row, int head) const {
    const float decay = expf(op.log_decay(row, head)), strength = op.strength(row, head);
    float qq = 0, kk = 0, qk = 0;
#pragma unroll
    for (int i = 0; i < quads; i++) qq += dot(q[i], q[i]), kk += dot(k[i], k[i]), qk += dot(q[i], k[i]);
    return {decay, strength, rsqrtf(warp_reduce<lanes>(kk, Sum()) + delta_norm_epsilon),
            rsqrtf((warp_reduce<lanes>(qq, Sum()) + delta_norm_epsilon) * size), warp_reduce<lanes>(qk, Sum())};
  }
};

template <int lanes>
struct Columns {
  static constexpr int at_once = 32 / lanes, rounds = warp_columns / at_once, quads = Vectors<lanes>::quads;
  int head, first_column;
  float4 state[rounds][quads];

  // visit(the lane's values, their cell in the slot)
  template <class Visit>
  LUCE_DEVICE void each(const GatedDelta & op, int slot, Visit visit) {
#pragma unroll
    for (int round = 0; round < rounds; round++)
#pragma unroll
      for (int i = 0; i < quads; i++)
        visit(state[round][i], as<float4>(op.state(slot, head) + (first_column + round * at_once) * size + Vectors<lanes>::key_of(i)));
  }

  LUCE_DEVICE void store(const GatedDelta & op, int slot) {
    if (slot != no_slot) each(op, slot, [](float4 & own, float4 & cell) { cell = own; });
  }

  // `values` and `out` start at the lane's first column. A replayed row stores nothing.
  LUCE_DEVICE void advance(const Vectors<lanes> & of_row, const float * values, Scalars by, float * out, bool stores = true) {
    // The rounds' exchanges between lanes are slow, and so run side by side.
    float v[rounds], sk[rounds] = {}, sq[rounds] = {};
#pragma unroll
    for (int round = 0; round < rounds; round++) {
      v[round] = values[round * at_once];
#pragma unroll
      for (int i = 0; i < quads; i++) sk[round] += dot(state[round][i], of_row.k[i]), sq[round] += dot(state[round][i], of_row.q[i]);
    }
#pragma unroll
    for (int distance = lanes / 2; distance > 0; distance /= 2)
#pragma unroll
      for (int round = 0; round < rounds; round++)
        sk[round] += __shfl_xor_sync(~0u, sk[round], distance), sq[round] += __shfl_xor_sync(~0u, sq[round], distance);
#pragma unroll
    for (int round = 0; round < rounds; round++) {
      const float update = by.k_scale * by.strength * fmaf(-by.decay * by.k_scale, sk[round], v[round]);
      store_global_if(stores && lane_id() % lanes == 0, out + round * at_once, by.q_scale * fmaf(by.decay, sq[round], update * by.qk));
#pragma unroll
      for (int i = 0; i < quads; i++) {
        const float4 & k = of_row.k[i];
        float4 & s = state[round][i];
        s = {fmaf(update, k.x, by.decay * s.x), fmaf(update, k.y, by.decay * s.y), fmaf(update, k.z, by.decay * s.z), fmaf(update, k.w, by.decay * s.w)};
      }
    }
  }
};

// What a block has prepared of a row, in shared memory.
struct alignas(16) Prepared {
  float query[size], key[size], values[block_columns];
  Scalars scalars;
};

// All that doesn't depend on the state is done for this many rows at once, each by `lanes` lanes.
template <int lanes>
constexpr int prepared_rows = 32 * warps / lanes;

template <int lanes>
LUCE_DEVICE void prepare_row(const GatedDelta & source, int row, Prepared & own) {
  const int head = blockIdx.x / blocks_per_head;
  const float * values = source.v(row, head) + blockIdx.x % blocks_per_head * block_columns + lane_id() % lanes;
  const Vectors<lanes> vectors(source.q(row, head), source.k(row, head));
  float own_values[block_columns / lanes];
#pragma unroll
  for (int i = 0; i < block_columns / lanes; i++) own_values[i] = values[i * lanes];
  const Scalars scalars = vectors.scalars(source, row, head);
  vectors.store(own.query, own.key);
  if (lane_id() % lanes == 0) own.scalars = scalars;
#pragma unroll
  for (int i = 0; i < block_columns / lanes; i++) own.values[i * lanes + lane_id() % lanes] = own_values[i];
}

template <int lanes>
LUCE_DEVICE void advance_prepared(const GatedDelta & op, Columns<lanes> & columns, const Prepared & prepared, int row, bool stores) {
  float * out = op.out.at(row, columns.head) + columns.first_column;
  columns.advance(Vectors<lanes>(prepared.query, prepared.key), prepared.values + columns.first_column % block_columns, prepared.scalars, out, stores);
}

// Replays, the decode row and its drafts follow each other.
template <int lanes>
LUCE_DEVICE void advance_rows(const GatedDelta & op, const Segment & segment, Columns<lanes> & columns) {
  const int count = segment.replays + 1 + segment.drafts;
  Prepared * prepared = &as<Prepared>(shared_memory());
#pragma unroll 1
  for (int first = 0; first < count; first += prepared_rows<lanes>) {
    const int own_turn = min(first + int(threadIdx.x) / lanes, count - 1);
    const bool replayed = own_turn < segment.replays;
    prepare_row<lanes>(replayed ? op.journalled() : op, own_turn + (replayed ? segment.replay_row : segment.row - segment.replays), prepared[threadIdx.x / lanes]);
    __syncthreads();
#pragma unroll 1
    for (int turn = first; turn < min(first + prepared_rows<lanes>, count); turn++) {
      advance_prepared(op, columns, prepared[turn - first], segment.row + max(turn - segment.replays, 0), turn >= segment.replays);
      if (turn == segment.replays) columns.store(op, segment.write_slot);
    }
    __syncthreads();
  }
}

template <int lanes>
__global__ void __launch_bounds__(32 * warps, blocks_at_once) decode(GatedDelta op) {
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.segments()) return leave();
  const Segment segment = op.table.segment(blockIdx.y);
  if (segment.length != 1) return leave();
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  // A draft's own blocks have nothing to do but to put it in the journal.
  if (segment.is_draft()) {
    if (int(blockIdx.x * blockDim.x) >= op.channels()) return leave();
    const Segment decoded = op.table.segment(blockIdx.y - segment.rows_before());
    await_inputs();
    return op.keep_draft(decoded, segment.rows_before() - 1, thread, gridDim.x * blockDim.x);
  }
  const int head = blockIdx.x / blocks_per_head, warp_column = (blockIdx.x % blocks_per_head * warps + warp_id()) * warp_columns;
  // These blocks start while the product before them runs. A warp's columns are 32 lines of 32 floats.
  if (blockIdx.y < early_segments && segment.read_slot != no_slot) {
    prefetch(op.state(segment.read_slot, head) + warp_column * size + 32 * lane_id());
    prefetch(op.a + head), prefetch(op.dt + head);
  }
  if (32 * thread < segment.replays * op.journal.row_stride) prefetch(op.journal.at(segment.replay_row) + 32 * thread);
  await_inputs();

  Columns<lanes> columns{head, warp_column + lane_id() / lanes, {}};
  if (segment.read_slot != no_slot) columns.each(op, segment.read_slot, [](float4 & own, float4 & cell) { own = cell; });
  if (segment.replays + segment.drafts > 0) return advance_rows(op, segment, columns);
  const Vectors<lanes> vectors(op.q(segment.row, head), op.k(segment.row, head));
  const float * values = op.v(segment.row, head) + columns.first_column;
  columns.advance(vectors, values, vectors.scalars(op, segment.row, head), op.out.at(segment.row, head) + columns.first_column);
  columns.store(op, segment.write_slot);
}

// An exact node is always grouped. Half of the block's warps prepare rows in one buffer while the others take those of a second.
__global__ void __launch_bounds__(64 * warps, has_ampere_kernels ? 2 : 1) decode_prompts(GatedDelta op) {
  constexpr int lanes = 8, at_once = prepared_rows<lanes>;
  release_next_kernel();
  if (int(blockIdx.y) >= op.table.segments()) return leave();
  const Segment segment = op.table.segment(blockIdx.y);
  if (segment.length == 1) return leave();
  await_inputs();
  const bool prepares = uniform(warp_id()) >= warps;
  const int head = blockIdx.x / blocks_per_head, warp_column = (blockIdx.x % blocks_per_head * warps + warp_id() % warps) * warp_columns;
  Columns<lanes> columns{head, warp_column + lane_id() / lanes, {}};
  if (!prepares && segment.read_slot != no_slot) columns.each(op, segment.read_slot, [](float4 & own, float4 & cell) { own = cell; });
#pragma unroll 1
  for (int index = segment.first_piece, buffer = 0; index < segment.first_piece + segment.pieces; index++) {
    const Piece piece = op.table.piece(index);
#pragma unroll 1
    for (int first = piece.row, end = piece.row + piece.length; first < end; first += at_once, buffer ^= 1) {
      Prepared * prepared = &as<Prepared>(shared_memory()) + buffer * at_once;
      const int own = threadIdx.x / lanes % at_once;
      if (prepares) prepare_row<lanes>(op, min(first + own, end - 1), prepared[own]);
      __syncthreads();
      // Unrolled, one row's loads run beside the arithmetic of the row before.
#pragma unroll 4
      for (int row = 0, count = prepares ? 0 : uniform(min(at_once, end - first)); row < count; row++) advance_prepared(op, columns, prepared[row], first + row, true);
    }
    if (!prepares) columns.store(op, piece.write_slot);
  }
}

}  // namespace

void delta_prompts(Gpu & gpu, const GatedDelta & op, Live live) {
  if (live.pieces == 0) return;
  if (op.exact) return gpu.run(decode_prompts, {op.heads * blocks_per_head, live.segments, 64 * warps, 2 * prepared_rows<8> * sizeof(Prepared)}, op);
  by_family(gpu, [&](auto) { ampere::delta_chunks(gpu, op, live); }, [&] { generic::delta_chunks(gpu, op, live); });
}

void delta_decode(Gpu & gpu, const GatedDelta & op, Live live) {
  const int prepared_bytes = op.journal.data ? (op.grouped ? prepared_rows<8> : prepared_rows<32>) * sizeof(Prepared) : 0;
  gpu.run(op.grouped ? decode<8> : decode<32>, {op.heads * blocks_per_head, live.segments, 32 * warps, prepared_bytes}, op);
}

}  // namespace luce::gpu
