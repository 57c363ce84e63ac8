// Applies stage 3's reflectors to a slab on the double-precision matrix units.
//
// Eight consecutive sweeps' reflectors of one link cover 72 rows, nine tiles of eight. A warp keeps 16 columns of those
// rows in registers, transposed, and goes through the sweeps backwards: the window slides up a tile for each group of
// eight, so the slab is read and written once for 64 or 128 reflectors per row and only a ninth of the flops are
// wasted. The next links follow a few tiles behind in another block, which finds the rows still in the L2 cache.
#include "ooc/algebra/cuda/mma.cuh"
#include "ooc/algebra/cuda/warp.cuh"
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/vectors/back_transform.hpp"

namespace eigenstream::cuda {
namespace {
namespace fused_kernel_parts {

constexpr int band = 64;
constexpr int group = 8;
constexpr int link_tiles = band / group;
constexpr int group_tiles = link_tiles + 1;
constexpr int group_rows = group_tiles * group;
constexpr int warps = 8;
constexpr int threads = warps * warp_size;
constexpr int warp_columns = 16;
constexpr int strip_columns = warps * warp_columns;
constexpr int stages = 4;

template <Scalar T>
constexpr int planes = is_complex<T> ? 2 : 1;

/// Links that one block applies: as many as the registers hold.
template <Scalar T>
constexpr int block_links = 2 / planes<T>;

/// For one group of sweeps: per link and plane, the nine fragments of conj(V) and the nine of −(V·T)ᵀ.
constexpr int link_fragments = 2 * group_tiles;
constexpr int step_entries = 2 * link_fragments * warp_size;
constexpr Index step_bytes = step_entries * Index{sizeof(double2)};

/// Group γ holds the sweeps from base + 8γ − 1, so that its first pivot, row base + 8γ, starts a tile.
struct Chunk {
  Index base;
  int groups;
  int items;  ///< per strip of columns: one for every block_links links
  double2* operands;
};

/// Lane t holds rows t and t + 4 of a tile, so that four lanes read 32 consecutive bytes.
__device__ __forceinline__ int tile_row(int fragment_column) { return fragment_column / 2 + fragment_column % 2 * 4; }

template <Scalar T>
__global__ void __launch_bounds__(3 * warp_size) prepare_kernel(StoredReflectors<T> stored, Chunk chunk) {
  using W = Wide<T>;
  __shared__ W v[group][group_rows + 1];
  __shared__ W u[group][group_rows + 1];
  __shared__ W gram[group][group];
  __shared__ W tau[group];
  const int id = static_cast<int>(threadIdx.x);
  const Index link = blockIdx.y;
  const Index first_sweep = chunk.base + Index{group} * blockIdx.x - 1;
  if (id < group_rows) {
    for (int q = 0; q < group; ++q) {
      v[q][id] = scalar_cast<W>(stored.entry(first_sweep + 1 + link * band + id, first_sweep + q, link));
    }
  } else if (id < group_rows + group) {
    tau[id - group_rows] = scalar_cast<W>(stored.tau(first_sweep + id - group_rows, link));
  }
  __syncthreads();
  if (const int p = id % group, q = id / group; p < q && q < group) {
    W sum{0};
    for (int r = q; r < p + band; ++r) sum += conj(v[p][r]) * v[q][r];
    gram[p][q] = sum;
  }
  __syncthreads();
  if (id < group_rows) {
    for (int q = 0; q < group; ++q) {
      W entry = v[q][id];
      for (int p = 0; p < q; ++p) entry -= u[p][id] * gram[p][q];
      u[q][id] = entry * tau[q];
    }
  }
  __syncthreads();

  double2* out = chunk.operands + (link / block_links<T> * chunk.groups + blockIdx.x) * step_entries +
                 link % block_links<T> * link_fragments * warp_size;
  const int g = id % warp_size / 4;
  const int t = id % 4;
  for (int fragment = id / warp_size; fragment < link_fragments; fragment += 3) {
    const int top = fragment % group_tiles * group;
    const bool first = fragment < group_tiles;
    const W x = first ? conj(v[g][top + t]) : -u[2 * t][top + tile_row(g)];
    const W y = first ? conj(v[g][top + t + 4]) : -u[2 * t + 1][top + tile_row(g)];
    out[fragment * warp_size + id % warp_size] = {real(x), real(y)};
    if constexpr (is_complex<T>) out[(link_fragments + fragment) * warp_size + id % warp_size] = {imag(x), imag(y)};
  }
}

/// Eight rows of a warp's columns.
template <Scalar T>
struct RowTile {
  Fragment plane[planes<T>];

