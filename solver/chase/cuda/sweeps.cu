// Stage 3's sweeps on a GPU: a block each, with both blocks of a step in registers. A lane holds two rows and a warp
// eight columns. Blocks draw sweeps in order, so the one that a block waits for is always running or finished.
#include "ooc/algebra/cuda/warp.cuh"
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/chase/final_chase.hpp"
#include "solver/panel/householder.hpp"
#include "solver/panel/panel.hpp"

namespace eigenstream::cuda {
namespace {
namespace sweep_kernel_parts {

constexpr int side = narrow_panel;
constexpr int warps = 8;
constexpr int threads = warps * warp_size;
constexpr int width = side / warps;
constexpr int height = side / warp_size;
constexpr int lanes_per_sum = warp_size / width;
constexpr unsigned finished = ~0U;

template <Scalar T>
struct SweepShared {
  T block_sums[warps][side];
  T first_column[side];
  T row_sums[warps][side];
  T column_sums[side];  ///< or for an SVD the diagonal block's first row
  unsigned ticket;
};

/// A thread's share of a 64 × 64 block: rows lane and lane + 32, columns 8·warp to 8·warp + 7.
template <Scalar T>
using Share = T[height][width];

/// From a vector held by rows to the entries that match this warp's columns.
template <Scalar T>
__device__ __forceinline__ void by_columns(const T (&by_rows)[height], int warp, T (&result)[width]) {
  const T half = warp < warps / height ? by_rows[0] : by_rows[1];
#pragma unroll
  for (int c = 0; c < width; ++c) result[c] = from_lane(half, (warp * width + c) % warp_size);
}

/// This warp's terms of a·x, for this lane's rows.
template <Scalar T>
__device__ __forceinline__ void put_row_sums(const Share<T>& a, const T (&x)[width], int lane, T* sums) {
#pragma unroll
  for (int r = 0; r < height; ++r) {
    T sum{0};
#pragma unroll
    for (int c = 0; c < width; ++c) sum += a[r][c] * x[c];
    sums[lane + r * warp_size] = sum;
  }
}

template <Scalar T>
__device__ __forceinline__ T over_warps(const T (&sums)[warps][side], int row) {
  T sum{0};
#pragma unroll
  for (int w = 0; w < warps; ++w) sum += sums[w][row];
  return sum;
}

/// Of a vector held by rows, which becomes the reflector's.
template <Scalar T>
__device__ __forceinline__ Householder<T> reflect_rows(T (&v)[height], int lane) {
  const Householder<T> h = make_householder(from_lane(v[0], 0), warp_sum((lane == 0 ? 0 : abs2(v[0])) + abs2(v[1])));
  v[0] = lane == 0 ? T{1} : v[0] * h.scale;
  v[1] *= h.scale;
  return h;
}

/// a ← (I − tau·v·vᴴ)ᴴ·a.
template <Scalar T>
__device__ __forceinline__ void reflect_from_left(Share<T>& a, const T (&v)[height], T tau, int lane) {
  T sums[width];
#pragma unroll
  for (int c = 0; c < width; ++c) sums[c] = conj(v[0]) * a[0][c] + conj(v[1]) * a[1][c];
  const T weight = conj(tau) * warp_sums(sums, lane);
#pragma unroll
  for (int c = 0; c < width; ++c) {
    const T y = from_lane(weight, c * lanes_per_sum);
#pragma unroll
    for (int r = 0; r < height; ++r) a[r][c] -= v[r] * y;
  }
}

template <Scalar T>
__device__ __forceinline__ void store_reflector(View<T> reflectors, Index top, int rows, unsigned k, int lane, T tau,
                                                const T (&v)[height]) {
  if (reflectors.empty()) return;
#pragma unroll
  for (int r = 0; r < height; ++r) {
    const int row = lane + r * warp_size;
    if (row < rows) reflectors(top + row, k) = row == 0 ? tau : v[r];
  }
}

template <Scalar T, bool singular>
__global__ void __launch_bounds__(threads, sizeof(T) <= 8 ? 2 : 1) sweep_kernel(SweepArguments<T> arguments) {
  __shared__ SweepShared<T> shared;
  const int lane = static_cast<int>(threadIdx.x) % warp_size;
  const int warp = static_cast<int>(threadIdx.x) / warp_size;
  const int band = static_cast<int>(arguments.band);
  const int ld = static_cast<int>(arguments.a.ld);
  const Index n = arguments.a.rows;
  const auto row_of = [=](int r) { return lane + r * warp_size; };
  const auto col_of = [=](int c) { return warp * width + c; };

  while (true) {
    if (threadIdx.x == 0) shared.ticket = atomicAdd(&arguments.progress[arguments.sweeps.size()], 1U);
    __syncthreads();
    const unsigned k = shared.ticket;
    if (k >= arguments.sweeps.size()) return;

    T tau{0};
    T v_cols[width] = {};
    int cols = 1;
    unsigned ahead = k == 0 ? finished : 0;
    Index top = arguments.sweeps.begin + k + 1;
    for (unsigned step = 0; top < n; ++step, top += band, cols = band) {
      if (threadIdx.x == warp_size && ahead < step + 2) ahead = await(arguments.progress[k - 1], step + 2);
      __syncthreads();

      const int rows = static_cast<int>(min(Index{band}, n - top));
      T* diagonal = &arguments.a(top, top) + lane + warp * width * ld;
      T* block = diagonal - cols * ld;
      const auto in_block = [=](int r, int c) { return row_of(r) < rows && col_of(c) < cols; };
      const auto in_diagonal = [=](int r, int c) {
        return row_of(r) < rows && col_of(c) <= (singular ? rows - 1 : row_of(r));
      };
      Share<T> o;
      Share<T> d;
#pragma unroll
      for (int e = 0; e < height * width; ++e) {
        const int r = e % height;
        const int c = e / height;
        o[r][c] = in_block(r, c) ? load_fresh(block + r * warp_size + c * ld) : T{0};
      }
#pragma unroll
      for (int e = 0; e < height * width; ++e) {
        const int r = e % height;
        const int c = e / height;
        d[r][c] = in_diagonal(r, c) ? load_fresh(diagonal + r * warp_size + c * ld) : T{0};
      }

      // O ← O·H with the previous reflector. Every warp then makes the new one for itself, which saves a barrier.
      put_row_sums(o, v_cols, lane, shared.block_sums[warp]);
      if (warp == 0) {
#pragma unroll
        for (int r = 0; r < height; ++r) shared.first_column[row_of(r)] = o[r][0];
      }
      __syncthreads();
      T v[height];
#pragma unroll
      for (int r = 0; r < height; ++r) {
        const T x = tau * over_warps(shared.block_sums, row_of(r));
        v[r] = shared.first_column[row_of(r)] - x;
#pragma unroll
        for (int c = 0; c < width; ++c) o[r][c] -= x * conj(v_cols[c]);
      }
      const Householder<T> h = reflect_rows(v, lane);
      const auto finish_block = [&] {
        reflect_from_left(o, v, h.tau, lane);
#pragma unroll
        for (int e = 0; e < height * width; ++e) {
          const int r = e % height;
          const int c = e / height;
          if (in_block(r, c)) block[r * warp_size + c * ld] = col_of(c) == 0 ? T{row_of(r) == 0 ? h.beta : 0} : o[r][c];
        }
      };

      // For an SVD this is the second reflector, and otherwise w in D ← D − v·wᴴ − w·vᴴ.
      T w[height];
      if constexpr (singular) {
        reflect_from_left(d, v, h.tau, lane);
#pragma unroll
        for (int c = 0; c < width; ++c) {
          if (lane == 0) shared.column_sums[col_of(c)] = conj(d[0][c]);
        }
        finish_block();
        __syncthreads();
#pragma unroll
        for (int r = 0; r < height; ++r) w[r] = shared.column_sums[row_of(r)];
        const Householder<T> g = reflect_rows(w, lane);
        tau = g.tau;
        by_columns(w, warp, v_cols);
        put_row_sums(d, v_cols, lane, shared.row_sums[warp]);
        __syncthreads();
#pragma unroll
        for (int r = 0; r < height; ++r) {
          const T x = tau * over_warps(shared.row_sums, row_of(r));
#pragma unroll
          for (int c = 0; c < width; ++c) {
            const T entry = row_of(r) == 0 ? T{col_of(c) == 0 ? g.beta : 0} : d[r][c] - x * conj(v_cols[c]);
            if (in_diagonal(r, c)) diagonal[r * warp_size + c * ld] = entry;
          }
        }
      } else {
        tau = h.tau;
        by_columns(v, warp, v_cols);

        // D·v: the stored triangle by rows and its mirror image by columns, each with half of the diagonal.
        T sums[width];
#pragma unroll
        for (int c = 0; c < width; ++c) {
#pragma unroll
          for (int r = 0; r < height; ++r) {
            if (row_of(r) == col_of(c)) d[r][c] = T{real(d[r][c]) / 2};
          }
          sums[c] = conj(d[0][c]) * v[0] + conj(d[1][c]) * v[1];
        }
        put_row_sums(d, v_cols, lane, shared.row_sums[warp]);
        const T column_sum = warp_sums(sums, lane);
        if (lane % lanes_per_sum == 0) shared.column_sums[col_of(lane / lanes_per_sum)] = column_sum;
        finish_block();
        __syncthreads();

#pragma unroll
        for (int r = 0; r < height; ++r) {
          w[r] = tau * (over_warps(shared.row_sums, row_of(r)) + shared.column_sums[row_of(r)]);
        }
        const Real<T> half = warp_sum(real(conj(tau) * (conj(v[0]) * w[0] + conj(v[1]) * w[1]))) / 2;
#pragma unroll
        for (int r = 0; r < height; ++r) w[r] -= v[r] * half;
        by_columns(w, warp, sums);
#pragma unroll
        for (int c = 0; c < width; ++c) {
#pragma unroll
          for (int r = 0; r < height; ++r) {
            const T entry = row_of(r) == col_of(c) ? d[r][c] + d[r][c] : d[r][c];
            if (in_diagonal(r, c))
              diagonal[r * warp_size + c * ld] = entry - v[r] * conj(sums[c]) - w[r] * conj(v_cols[c]);
          }
        }
      }
      __syncthreads();
      if (threadIdx.x == 0) publish(arguments.progress[k], top + band < n ? step + 1 : finished);

      if (warp == warps - 1) store_reflector(arguments.reflectors, top, rows, k, lane, h.tau, v);
      if (singular && warp == warps - 2) store_reflector(arguments.second_reflectors, top, rows, k, lane, tau, w);
    }
  }
}

}  // namespace sweep_kernel_parts
}  // namespace

template <Scalar T>
void run_sweeps(Queue& queue, const SweepArguments<T>& arguments) {
  using namespace sweep_kernel_parts;
  const CudaQueue& cuda = CudaQueue::of(queue);
  const auto kernel = arguments.singular ? sweep_kernel<T, true> : sweep_kernel<T, false>;
  int resident = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, 0), "size a launch");
  // Sweeps follow two steps apart, so further blocks would only spin.
  const Index useful = ceil_div(arguments.a.rows - arguments.sweeps.begin, 2 * arguments.band) + 1;
  const Index blocks = std::min(useful, Index{resident} * cuda.card().multiprocessors);
  check(cudaMemsetAsync(arguments.progress, 0, (arguments.sweeps.size() + 1) * sizeof(unsigned), cuda.stream()),
        "clear counters");
  kernel<<<narrow<unsigned>(blocks), threads, 0, cuda.stream()>>>(arguments);
  check(cudaGetLastError(), "launch the bulge chase");
}

#define INSTANTIATE(T) template void run_sweeps(Queue&, const SweepArguments<T>&);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cuda
