// Applies stage 3's reflectors to a slab on the matrix units.
//
// One link's reflectors from a group of 8 or 16 consecutive sweeps cover 64 rows and a group more. A warp keeps 16
// columns of those rows in registers, as tiles of a group's height, for several links. It goes through the groups
// backwards, and the window slides up a tile for each, so the slab is read and written once for a hundred reflectors
// or more per row. The next links follow some tiles behind in another block.
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/vectors/back_transform.hpp"
#include "solver/vectors/cuda/row_tiles.cuh"

namespace eigenstream::cuda {
namespace {
namespace fused_kernel_parts {

#ifndef PUB
#define PUB 256
#define NO_Z 0
#endif
constexpr int band = 64;
constexpr int warp_columns = 16;
constexpr int prepare_threads = 256;

/// A block has `layers` of `across` warps, which hand their tiles down through shared memory. Each warp applies `links`
/// links, and takes `steps` steps of a group each between two barriers.
template <class RowTile, int layer_count, int warps_across, int warp_links, int stage_steps>
struct Sizes {
  using Tile = RowTile;
  static constexpr int layers = layer_count;
  static constexpr int links = warp_links;
  static constexpr int steps = stage_steps;
  static constexpr int layer_threads = warps_across * warp_size;
  static constexpr int threads = layers * layer_threads;
  static constexpr int strip_columns = warps_across * warp_columns;

  static constexpr int group = 4 * Tile::run;
  static constexpr int link_tiles = band / group;
  static constexpr int group_tiles = link_tiles + 1;
  static constexpr int group_rows = group_tiles * group;
  static constexpr int window = links * link_tiles + 1;

  // In words of 16 bytes. For each link a step takes the tiles of conj(V), and then those of −(V·T)ᵀ.
  static constexpr int tile_words = Tile::words * warp_size;
  static constexpr int link_words = 2 * group_tiles * tile_words;
  static constexpr int step_words = links * link_words;
  static constexpr int operand_words = steps * step_words;
  static constexpr int lane_words = 2 * planes<typename Tile::Entry>;
  /// A layer's operands for one stage, and then the tiles that enter its windows.
  static constexpr int stage_words = operand_words + steps * lane_words * layer_threads;
  static constexpr int shared_bytes = 2 * layers * stage_words * sizeof(uint4);
};

/// Group γ holds the sweeps from base + γ·group − 1, so that its first pivot starts a tile.
struct Chunk {
  Index base;
  int groups;
  int items;  ///< per strip of columns: one for each block
  uint4* operands;
};

template <class S, Scalar T>
__global__ void __launch_bounds__(prepare_threads) prepare_kernel(StoredReflectors<T> stored, Chunk chunk) {
  using W = Wide<T>;
  constexpr int group = S::group;
  __shared__ W v[group][S::group_rows + 1];
  __shared__ W u[group][S::group_rows + 1];
  __shared__ W gram[group][group];
  __shared__ W tau[group];
  const int id = static_cast<int>(threadIdx.x);
  const Index link = blockIdx.y;
  const Index first_sweep = chunk.base + Index{group} * blockIdx.x - 1;
  for (int e = id; e < group * S::group_rows; e += prepare_threads) {
    const int q = e / S::group_rows;
    const int row = e % S::group_rows;
    v[q][row] = scalar_cast<W>(stored.entry(first_sweep + 1 + link * band + row, first_sweep + q, link));
  }
  if (id < group) tau[id] = scalar_cast<W>(stored.tau(first_sweep + id, link));
  __syncthreads();
  if (const int p = id % group, q = id / group; p < q && q < group) {
    W sum{0};
    for (int r = q; r < p + band; ++r) sum += conj(v[p][r]) * v[q][r];
    gram[p][q] = sum;
  }
  __syncthreads();
  if (id < S::group_rows) {
    for (int q = 0; q < group; ++q) {
      W entry = v[q][id];
      for (int p = 0; p < q; ++p) entry -= u[p][id] * gram[p][q];
      u[q][id] = entry * tau[q];
    }
  }
  __syncthreads();

  // The steps take the groups from the last to the first.
  const Index step = link / S::links * chunk.groups + (chunk.groups - 1 - blockIdx.x);
  uint4* out = chunk.operands + step * S::step_words + link % S::links * S::link_words + id % warp_size;
  for (int tile = id / warp_size; tile < 2 * S::group_tiles; tile += prepare_threads / warp_size) {
    const int top = tile % S::group_tiles * group;
    S::Tile::pack([&](int i, int j) { return tile < S::group_tiles ? conj(v[j][top + i]) : -u[i][top + j]; },
                  id % warp_size, out + tile * S::tile_words);
  }
}

/// A lane's entries of a tile as they lie in the slab: a run of each of its two columns.
template <class S, Scalar T>
union LaneTile {
  using Word = std::conditional_t<std::same_as<Real<T>, float>, float4, double2>;
  static constexpr int run = S::Tile::run;

