// Applies stage 3's reflectors to a slab on the matrix units.
//
// One link's reflectors from a group of 16 consecutive sweeps cover 80 rows, or five tiles, and change them by −V·Y·Z
// with Y = T·Vᴴ. A warp keeps 16 columns of those rows in registers, for several links. It goes through the groups
// backwards, and the window slides up a tile for each, so the slab is read and written once for 64 to 256 reflectors
// per row. The next links follow some tiles behind in another block.
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/vectors/back_transform.hpp"
#include "solver/vectors/cuda/row_tiles.cuh"

namespace eigenstream::cuda {
namespace {
namespace fused_kernel_parts {

constexpr int band = 64;
constexpr int group = tile_side;
constexpr int link_tiles = band / group;
constexpr int group_tiles = link_tiles + 1;
constexpr int group_rows = group_tiles * group;
constexpr int warps = 8;
constexpr int threads = warps * warp_size;
constexpr int strip_columns = warps * tile_side;

template <Scalar T>
struct Sizes {
  static constexpr int column_words = 4 / word_entries<T>;  ///< that a lane has of a tile's column
  static constexpr int links = 4 / column_words;            ///< of one block: as many as the registers hold
  static constexpr int window = links * link_tiles + 1;

  // For each link, a step takes the tiles of Y and then those of −Vᵀ. The slab's entering tile follows them.
  static constexpr int tile_words = RowTile<T>::words * warp_size;
  static constexpr int link_words = 2 * group_tiles * tile_words;
  static constexpr int operand_words = links * link_words;
  static constexpr int step_words = operand_words + 2 * column_words * threads;
  static constexpr int shared_bytes = 2 * step_words * sizeof(uint4);
};

/// Group γ holds the sweeps from base + 16γ − 1, so that its first pivot starts a tile.
struct Chunk {
  Index base;
  int groups;
  int items;  ///< per strip of columns: one for each block
  int steps_per_publication;
  uint4* operands;
};

template <Scalar T>
__global__ void __launch_bounds__(threads) prepare_kernel(StoredReflectors<T> stored, Chunk chunk) {
  using S = Sizes<T>;
  using W = Wide<T>;
  __shared__ W v[group][group_rows + 1];
  __shared__ W y[group][group_rows + 1];
  __shared__ W gram[group][group];
  __shared__ W tau[group];
  const int id = static_cast<int>(threadIdx.x);
  const Index link = blockIdx.y;
  const Index first_sweep = chunk.base + Index{group} * blockIdx.x - 1;
  for (int e = id; e < group * group_rows; e += threads) {
    const int q = e / group_rows;
    const int row = e % group_rows;
    v[q][row] = scalar_cast<W>(stored.entry(first_sweep + 1 + link * band + row, first_sweep + q, link));
  }
  if (id < group) tau[id] = scalar_cast<W>(stored.tau(first_sweep + id, link));
  __syncthreads();
  if (const int p = id % group, q = id / group; p < q) {
    W sum{0};
    for (int r = q; r < p + band; ++r) sum += conj(v[p][r]) * v[q][r];
    gram[p][q] = sum;
  }
  __syncthreads();
  if (id < group_rows) {
    W column[group];
#pragma unroll
    for (int p = group - 1; p >= 0; --p) {
      W entry = conj(v[p][id]);
#pragma unroll
      for (int q = group - 1; q > p; --q) entry -= gram[p][q] * column[q];
      y[p][id] = column[p] = entry * tau[p];
    }
  }
  __syncthreads();

  // The steps take the groups from the last to the first.
  const Index step = link / S::links * chunk.groups + (chunk.groups - 1 - blockIdx.x);
  uint4* out = chunk.operands + step * S::operand_words + link % S::links * S::link_words + id % warp_size;
  for (int tile = id / warp_size; tile < 2 * group_tiles; tile += warps) {
    const int top = tile % group_tiles * group;
    const bool first = tile < group_tiles;
    RowTile<T>::pack([&](int q, int row) { return first ? y[q][top + row] : -v[q][top + row]; }, first, id % warp_size,
                     out + tile * S::tile_words);
  }
}

/// A lane's two columns of the slab, from its own first row of the item's tile 0.
template <Scalar T>
struct LaneColumns {
  using Word = std::conditional_t<std::same_as<Real<T>, float>, float4, double2>;
  static constexpr int words = Sizes<T>::column_words;
  static constexpr int run = word_entries<T>;

  union Run {
    T entries[run];
    Word word;
  };

  T* column[2];
  int rows[2];  ///< how many are left from there; none in a column past the slab's last

