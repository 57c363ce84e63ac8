// A thread block multiplies one row of blocks by a strip of 128 columns, eight rows of the strip at a step, which
// arrive through a ring in shared memory. A warp holds the sums of its 32 columns transposed, so that the height of
// the row of blocks need only be a multiple of eight.
#include <cuda_pipeline_primitives.h>

#include "ooc/algebra/cuda/mma.cuh"
#include "ooc/algebra/cuda/warp.cuh"
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/tree/block_product.hpp"

namespace eigenstream::cuda {
namespace {
namespace block_product_parts {

constexpr int warps = 4;
constexpr int threads = warps * warp_size;
constexpr int warp_columns = 32;
constexpr int strip_columns = warps * warp_columns;
constexpr int step_depth = 8;
/// Strips that run side by side, and so find a block's entries in the L2 cache.
constexpr int strips_in_group = 8;

template <class R>
struct alignas(2 * sizeof(R)) Pair {
  R x;
  R y;
};

/// Starts a copy to shared memory, or writes zeros if the data is not `present`.
template <int bytes, class R>
__device__ __forceinline__ void fetch(R* to, const R* from, bool present) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2, %3;" ::"r"(
                   static_cast<unsigned>(__cvta_generic_to_shared(to))),
               "l"(from), "n"(bytes), "r"(present ? bytes : 0)
               : "memory");
#else
  for (int e = 0; e < bytes / static_cast<int>(sizeof(R)); ++e) to[e] = present ? from[e] : R{0};
#endif
}

/// The paddings keep a warp's reads in different banks.
template <class R, int height>
struct alignas(16) Stage {
  static constexpr int in_16_bytes = 16 / sizeof(R);
  R x[strip_columns][step_depth];
  R a[step_depth][height + in_16_bytes];
};

/// Walks along a row of blocks. It reads each block's description one block ahead, to hide that read's latency.
template <class R, int height>
class Loader {
 public:
  __device__ Loader(const BlockProduct<R>& product, const BlockRow& row, Index left)
      : product_(product),
        next_(product.blocks + row.blocks.begin),
        blocks_left_(static_cast<int>(row.blocks.size())),
        a_(product.operands + next_->operand),
        a_height_(static_cast<int>(padded_height(row.rows))),
        column_(left + threadIdx.x / step_depth),
        columns_left_(static_cast<int>(min(product.result.cols - column_, Index{strip_columns}))) {
    read_ahead();
  }

  /// Whether there was another step.
  __device__ __forceinline__ bool load(Stage<R, height>& stage) {
    const bool any = depth_left_ > 0 || blocks_left_ > 0;
    if (any) {
      if (depth_left_ <= 0) enter_block();
      load_step(stage);
    }
    __pipeline_commit();
    return any;
  }

 private:
  __device__ __forceinline__ void read_ahead() {
    next_begin_ = static_cast<int>(next_->source.begin);
    next_end_ = static_cast<int>(next_->source.end);
    next_kind_ = next_->kind;
  }

  __device__ __forceinline__ void enter_block() {
    const bool vectors = Block::reads_vectors(next_kind_);
    ld_ = vectors ? product_.vectors.ld : product_.expansions.ld;
    x_ = (vectors ? product_.vectors.data : product_.expansions.data) + column_ * ld_ + next_begin_ +
         threadIdx.x % step_depth;
    depth_left_ = next_end_ - next_begin_;
    ++next_;
    if (--blocks_left_ > 0) read_ahead();
  }

  __device__ __forceinline__ void load_step(Stage<R, height>& stage) {
    const int id = static_cast<int>(threadIdx.x);
    const int columns = id % step_depth < depth_left_ ? columns_left_ : 0;
#pragma unroll
    for (int j = 0; j < strip_columns; j += threads / step_depth) {
      fetch<sizeof(R)>(&stage.x[j + id / step_depth][id % step_depth], j < columns ? x_ + j * ld_ : a_, j < columns);
    }
    constexpr int unit = Stage<R, height>::in_16_bytes;
    constexpr int per_column = threads / step_depth;
    const int k = id / per_column;
#pragma unroll
    for (int top = 0; top < height; top += per_column * unit) {
      const int i = top + id % per_column * unit;
      if (i < a_height_) fetch<16>(&stage.a[k][i], k < depth_left_ ? a_ + k * a_height_ + i : a_, k < depth_left_);
    }
    a_ += min(depth_left_, step_depth) * a_height_;
    x_ += step_depth;
    depth_left_ -= step_depth;
  }