  /// this += a·B, where `b` is this lane's entry of B's real plane.
  __device__ __forceinline__ void add_product(const RowTile& a, const double2* b) {
    const double2 re = *b;
    multiply_add(plane[0], a.plane[0], re);
    if constexpr (is_complex<T>) {
      const double2 im = b[link_fragments * warp_size];
      multiply_add(plane[1], a.plane[1], re);
      multiply_add(plane[0], a.plane[1], {-im.x, -im.y});
      multiply_add(plane[1], a.plane[0], im);
    }
  }
};

/// A lane's two columns of the slab, from its own first row of the item's tile 0.
template <Scalar T>
struct LaneColumns {
  T* column[2];
  int rows[2];  ///< how many are left from there; none in a column past the slab's last

  __device__ __forceinline__ void load(int tile, T (&entries)[4]) const {
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      const int row = tile * group + e % 2 * 4;
      entries[e] = row < rows[e / 2] ? load_fresh(column[e / 2] + row) : T{0};
    }
  }

  __device__ __forceinline__ void store(int tile, const RowTile<T>& values) const {
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      const int row = tile * group + e % 2 * 4;
      if (row < rows[e / 2]) {
        column[e / 2][row] = make_scalar<T>(values.plane[0].at[e], values.plane[planes<T> - 1].at[e]);
      }
    }
  }
};

template <Scalar T>
__device__ __forceinline__ RowTile<T> widen(const T (&entries)[4]) {
  RowTile<T> tile;
#pragma unroll
  for (int e = 0; e < 4; ++e) {
    tile.plane[0].at[e] = real(entries[e]);
    if constexpr (is_complex<T>) tile.plane[1].at[e] = imag(entries[e]);
  }
  return tile;
}

/// `counters` is a ticket, and then the steps that each block has finished. Blocks draw their items in order, so the
/// one that a block waits for is always running or finished.
template <Scalar T>
__global__ void __launch_bounds__(threads, 1) apply_kernel(Chunk chunk, View<T> slab, int strips, unsigned* counters) {
  constexpr int tiles = block_links<T> * link_tiles + 1;
  extern __shared__ double2 ring[];
  __shared__ unsigned shared_ticket;
  const int id = static_cast<int>(threadIdx.x);
  const int lane = id % warp_size;
  if (id == 0) shared_ticket = atomicAdd(counters, 1U);
  __syncthreads();
  const int ticket = static_cast<int>(shared_ticket);
  const int item = ticket / strips;
  unsigned* progress = counters + 1 + ticket;
  // Publishing stalls the block on a fence, so it is only as frequent as it takes to fill the card with few strips.
  const int steps_per_publication = min(max(strips / 3, 4), 32);

  const double2* operands = chunk.operands + Index{item} * chunk.groups * step_entries;
  const auto fetch = [&](int step) {
    if (step < chunk.groups) {
      const double2* from = operands + (chunk.groups - 1 - step) * step_entries;
#pragma unroll
      for (int e = id; e < step_entries; e += threads) {
        __pipeline_memcpy_async(&ring[step % stages * step_entries + e], from + e, sizeof(double2));
      }
    }
    __pipeline_commit();
  };
  for (int step = 0; step < stages - 1; ++step) fetch(step);

  LaneColumns<T> z;
  const Index top = chunk.base + Index{item} * block_links<T> * band + lane % 4;
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const Index col = Index{ticket % strips} * strip_columns + id / warp_size * warp_columns + lane / 4 + 8 * h;
    z.column[h] = &slab(top, col);
    z.rows[h] = col < slab.cols ? static_cast<int>(min(slab.rows - top, Index{1} << 30)) : 0;
  }

  // The tile that enters at a step is the one that left the item above at the same step.
  unsigned above = item == 0 ? ~0U : 0;
  const auto await_above = [&](int step) {
    const auto needed = static_cast<unsigned>(min(step + 1, chunk.groups));
    if (id == 0 && above < needed) above = await(progress[-strips], needed);
  };

  RowTile<T> window[tiles];
  T entering[4];
#pragma unroll
  for (int i = 1; i < tiles; ++i) {
    z.load(chunk.groups - 1 + i, entering);
    window[i] = widen(entering);
  }
  await_above(0);
  __syncthreads();
  z.load(chunk.groups - 1, entering);