  T entries[2][run];
  Word words[2][planes<T>];

  LaneTile() = default;
  __device__ __forceinline__ explicit LaneTile(const typename S::Tile& tile) {
#pragma unroll
    for (int e = 0; e < 2 * run; ++e) entries[e / run][e % run] = tile.get(e / run, e % run);
  }

  __device__ __forceinline__ typename S::Tile tile() const {
    typename S::Tile values;
#pragma unroll
    for (int e = 0; e < 2 * run; ++e) values.set(e / run, e % run, entries[e / run][e % run]);
    return values;
  }

  // In shared memory its words are a layer's threads apart.
  __device__ __forceinline__ void take(const uint4* shared) {
#pragma unroll
    for (int e = 0; e < S::lane_words; ++e)
      words[e / planes<T>][e % planes<T>] = reinterpret_cast<const Word*>(shared)[e * S::layer_threads];
  }
  __device__ __forceinline__ void give(uint4* shared) const {
#pragma unroll
    for (int e = 0; e < S::lane_words; ++e)
      reinterpret_cast<Word*>(shared)[e * S::layer_threads] = words[e / planes<T>][e % planes<T>];
  }
};

/// A lane's two columns of the slab, from its own first row of its warp's tile 0.
template <class S, Scalar T>
struct LaneColumns {
  using Entries = LaneTile<S, T>;

  T* column[2];
  int rows[2];  ///< how many are left from there; none in a column past the slab's last

  __device__ __forceinline__ Entries load(int tile) const {
    Entries loaded;
#pragma unroll
    for (int e = 0; e < 2 * Entries::run; ++e) {
      const int h = e / Entries::run;
      const int row = tile * S::group + e % Entries::run;
      loaded.entries[h][e % Entries::run] = row < rows[h] ? load_fresh(column[h] + row) : T{0};
    }
    return loaded;
  }

  /// Starts the same on its way to shared memory.
  __device__ __forceinline__ void fetch(int tile, unsigned shared) const {
    constexpr int per_word = sizeof(uint4) / sizeof(T);
#pragma unroll
    for (int e = 0; e < S::lane_words; ++e) {
      const int h = e / planes<T>;
      const int row = tile * S::group + e % planes<T> * per_word;
      copy_async(shared + e * S::layer_threads * sizeof(uint4), column[h] + row,
                 min(max(rows[h] - row, 0), per_word) * sizeof(T));
    }
  }