  __device__ __forceinline__ RowTile<T> load(int tile) const {
    RowTile<T> values;
#pragma unroll
    for (int e = 0; e < 8; ++e) {
      const int row = tile * group + lane_row<T>(0, e % 4);
      values.set(e / 4, e % 4, row < rows[e / 4] ? load_fresh(column[e / 4] + row) : T{0});
    }
    return values;
  }

  /// Starts the same on its way to this lane's words of shared memory.
  __device__ __forceinline__ void fetch(int tile, unsigned shared) const {
#pragma unroll
    for (int e = 0; e < 2 * words; ++e) {
      const int row = tile * group + lane_row<T>(0, e % words * run);
      copy_async(shared + e * warp_size * sizeof(Word), column[e / words] + row,
                 min(max(rows[e / words] - row, 0), run) * sizeof(T));
    }
  }

  __device__ __forceinline__ static RowTile<T> take(const uint4* shared) {
    RowTile<T> values;
#pragma unroll
    for (int e = 0; e < 2 * words; ++e) {
      const Run fetched{.word = reinterpret_cast<const Word*>(shared)[e * warp_size]};
#pragma unroll
      for (int i = 0; i < run; ++i) values.set(e / words, e % words * run + i, fetched.entries[i]);
    }
    return values;
  }

  /// The last word is filled up with zeros.
  __device__ __forceinline__ void store(int tile, const RowTile<T>& values) const {
#pragma unroll
    for (int e = 0; e < 2 * words; ++e) {
      const int row = tile * group + lane_row<T>(0, e % words * run);
      Run leaving;
#pragma unroll
      for (int i = 0; i < run; ++i) leaving.entries[i] = values.get(e / words, e % words * run + i);
      if (row < rows[e / words]) __stcg(reinterpret_cast<Word*>(column[e / words] + row), leaving.word);
    }
  }
};

template <Scalar T>
__device__ __forceinline__ void apply_link(RowTile<T>* tiles, const uint4* packed, uint4* spare, int lane) {
  RowTile<T> projection = {};
#pragma unroll
  for (int i = link_tiles; i >= 0; --i) projection.add_projection(tiles[i], packed + i * Sizes<T>::tile_words);
  const typename RowTile<T>::Weights weights(projection, spare, lane);
#pragma unroll
  for (int i = link_tiles; i >= 0; --i)
    tiles[i].reflect(weights, packed + (group_tiles + i) * Sizes<T>::tile_words, i == 0, i == link_tiles);
}

/// `counters` is a ticket, and then the steps that each block has finished. Blocks draw their items in order, so the
/// one that a block waits for is always running or finished.
template <Scalar T>
__global__ void __launch_bounds__(threads, 1) apply_kernel(Chunk chunk, View<T> slab, int strips, unsigned* counters) {
  using S = Sizes<T>;
  extern __shared__ uint4 ring[];
  __shared__ BlockCopier<threads, S::operand_words * sizeof(uint4)> copier;
  __shared__ unsigned shared_ticket;
  const int id = static_cast<int>(threadIdx.x);
  const int lane = id % warp_size;
  if (id == 0) {
    shared_ticket = atomicAdd(counters, 1U);
    copier.prepare();
  }
  __syncthreads();
  const int ticket = static_cast<int>(shared_ticket);
  const int item = ticket / strips;
  unsigned* progress = counters + 1 + ticket;
  const int inbox = S::operand_words + id / warp_size * 2 * S::column_words * warp_size;

  LaneColumns<T> z;
  const Index top = chunk.base + Index{item} * S::links * band + lane_row<T>(lane % 4, 0);
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const Index col = Index{ticket % strips} * strip_columns + id / warp_size * tile_side + lane / 4 + 8 * h;
    z.column[h] = &slab(top, col);
    z.rows[h] = col < slab.cols ? static_cast<int>(min(slab.rows - top, Index{1} << 30)) : 0;
  }

  // The tile that enters at a step is the one that left the item above at the same step.
  unsigned above = item == 0 ? ~0U : 0;
  const auto await_above = [&](int step) {
    const auto needed = static_cast<unsigned>(min(step + 1, chunk.groups));
    if (id == 0 && above < needed) above = await(progress[-strips], needed);
  };
  const auto shared = [](const uint4* words) { return static_cast<unsigned>(__cvta_generic_to_shared(words)); };
  const auto stage = [](int step) { return ring + step % 2 * S::step_words; };
  const auto fetch_operands = [&](int step) {
    copier.start(shared(stage(step)), chunk.operands + (Index{item} * chunk.groups + step) * S::operand_words);
  };
  const auto fetch_tile = [&](int step) { z.fetch(chunk.groups - 1 - step, shared(stage(step) + inbox + lane)); };

