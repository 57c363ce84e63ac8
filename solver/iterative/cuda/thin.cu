#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/iterative/cuda/thin.hpp"
#include "solver/sparse/cuda/rows.cuh"

namespace eigenstream::cuda {
namespace {

constexpr int thin_threads = 256;
constexpr int thin_tile_entries = 32;

/// A thread's sums are those of this many columns of x with four of y.
template <Scalar T>
constexpr int across_columns = sizeof(T) == 16 ? 4 : 8;

/// Enough rows at once that their loads keep the memory busy.
template <Scalar T>
constexpr int across_rows = is_complex<T> ? 1 : 16 / sizeof(T);

/// blockIdx.x is the tile, so that the blocks that share rows of y run together.
template <Scalar T>
__global__ void __launch_bounds__(thin_threads, 2) sum_stripes(View<const T> x, View<const T> y, T* partial) {
  constexpr int m = across_columns<T>;
  constexpr int depth = across_rows<T>;
  const Index x_tiles = ceil_div(x.cols, m);
  const T* of_x = &x(0, blockIdx.x % x_tiles * m);
  const T* of_y = &y(0, blockIdx.x / x_tiles * 4);
  const int last_x = static_cast<int>(x.cols - 1 - blockIdx.x % x_tiles * m);
  const int last_y = static_cast<int>(y.cols - 1 - blockIdx.x / x_tiles * 4);
  T sums[m * 4] = {};
#pragma unroll 1
  for (Index first = Index{blockIdx.y} * depth * thin_threads + threadIdx.x; first < x.rows;
       first += Index{gridDim.y} * depth * thin_threads) {
    T left[depth][m];
    T right[depth][4];
#pragma unroll
    for (int u = 0; u < depth; ++u) {
      const Index row = first + u * thin_threads;
#pragma unroll
      for (int i = 0; i < m; ++i) left[u][i] = row < x.rows && i <= last_x ? of_x[row + i * x.ld] : T{0};
#pragma unroll
      for (int j = 0; j < 4; ++j) right[u][j] = row < x.rows && j <= last_y ? of_y[row + j * y.ld] : T{0};
    }
#pragma unroll
    for (int k = 0; k < depth * m * 4; ++k)
      sums[k % (m * 4)] += conj(left[k / (m * 4)][k % m]) * right[k / (m * 4)][k / m % 4];
  }
  constexpr int warps = thin_threads / sparse::warp_lanes;
  alignas(16) __shared__ std::byte memory[warps * m * 4 * sizeof(T)];
  T* of_warps = reinterpret_cast<T*>(memory);
#pragma unroll
  for (int k = 0; k < m * 4; ++k) {
    const T sum = sparse::sum_lanes(sums[k], sparse::warp_lanes);
    if (threadIdx.x % sparse::warp_lanes == 0) of_warps[threadIdx.x / sparse::warp_lanes * m * 4 + k] = sum;
  }
  __syncthreads();
  if (threadIdx.x >= m * 4) return;
  T sum{0};
  for (int warp = 0; warp < warps; ++warp) sum += of_warps[warp * m * 4 + threadIdx.x];
  partial[(blockIdx.x * gridDim.y + blockIdx.y) * thin_tile_entries + threadIdx.x] = sum;
}

/// A warp for each entry of xᴴ·y, which is stored as it is or as its adjoint.
template <Scalar T>
__global__ void add_stripes(const T* partial, int stripes, bool adjoint, View<T> products) {
  constexpr int m = across_columns<T>;
  const unsigned i = blockIdx.x;
  const unsigned j = blockIdx.y;
  const T* own = partial + (j / 4 * ceil_div(gridDim.x, m) + i / m) * stripes * thin_tile_entries + j % 4 * m + i % m;
  T sum{0};
  for (int k = static_cast<int>(threadIdx.x); k < stripes; k += sparse::warp_lanes) sum += own[k * thin_tile_entries];
  sum = sparse::sum_lanes(sum, sparse::warp_lanes);
  if (threadIdx.x == 0) (adjoint ? products(j, i) : products(i, j)) = adjoint ? conj(sum) : sum;
}

/// Calls `work(row)` for this thread's share.
template <class Work>
__device__ void for_own_rows(Index rows, const Work& work) {
#pragma unroll 1
  for (Index i = Index{blockIdx.x} * thin_threads + threadIdx.x; i < rows; i += Index{gridDim.x} * thin_threads)
    work(i);
}

template <Scalar T, int width>
__global__ void __launch_bounds__(thin_threads, is_complex<T> ? 2 : 4)
    combine_rows(Real<T> alpha, View<const T> x, View<const T> weights, bool added, View<T> y) {
  constexpr int at_once = 8;
  alignas(16) __shared__ std::byte memory[widest_thin_basis * width * sizeof(T)];
  T* factors = reinterpret_cast<T*>(memory);
  const int cols = static_cast<int>(x.cols);
  for (int k = static_cast<int>(threadIdx.x); k < round_up(cols, at_once) * width; k += thin_threads)
    factors[k] = k / width < cols && k % width < y.cols ? weights(k / width, k % width) * alpha : T{0};
  __syncthreads();
  for_own_rows(x.rows, [&](Index i) {
    T sums[width];
#pragma unroll
    for (int j = 0; j < width; ++j) sums[j] = added && j < y.cols ? y(i, j) : T{0};
#pragma unroll 1
    for (int first = 0; first < cols; first += at_once) {
      T terms[at_once];
#pragma unroll
      for (int k = 0; k < at_once; ++k) terms[k] = first + k < cols ? x(i, first + k) : T{0};
#pragma unroll
      for (int k = 0; k < at_once * width; ++k) sums[k % width] += terms[k / width] * factors[first * width + k];
    }
#pragma unroll
    for (int j = 0; j < width; ++j) {
      if (j < y.cols) y(i, j) = sums[j];
    }
  });
}

template <Scalar T>
__global__ void __launch_bounds__(thin_threads, is_complex<T> ? 2 : 4) divide_rows(View<const T> lower, View<T> x) {
  constexpr int width = widest_thin_block;
  for_own_rows(x.rows, [&](Index i) {
    T row[width];
#pragma unroll
    for (int j = 0; j < width; ++j) row[j] = j < x.cols ? x(i, j) : T{0};
#pragma unroll
    for (int j = 0; j < width; ++j) {
      if (j >= x.cols) break;
#pragma unroll
      for (int k = 0; k < j; ++k) row[j] -= row[k] * conj(lower(j, k));
      x(i, j) = row[j] = row[j] / real(lower(j, j));
    }
  });
}

/// SplitMix64's output function.
__device__ std::uint64_t mixed_bits(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

/// Box and Muller's method, with a SplitMix64 sequence for each column.
template <Scalar T>
__global__ void draw_rows(View<T> x, std::uint64_t seed, Index row, Index col) {
  for (Index j = 0; j < x.cols; ++j) {
    const std::uint64_t start = mixed_bits(mixed_bits(seed) + col + j);
    for_own_rows(x.rows, [&](Index i) {
      const std::uint64_t bits = mixed_bits(start + static_cast<std::uint64_t>(row + i) * 0x9E3779B97F4A7C15);
      const float uniform = (static_cast<float>(static_cast<std::uint32_t>(bits >> 32)) + 0.5F) * 0x1p-32F;
      const float radius = sqrtf((is_complex<T> ? -1 : -2) * logf(uniform));
      float sine = 0;
      float cosine = 0;
      sincospif(static_cast<float>(static_cast<std::int32_t>(bits)) * 0x1p-31F, &sine, &cosine);
      x(i, j) = make_scalar<T>(radius * cosine, radius * sine);
    });
  }
}

template <class... Parameters, class... Arguments>
void launch_on_rows(Queue& queue, Index rows, void (*kernel)(Parameters...), Arguments... arguments) {
  constexpr Index blocks_of_multiprocessor = 32;
  const CudaQueue& gpu = CudaQueue::of(queue);
  const Index blocks = std::min(ceil_div(rows, thin_threads), blocks_of_multiprocessor * gpu.card().multiprocessors);
  kernel<<<narrow<unsigned>(blocks), thin_threads, 0, gpu.stream()>>>(arguments...);
  check(cudaGetLastError(), "launch a kernel on a thin block");
}

}  // namespace

void multiply_across(Queue& queue, AnyConstView x, AnyConstView y, AnyView products, std::span<std::byte> sums) {
  const bool adjoint = x.cols < y.cols;
  if (adjoint) std::swap(x, y);
  const CudaQueue& gpu = CudaQueue::of(queue);
  dispatch(x.type, [&]<Scalar T>() {
    const Index tiles = ceil_div(x.cols, across_columns<T>) * ceil_div(y.cols, 4);
    const Index blocks = std::min<Index>(2 * gpu.card().multiprocessors, thin_sums / thin_tile_entries);
    const Index stripes = std::max<Index>(blocks / tiles, 1);
    T* partial = reinterpret_cast<T*>(sums.data());
    sum_stripes<T><<<dim3(narrow<unsigned>(tiles), narrow<unsigned>(stripes)), thin_threads, 0, gpu.stream()>>>(
        x.as<T>(), y.as<T>(), partial);
    add_stripes<T><<<dim3(narrow<unsigned>(x.cols), narrow<unsigned>(y.cols)), sparse::warp_lanes, 0, gpu.stream()>>>(
        partial, narrow(stripes), adjoint, products.as<T>());
  });
  check(cudaGetLastError(), "launch a thin block's inner products");
}

void combine_columns(Queue& queue, double alpha, AnyConstView x, AnyConstView weights, bool added, AnyView y) {
  dispatch(x.type, [&]<Scalar T>() {
    launch_on_rows(queue, x.rows, y.cols <= 4 ? combine_rows<T, 4> : combine_rows<T, widest_thin_block>,
                   static_cast<Real<T>>(alpha), x.as<T>(), weights.as<T>(), added, y.as<T>());
  });
}

void divide_columns(Queue& queue, AnyConstView lower, AnyView x) {
  dispatch(x.type, [&]<Scalar T>() { launch_on_rows(queue, x.rows, divide_rows<T>, lower.as<T>(), x.as<T>()); });
}

void draw_columns(Queue& queue, AnyView x, std::uint64_t seed, Index row, Index col) {
  dispatch(x.type, [&]<Scalar T>() { launch_on_rows(queue, x.rows, draw_rows<T>, x.as<T>(), seed, row, col); });
}

}  // namespace eigenstream::cuda