  __device__ __forceinline__ void store(int tile, const Entries& values) const {
    const int row = tile * S::group;
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      if (row + Entries::run <= rows[h]) {
#pragma unroll
        for (int e = 0; e < planes<T>; ++e)
          __stcg(reinterpret_cast<typename Entries::Word*>(column[h] + row) + e, values.words[h][e]);
      } else {
#pragma unroll
        for (int i = 0; i < Entries::run - 1; ++i) {
          if (row + i < rows[h]) __stcg(reinterpret_cast<Real<T>*>(column[h] + row + i), real(values.entries[h][i]));
          if (is_complex<T> && row + i < rows[h])
            __stcg(reinterpret_cast<Real<T>*>(column[h] + row + i) + 1, imag(values.entries[h][i]));
        }
      }
    }
  }
};

/// Z ← Z − (V·T)·(Vᴴ·Z) for each link. The later links' products can start at once, all but the tile that a link
/// shares with the one before.
template <class S, class Tile>
__device__ __forceinline__ void apply_step(Tile (&window)[S::window], const uint4* operands) {
  using Operand = typename Tile::Operand;
  const auto packed = [=](int link, int tile) { return operands + link * S::link_words + tile * S::tile_words; };
  Tile product[S::links] = {};
#pragma unroll
  for (int i = S::link_tiles; i > 0; --i) {
#pragma unroll
    for (int link = 0; link < S::links; ++link)
      product[link].add_product(Operand(window[link * S::link_tiles + i]), packed(link, i));
  }
#pragma unroll
  for (int link = 0; link < S::links; ++link) {
    product[link].add_product(Operand(window[link * S::link_tiles]), packed(link, 0));
    const Operand weights(product[link]);
#pragma unroll
    for (int i = S::link_tiles; i >= 0; --i)
      window[link * S::link_tiles + i].add_product(weights, packed(link, S::group_tiles + i));
  }
}

/// `counters` is a ticket, and then the steps that each block has finished. Blocks draw their items in order, so the
/// one that a block waits for is always running or finished.
template <class S, Scalar T>
__global__ void __launch_bounds__(S::threads, 1)
    apply_kernel(Chunk chunk, View<T> slab, int strips, unsigned* counters) {
  using Entries = LaneTile<S, T>;
  extern __shared__ uint4 rings[];
  __shared__ unsigned shared_ticket;
  if (threadIdx.x == 0) shared_ticket = atomicAdd(counters, 1U);
  __syncthreads();
  const int ticket = static_cast<int>(shared_ticket);
  const int layer = S::layers == 1 ? 0 : static_cast<int>(threadIdx.x) / S::layer_threads;
  const int id = static_cast<int>(threadIdx.x) - layer * S::layer_threads;
  const int level = ticket / strips * S::layers + layer;
  const int stages = (chunk.groups + S::steps - 1) / S::steps;
  const auto ring = [=](int stage) { return rings + (2 * layer + stage % 2) * S::stage_words; };

  LaneColumns<S, T> z;
  const Index top = chunk.base + Index{level} * S::links * band + id % 4 * S::Tile::run;
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const Index col =
        Index{ticket % strips} * S::strip_columns + id / warp_size * warp_columns + id % warp_size / 4 + 8 * h;
    z.column[h] = &slab(top, col);
    z.rows[h] = col < slab.cols && !(NO_Z && strips > 0) ? static_cast<int>(min(slab.rows - top, Index{1} << 30)) : 0;
  }

  // The tile that enters at a step is the one that left the level above at the same step.
  unsigned above = ticket < strips ? ~0U : 0;
  const auto await_above = [&](int stage) {
    const auto needed = static_cast<unsigned>(min(stage + 1, stages));
    if (threadIdx.x == 0 && above < needed) above = await(counters[1 + ticket - strips], needed);
  };
  // The last stage's operands may run on into whatever follows them in the scratch.
  const auto fetch = [&](int stage) {
    const auto shared = static_cast<unsigned>(__cvta_generic_to_shared(ring(stage) + id));
    const uint4* operands = chunk.operands + (Index{level} * chunk.groups + stage * S::steps) * S::step_words + id;
#pragma unroll
    for (int step = 0; step < S::steps; ++step) {
      const int tile = chunk.groups - 1 - stage * S::steps - step;
      if (layer == 0 && tile >= 0)
        z.fetch(tile, shared + (S::operand_words + step * S::lane_words * S::layer_threads) * sizeof(uint4));
    }
#pragma unroll
    for (int e = 0; e < S::operand_words; e += S::layer_threads) {
      if (e + S::layer_threads <= S::operand_words || e + id < S::operand_words)
        copy_async(shared + e * sizeof(uint4), operands + e);
    }
  };

  await_above(0);
  __syncthreads();
  fetch(0);
  typename S::Tile window[S::window];
#pragma unroll
  for (int i = 1; i < S::window; ++i) window[i] = z.load(chunk.groups - 1 + i).tile();