  const BlockProduct<R>& product_;
  const Block* next_;
  int blocks_left_;
  const R* a_;
  int a_height_;
  Index column_;
  int columns_left_;
  int next_begin_ = 0;
  int next_end_ = 0;
  Block::Kind next_kind_ = Block::Kind::near;
  const R* x_ = nullptr;
  Index ld_ = 0;
  int depth_left_ = 0;
};

template <class R>
struct PlainFragment {
  R at[4];
};

/// With g = lane / 4 and t = lane % 4, `of[m][f].at[2h + s]` is row 8f + 2t + s of the warp's column 16m + 8h + g.
/// The matrix units sum in double for either type; without them the sums are in the type itself.
template <class R, int height, bool matrix_units>
struct Sums {
  static constexpr int fragments = height / 8;
  std::conditional_t<matrix_units, Fragment, PlainFragment<R>> of[2][fragments];

  template <int used>
  __device__ __forceinline__ void add(const Stage<R, height>& stage) {
    const int g = static_cast<int>(threadIdx.x) % warp_size / 4;
    const int t = static_cast<int>(threadIdx.x) % 4;
    const int column = static_cast<int>(threadIdx.x) / warp_size * warp_columns + g;
    if constexpr (matrix_units) {
      Fragment x[2];
#pragma unroll
      for (int q = 0; q < 4; ++q) {
        const auto pair = *reinterpret_cast<const Pair<R>*>(&stage.x[column + 8 * q][2 * t]);
        x[q / 2].at[q % 2 * 2] = pair.x;
        x[q / 2].at[q % 2 * 2 + 1] = pair.y;
      }
#pragma unroll
      for (int f = 0; f < used; ++f) {
        const double2 a{stage.a[2 * t][8 * f + g], stage.a[2 * t + 1][8 * f + g]};
        multiply_add(of[0][f], x[0], a);
        multiply_add(of[1][f], x[1], a);
      }
    } else {
#pragma unroll 2
      for (int k = 0; k < step_depth; ++k) {
#pragma unroll
        for (int f = 0; f < used; ++f) {
          const auto a = *reinterpret_cast<const Pair<R>*>(&stage.a[k][8 * f + 2 * t]);
#pragma unroll
          for (int q = 0; q < 4; ++q) {
            of[q / 2][f].at[q % 2 * 2] += a.x * stage.x[column + 8 * q][k];
            of[q / 2][f].at[q % 2 * 2 + 1] += a.y * stage.x[column + 8 * q][k];
          }
        }
      }
    }
  }
};

/// Writes the rows lane and lane + 32 of a row of blocks, for eight columns at a time.
template <class R, int height>
class Writer {
 public:
  __device__ Writer(const BlockProduct<R>& product, const BlockRow& row) : result_(product.result), adds_(row.adds) {
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      const Index i = row.rows.begin + r * warp_size + threadIdx.x % warp_size;
      place_[r] = i >= row.rows.end ? -1 : product.places == nullptr ? i : product.places[i];
    }
  }

  /// entry(i, j) is for row i of the row of blocks, and column left + j.
  template <class Entry>
  __device__ __forceinline__ void write(Index left, const Entry& entry) const {
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      const int columns = place_[r] < 0 ? 0 : static_cast<int>(min(result_.cols - left, Index{8}));
      R values[8];
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        if (j < columns) values[j] = entry(r * warp_size + static_cast<int>(threadIdx.x) % warp_size, j);
        if (j < columns && adds_) values[j] += result_(place_[r], left + j);
      }
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        if (j < columns) result_(place_[r], left + j) = values[j];
      }
    }
  }

 private:
  static constexpr int rows = (height + warp_size - 1) / warp_size;
  View<R> result_;
  bool adds_;
  Index place_[rows];
};