  fetch_operands(0);
  await_above(0);
  __syncthreads();
  fetch_tile(0);
  RowTile<T> window[S::window];
#pragma unroll
  for (int i = 1; i < S::window; ++i) window[i] = z.load(chunk.groups - 1 + i);

#pragma unroll 1
  for (int step = 0, published = 0; step < chunk.groups; ++step) {
    await_above(step + 1);
    copier.await(step);
    __syncthreads();
    if (step + 1 < chunk.groups) fetch_operands(step + 1);
    if (step == published + chunk.steps_per_publication) {
      published = step;
      if (id == threads - 1) publish(*progress, step);
    }

    window[0] = z.take(stage(step) + inbox + lane);
#pragma unroll
    for (int link = 0; link < S::links; ++link) {
      // The two warps that share the units wait for their copies' turn at different times.
      if (link == (id >= threads / 2 ? S::links / 2 : 0) && step + 1 < chunk.groups) fetch_tile(step + 1);
      apply_link<T>(window + link * link_tiles, stage(step) + link * S::link_words + lane, stage(step) + inbox, lane);
    }
    z.store(chunk.groups - step + S::window - 2, window[S::window - 1]);
#pragma unroll
    for (int i = S::window - 1; i > 0; --i) window[i] = window[i - 1];
  }
  __syncthreads();
  if (id == threads - 1) publish(*progress, chunk.groups);
#pragma unroll
  for (int i = 1; i < S::window; ++i) z.store(i - 1, window[i]);
}

/// False if the card's shared memory or the scratch is too small.
template <Scalar T>
bool apply_in_chunks(const Card& card, cudaStream_t stream, const StoredReflectors<T>& stored, View<T> slab,
                     std::span<std::byte> scratch) {
  using S = Sizes<T>;
  const Index strips = ceil_div(slab.cols, strip_columns);
  const Index most_items = ceil_div(stored.links(), S::links);
  const Index counter_bytes = round_up((strips * most_items + 1) * Index{sizeof(unsigned)}, arena_alignment);
  const Index groups_that_fit =
      (std::ssize(scratch) - counter_bytes) / (most_items * S::operand_words * Index{sizeof(uint4)});
  if (groups_that_fit < 2 || card.shared_bytes <= S::shared_bytes) return false;
  auto* counters = reinterpret_cast<unsigned*>(scratch.data());
  check(cudaFuncSetAttribute(apply_kernel<T>, cudaFuncAttributeMaxDynamicSharedMemorySize, S::shared_bytes),
        "reserve shared memory");

  const auto parts = split(stored.cols, (groups_that_fit - 1) * group);
  for (auto cols = parts.rbegin(); cols != parts.rend(); ++cols) {
    const StoredReflectors<T> part = stored.part(*cols);
    const Index groups = cols->size() / group + 1;
    // Publishing stalls a block on a fence, so it is only as frequent as the blocks of one strip are close behind each
    // other.
    const Index lead = groups * strips / card.multiprocessors;
    const Chunk chunk{.base = cols->begin,
                      .groups = narrow(groups),
                      .items = narrow(ceil_div(part.links(), S::links)),
                      .steps_per_publication = narrow(std::max<Index>(lead * 3 / 4, 1)),
                      .operands = reinterpret_cast<uint4*>(scratch.data() + counter_bytes)};
    check(cudaMemsetAsync(counters, 0, counter_bytes, stream), "clear counters");
    prepare_kernel<T><<<dim3(chunk.groups, chunk.items * S::links), threads, 0, stream>>>(part, chunk);
    check(cudaGetLastError(), "launch the preparation of reflectors");
    apply_kernel<T><<<narrow<unsigned>(strips * chunk.items), threads, S::shared_bytes, stream>>>(
        chunk, slab, narrow(strips), counters);
    check(cudaGetLastError(), "launch the back-transform");
  }
  return true;
}

}  // namespace fused_kernel_parts
}  // namespace

template <Scalar T>
bool apply_chains_fused(Queue& queue, const StoredReflectors<T>& stored, View<T> slab, std::span<std::byte> scratch) {
  using namespace fused_kernel_parts;
  const CudaQueue& cuda = CudaQueue::of(queue);
  const Card& card = cuda.card();
  return card.code_architecture >= first_with_mma &&
         (is_single(scalar_type<T>) || has_fast_double_mma(card.compute_capability)) && stored.shape.shift == 1 &&
         stored.shape.length == band && slab.ld % word_entries<T> == 0 &&
         apply_in_chunks(card, cuda.stream(), stored, slab, scratch);
}

#define INSTANTIATE(T) \
  template bool apply_chains_fused(Queue&, const StoredReflectors<T>&, View<T>, std::span<std::byte>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cuda