  // Publishing stalls a warp on a fence, so it is only as frequent as it takes to fill the card with few strips.
  const int stages_per_publication = max(min(strips * stages / PUB, 8), 1);
  // Each layer is a stage behind the one above.
  for (int stage = -layer; stage < stages + S::layers - 1 - layer; ++stage) {
    await_above(stage + 1);
    await_copies();
    __syncthreads();
    if (stage < 0 || stage >= stages) continue;
    if (threadIdx.x == S::threads - 1 && stage % stages_per_publication == 0 && stage > 0)
      publish(counters[1 + ticket], stage);
    if (stage + 1 < stages) fetch(stage + 1);

    const auto take_step = [&](int step) {
      uint4* passed = ring(stage) + S::operand_words + step * S::lane_words * S::layer_threads + id;
      Entries entering;
      entering.take(passed);
      window[0] = entering.tile();
      apply_step<S>(window, ring(stage) + step * S::step_words + id % warp_size);
      const Entries leaving(window[S::window - 1]);
      if (layer < S::layers - 1) {
        leaving.give(passed + 2 * S::stage_words);
      } else {
        z.store(chunk.groups - stage * S::steps - step + S::window - 2, leaving);
      }
#pragma unroll
      for (int i = S::window - 1; i > 0; --i) window[i] = window[i - 1];
    };
    // Between steps that are unrolled together, the window slides without moving a register.
    if (S::steps == 1 || (stage + 1) * S::steps <= chunk.groups) {
#pragma unroll
      for (int step = 0; step < S::steps; ++step) take_step(step);
    } else {
#pragma unroll 1
      for (int step = 0; step < chunk.groups % S::steps; ++step) take_step(step);
    }
  }
  __syncthreads();
  if (threadIdx.x == S::threads - 1) publish(counters[1 + ticket], stages);
#pragma unroll
  for (int i = 1; i < S::window; ++i) z.store(i - 1, Entries(window[i]));
}

/// False if the card's shared memory or the scratch is too small.
template <class S, Scalar T>
bool apply_with(const Card& card, cudaStream_t stream, const StoredReflectors<T>& stored, View<T> slab,
                std::span<std::byte> scratch) {
  constexpr Index block_links = S::layers * S::links;
  const Index strips = ceil_div(slab.cols, S::strip_columns);
  const Index most_items = ceil_div(stored.links(), block_links);
  const Index counter_bytes = round_up((strips * most_items + 1) * Index{sizeof(unsigned)}, arena_alignment);
  const Index words = (std::ssize(scratch) - counter_bytes) / Index{sizeof(uint4)} - S::operand_words;
  const Index groups_that_fit = words / (most_items * S::layers * S::step_words);
  if (groups_that_fit < 2 || card.shared_bytes <= S::shared_bytes) return false;
  auto* counters = reinterpret_cast<unsigned*>(scratch.data());
  check(cudaFuncSetAttribute(apply_kernel<S, T>, cudaFuncAttributeMaxDynamicSharedMemorySize, S::shared_bytes),
        "reserve shared memory");

  const auto parts = split(stored.cols, (groups_that_fit - 1) * S::group);
  for (auto cols = parts.rbegin(); cols != parts.rend(); ++cols) {
    const StoredReflectors<T> part = stored.part(*cols);
    const Chunk chunk{cols->begin, narrow(cols->size() / S::group + 1), narrow(ceil_div(part.links(), block_links)),
                      reinterpret_cast<uint4*>(scratch.data() + counter_bytes)};
    check(cudaMemsetAsync(counters, 0, counter_bytes, stream), "clear counters");
    prepare_kernel<S><<<dim3(chunk.groups, chunk.items * block_links), prepare_threads, 0, stream>>>(part, chunk);
    check(cudaGetLastError(), "launch the preparation of reflectors");
    apply_kernel<S><<<narrow<unsigned>(strips * chunk.items), S::threads, S::shared_bytes, stream>>>(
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
  if (card.code_architecture < first_with_mma || stored.shape.shift != 1 || stored.shape.length != band) return false;
  if constexpr (std::same_as<Real<T>, float>) {
    return apply_with<Sizes<SplitTile<T>, 1, 8, 4 / planes<T>, 1>>(card, cuda.stream(), stored, slab, scratch);
  } else {
    return has_fast_double_mma(card.compute_capability) &&
           apply_with<Sizes<DoubleTile<T>, 1, 8, 2 / planes<T>, 2>>(card, cuda.stream(), stored, slab, scratch);
  }
}

#define INSTANTIATE(T) \
  template bool apply_chains_fused(Queue&, const StoredReflectors<T>&, View<T>, std::span<std::byte>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cuda