/// Short rows of blocks are bound by memory, so they have a deeper ring and more thread blocks on a multiprocessor.
template <class R, int height, bool matrix_units>
__global__ void __launch_bounds__(threads, height < block_height ? 4 : 2)
    multiply_kernel(const BlockProduct<R> product) {
  constexpr int stages = height < block_height || sizeof(R) < sizeof(double) ? 4 : 3;
  using Turned = R[warps][8][block_height + 8];
  __shared__ union {
    Stage<R, height> ring[stages];
    Turned turned;
  } shared;
  const Index left = (Index{blockIdx.y} * strips_in_group + blockIdx.x % strips_in_group) * strip_columns;
  if (left >= product.result.cols) return;
  const BlockRow& row = product.rows[blockIdx.x / strips_in_group];
  const int warp = static_cast<int>(threadIdx.x) / warp_size;
  const Index warp_left = left + warp * warp_columns;
  if (row.blocks.empty()) {
    const Writer<R, height> writer(product, row);
    const R* first = product.vectors.data + row.rows.begin;
    for (Index j0 = warp_left; j0 < warp_left + warp_columns; j0 += 8) {
      writer.write(j0, [&](int i, int j) { return first[i + (j0 + j) * product.vectors.ld]; });
    }
    return;
  }

  constexpr int fragments = height / 8;
  const bool tall = height < block_height || row.rows.size() > height / 2;
  const bool idle = warp_left >= product.result.cols;
  Loader<R, height> loader(product, row, left);
  Sums<R, height, matrix_units> sums{};
  int steps = 0;
#pragma unroll 1
  for (int s = 0; s < stages - 1; ++s) steps += loader.load(shared.ring[s]);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    __pipeline_wait_prior(stages - 2);
    __syncthreads();
    steps += loader.load(shared.ring[(step + stages - 1) % stages]);
    if (idle) continue;
    if (tall) {
      sums.template add<fragments>(shared.ring[step % stages]);
    } else {
      sums.template add<fragments / 2>(shared.ring[step % stages]);
    }
  }
  __syncthreads();

  // Through shared memory, so that a warp writes runs of one column.
  const Writer<R, height> writer(product, row);
  const int lane = static_cast<int>(threadIdx.x) % warp_size;
#pragma unroll
  for (int q = 0; q < 4; ++q) {
#pragma unroll
    for (int f = 0; f < fragments; ++f) {
      const auto& at = sums.of[q / 2][f].at;
      *reinterpret_cast<Pair<R>*>(&shared.turned[warp][lane / 4][8 * f + lane % 4 * 2]) = {
          static_cast<R>(at[q % 2 * 2]), static_cast<R>(at[q % 2 * 2 + 1])};
    }
    __syncwarp();
    writer.write(warp_left + 8 * q, [&](int i, int j) { return shared.turned[warp][j][i]; });
    __syncwarp();
  }
}

template <class R, bool matrix_units>
auto kernel_for(Index tallest) {
  return tallest <= node_count<R> ? multiply_kernel<R, node_count<R>, matrix_units>
                                  : multiply_kernel<R, block_height, matrix_units>;
}

}  // namespace block_product_parts
}  // namespace

template <std::floating_point R>
void multiply_blocks(Queue& queue, const BlockProduct<R>& product) {
  namespace parts = block_product_parts;
  const CudaQueue& cuda = CudaQueue::of(queue);
  const Card& card = cuda.card();
  // The kernel counts rows in 32 bits.
  static_cast<void>(narrow<int>(std::max(product.vectors.rows, product.expansions.rows)));
  const bool units = has_fast_double_mma(card.compute_capability) && card.code_architecture >= first_with_mma;
  const auto kernel =
      units ? parts::kernel_for<R, true>(product.tallest) : parts::kernel_for<R, false>(product.tallest);
  const dim3 grid(narrow<unsigned>(product.count * parts::strips_in_group),
                  narrow<unsigned>(ceil_div(product.result.cols, parts::strips_in_group * parts::strip_columns)));
  kernel<<<grid, parts::threads, 0, cuda.stream()>>>(product);
  check(cudaGetLastError(), "launch a product of the tree's blocks");
}

template void multiply_blocks(Queue&, const BlockProduct<float>&);
template void multiply_blocks(Queue&, const BlockProduct<double>&);

}  // namespace eigenstream::cuda