  for (int step = 0; step < chunk.groups; ++step) {
    const int first_tile = chunk.groups - 1 - step;
    await_above(step + 1);
    __pipeline_wait_prior(stages - 2);
    __syncthreads();
    if (id == threads - 1 && step % steps_per_publication == 0 && step > 0) publish(*progress, step);
    window[0] = widen(entering);
    if (first_tile > 0) z.load(first_tile - 1, entering);
    fetch(step + stages - 1);

    // Z ← Z − (V·T)·(Vᴴ·Z). The second link's product can start at once, all but the tile that the links share.
    const double2* b = &ring[step % stages * step_entries + lane];
    const auto fragment = [=](int link, int index) { return b + (link * link_fragments + index) * warp_size; };
    RowTile<T> product[block_links<T>] = {};
#pragma unroll
    for (int i = group_tiles - 1; i > 0; --i) {
#pragma unroll
      for (int link = 0; link < block_links<T>; ++link) {
        product[link].add_product(window[link * link_tiles + i], fragment(link, i));
      }
    }
#pragma unroll
    for (int link = 0; link < block_links<T>; ++link) {
      product[link].add_product(window[link * link_tiles], fragment(link, 0));
#pragma unroll
      for (int i = group_tiles - 1; i >= 0; --i) {
        window[link * link_tiles + i].add_product(product[link], fragment(link, group_tiles + i));
      }
    }

    z.store(first_tile + tiles - 1, window[tiles - 1]);
#pragma unroll
    for (int i = tiles - 1; i > 0; --i) window[i] = window[i - 1];
  }
  __syncthreads();
  if (id == threads - 1) publish(*progress, chunk.groups);
#pragma unroll
  for (int i = 1; i < tiles; ++i) z.store(i - 1, window[i]);
}

}  // namespace fused_kernel_parts
}  // namespace

template <Scalar T>
bool apply_chains_fused(Queue& queue, const StoredReflectors<T>& stored, View<T> slab, std::span<std::byte> scratch) {
  using namespace fused_kernel_parts;
  const CudaQueue& cuda = CudaQueue::of(queue);
  const ReflectorShape& shape = stored.shape;
  const Card& card = cuda.card();
  if (!has_fast_double_mma(card.compute_capability) || card.code_architecture < first_with_double_mma) return false;
  if (shape.shift != 1 || shape.length != band) return false;

  const Index strips = ceil_div(slab.cols, strip_columns);
  const Index most_items = ceil_div(stored.links(), block_links<T>);
  const Index counter_bytes = round_up((strips * most_items + 1) * Index{sizeof(unsigned)}, arena_alignment);
  const Index groups_that_fit = (std::ssize(scratch) - counter_bytes) / (most_items * step_bytes);
  if (groups_that_fit < 2) return false;
  auto* counters = reinterpret_cast<unsigned*>(scratch.data());
  constexpr int shared_bytes = stages * step_bytes;
  check(cudaFuncSetAttribute(apply_kernel<T>, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
        "reserve shared memory");

  const auto parts = split(stored.cols, (groups_that_fit - 1) * group);
  for (auto cols = parts.rbegin(); cols != parts.rend(); ++cols) {
    const StoredReflectors<T> part = stored.part(*cols);
    const Chunk chunk{cols->begin, narrow(cols->size() / group + 1), narrow(ceil_div(part.links(), block_links<T>)),
                      reinterpret_cast<double2*>(scratch.data() + counter_bytes)};
    check(cudaMemsetAsync(counters, 0, counter_bytes, cuda.stream()), "clear counters");
    prepare_kernel<T>
        <<<dim3(chunk.groups, chunk.items * block_links<T>), 3 * warp_size, 0, cuda.stream()>>>(part, chunk);
    check(cudaGetLastError(), "launch the preparation of reflectors");
    apply_kernel<T><<<narrow<unsigned>(strips * chunk.items), threads, shared_bytes, cuda.stream()>>>(
        chunk, slab, narrow(strips), counters);
    check(cudaGetLastError(), "launch the back-transform");
  }
  return true;
}

#define INSTANTIATE(T) \
  template bool apply_chains_fused(Queue&, const StoredReflectors<T>&, View<T>, std::span<std::byte>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cuda
