// Householder QR of narrow panels in one launch. Several blocks share a panel's rows and keep them in shared memory.
// Each column costs one exchange: its products with all the other columns give its norm, the update and VᴴV at once.
#include "ooc/algebra/cuda/warp.cuh"
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/panel/householder.hpp"
#include "solver/panel/panel.hpp"

namespace eigenstream::cuda {
namespace {
namespace panel_kernel_parts {

constexpr int warps = 16;
constexpr int threads = warps * warp_size;
constexpr int max_width = narrow_panel;
constexpr int columns_per_warp = max_width / warps;
constexpr int sum_groups = threads / max_width;

template <Scalar T>
struct PanelArguments {
  Stack<T> a;
  Stack<T> v;
  Stack<T> t;
  const unsigned* done;
  unsigned* arrivals;
  T* exchange;
  int rows_per_block;
  bool in_shared;  ///< otherwise the rows are too many, and are worked on where they lie
};

template <Scalar T>
struct PanelShared {
  T sums[sum_groups][max_width];
  T pivot_row[max_width];
  T scale[max_width];  ///< column j of V is stored unscaled until the end
};

/// Turns the taus on the diagonal and VᴴV above it into T, column by column in a packed copy.
template <Scalar T>
__device__ void finish_triangle(View<T> t, int count, T* packed) {
  const int width = static_cast<int>(t.cols);
  const int id = static_cast<int>(threadIdx.x);
  const auto at = [=](int i, int j) -> T& { return packed[i + j * (j + 1) / 2]; };
  for (int e = id; e < count * count; e += threads) {
    if (e % count <= e / count) at(e % count, e / count) = t(e % count, e / count);
  }
  __syncthreads();
  constexpr int lanes_per_row = threads / max_width;
  const int row = id / lanes_per_row;
  for (int c = 1; c < count; ++c) {
    T sum{0};
    for (int k = row + id % lanes_per_row; k < c; k += lanes_per_row) sum += at(row, k) * at(k, c);
    for (int mask = lanes_per_row / 2; mask > 0; mask /= 2) sum += from_partner(sum, mask);
    __syncthreads();
    if (row < c && id % lanes_per_row == 0) at(row, c) = -(at(c, c) * sum);
    __syncwarp();
  }
  __syncthreads();
  for (int e = id; e < width * width; e += threads) {
    const int i = e % width;
    const int j = e / width;
    t(i, j) = i <= j && j < count ? at(i, j) : T{0};
  }
}

template <Scalar T>
__global__ void __launch_bounds__(threads, 1) factor_panel_kernel(PanelArguments<T> arguments) {
  extern __shared__ __align__(16) std::byte dynamic[];
  __shared__ PanelShared<T> shared;
  if (arguments.done != nullptr && *arguments.done != 0) return;
  const int id = static_cast<int>(threadIdx.x);
  const int lane = id % warp_size;
  const int warp = id / warp_size;
  const int block = static_cast<int>(blockIdx.x);
  const int blocks = static_cast<int>(gridDim.x);
  const View<T> a = arguments.a[blockIdx.y];
  const View<T> v = arguments.v[blockIdx.y];
  const View<T> t = arguments.t[blockIdx.y];
  const int width = static_cast<int>(a.cols);
  const int count = static_cast<int>(min(a.rows, a.cols));
  const Index top = Index{block} * arguments.rows_per_block;
  const int rows = static_cast<int>(min(Index{arguments.rows_per_block}, a.rows - top));

  View<T> mine = a.row_range({top, top + rows});
  if (arguments.in_shared) {
    const View<T> copy{reinterpret_cast<T*>(dynamic), rows, width, arguments.rows_per_block};
    for (int j = warp; j < width; j += warps) {
      for (int r = lane; r < rows; r += warp_size) copy(r, j) = mine(r, j);
    }
    mine = copy;
  }
  // A warp past the panel's last column shadows that column, and writes nothing.
  const int first_column = warp * columns_per_warp;
  T* columns[columns_per_warp];
#pragma unroll
  for (int q = 0; q < columns_per_warp; ++q) columns[q] = &mine(0, min(first_column + q, width - 1));
  __syncthreads();

  for (int c = 0; c < count; ++c) {
    // The first block holds every pivot row.
    const int below = block == 0 ? c + 1 : 0;
    const T* x = &mine(0, c);
    T* exchange = arguments.exchange + (Index{blockIdx.y} * 2 + c % 2) * (blocks + 1) * width;

    T products[columns_per_warp] = {};
#pragma unroll 4
    for (int r = below + lane; r < rows; r += warp_size) {
      const T weight = conj(x[r]);
#pragma unroll
      for (int q = 0; q < columns_per_warp; ++q) products[q] += weight * columns[q][r];
    }
    const T product = warp_sums(products, lane);
    constexpr int lanes_per_sum = warp_size / columns_per_warp;
    const int summed = first_column + lane / lanes_per_sum;
    if (lane % lanes_per_sum == 0 && summed < width) {
      exchange[block * width + summed] = product;
      if (block == 0) exchange[blocks * width + summed] = mine(c, summed);
    }
    __syncthreads();
    if (blocks > 1) {
      if (id == 0) {
        Counter(arguments.arrivals[blockIdx.y]).fetch_add(1, ::cuda::memory_order_release);
        await(arguments.arrivals[blockIdx.y], (c + 1) * blocks);
      }
      __syncthreads();
    }

    // Every block adds the same numbers in the same order, so all of them make the same reflector.
    if (const int j = id % max_width; j < width) {
      if (id < max_width) shared.pivot_row[j] = load_fresh(&exchange[blocks * width + j]);
      T sum{0};
#pragma unroll 8
      for (int b = id / max_width; b < blocks; b += sum_groups) sum += load_fresh(&exchange[b * width + j]);
      shared.sums[id / max_width][j] = sum;
    }
    __syncthreads();
    const auto total = [&](int j) {
      T sum{0};
#pragma unroll
      for (int group = 0; group < sum_groups; ++group) sum += shared.sums[group][j];
      return sum;
    };
    const Householder<T> h = make_householder(shared.pivot_row[c], real(total(c)));
    const auto v_dot_column = [&](int j) { return shared.pivot_row[j] + conj(h.scale) * total(j); };

    if (first_column + columns_per_warp - 1 > c) {
      const T own = conj(h.tau) * v_dot_column(min(first_column + lane % columns_per_warp, width - 1));
      T weights[columns_per_warp];
#pragma unroll
      for (int q = 0; q < columns_per_warp; ++q) weights[q] = from_lane(own, q);
      for (int r = max(below - 1, 0) + lane; r < rows; r += warp_size) {
        const T entry = r < below ? T{1} : x[r] * h.scale;
#pragma unroll
        for (int q = 0; q < columns_per_warp; ++q) {
          if (first_column + q > c && first_column + q < width) columns[q][r] -= entry * weights[q];
        }
      }
    }
    if (block == 0 && id < c) t(id, c) = conj(shared.scale[id] * v_dot_column(id));
    if (id == c) {
      shared.scale[c] = h.scale;
      if (block == 0) {
        t(c, c) = h.tau;
        mine(c, c) = T{h.beta};
      }
    }
    __syncthreads();
  }

  for (int j = warp; j < width; j += warps) {
    for (int r = lane; r < rows; r += warp_size) {
      const Index i = top + r;
      const T entry = mine(r, j);
      if (i <= j) a(i, j) = entry;
      v(i, j) = i > j ? entry * shared.scale[j] : T{static_cast<Real<T>>(i == j)};
    }
  }
  if (block != 0) return;
  __syncthreads();
  finish_triangle(t, count, reinterpret_cast<T*>(dynamic));
}

}  // namespace panel_kernel_parts
}  // namespace

template <Scalar T>
void factor_panels(Queue& queue, Stack<T> a, Stack<T> v, Stack<T> t, std::span<std::byte> exchange,
                   const unsigned* done) {
  using namespace panel_kernel_parts;
  const CudaQueue& cuda = CudaQueue::of(queue);
  const Card& card = cuda.card();
  const Index rows = a.first.rows;
  const Index width = a.first.cols;
  const Index shared_limit = card.shared_bytes - Index{sizeof(PanelShared<T>)};
  const Index triangle_bytes = width * (width + 1) / 2 * Index{sizeof(T)};

  // Blocks wait for one another, so a launch has at most one for each multiprocessor.
  const Index rows_that_fit = round_down(shared_limit / (width * Index{sizeof(T)}), warp_size);
  const Index wanted = ceil_div(rows, panel_rows_per_block);
  const Index most = std::min<Index>(card.multiprocessors, wanted);
  const Index blocks_allowed =
      std::clamp(card.multiprocessors / a.count, std::min(most, ceil_div(rows, rows_that_fit)), most);
  const Index rows_per_block = round_up(ceil_div(rows, blocks_allowed), warp_size);
  const Index blocks = ceil_div(rows, rows_per_block);
  const bool in_shared = rows_per_block <= rows_that_fit;
  const Index shared_bytes = std::max(triangle_bytes, in_shared ? rows_per_block * width * Index{sizeof(T)} : 0);

  const Index counter_bytes = round_up(a.count * Index{sizeof(unsigned)}, arena_alignment);
  check(cudaFuncSetAttribute(factor_panel_kernel<T>, cudaFuncAttributeMaxDynamicSharedMemorySize, narrow(shared_limit)),
        "reserve shared memory");
  for (const Range items : split({0, a.count}, card.multiprocessors / blocks)) {
    if (blocks > 1) check(cudaMemsetAsync(exchange.data(), 0, counter_bytes, cuda.stream()), "clear counters");
    PanelArguments<T> arguments{a.items(items),
                                v.items(items),
                                t.items(items),
                                done,
                                reinterpret_cast<unsigned*>(exchange.data()),
                                reinterpret_cast<T*>(exchange.data() + counter_bytes),
                                narrow(rows_per_block),
                                in_shared};
    void* pointers[] = {&arguments};
    check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(factor_panel_kernel<T>),
                                      dim3(narrow<unsigned>(blocks), narrow<unsigned>(items.size())), dim3(threads),
                                      pointers, shared_bytes, cuda.stream()),
          "launch the panel kernel");
  }
}

#define INSTANTIATE(T) \
  template void factor_panels(Queue&, Stack<T>, Stack<T>, Stack<T>, std::span<std::byte>, const unsigned*);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cuda
