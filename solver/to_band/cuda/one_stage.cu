// Householder tridiagonalization with the columns dealt out to the blocks, which keep them in shared memory as far as
// it goes. A thread keeps its rows of the vectors in registers. Each step costs one pass over the columns, which
// applies the last step's update and forms this one's product, and one exchange, from which every block makes the same
// vectors.
#include "ooc/algebra/cuda/warp.cuh"
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/panel/householder.hpp"
#include "solver/to_band/one_stage.hpp"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
#define EIGENSTREAM_COHERENT ".relaxed.gpu"
#define EIGENSTREAM_IN_PLACE __grid_constant__
#else
#define EIGENSTREAM_COHERENT ".volatile"
#define EIGENSTREAM_IN_PLACE
#endif

namespace eigenstream::cuda {
namespace {
namespace one_stage_parts {

constexpr int most_warps = 16;
constexpr int most_threads = most_warps * warp_size;
constexpr int most_rows = largest_one_stage_order / most_threads;

/// Each launch deals out the columns that are left, so that more of them fit. A multiple of 4, which lets the packets'
/// tags run on from one launch to the next.
constexpr Index steps_per_launch = one_stage_padding;
static_assert(steps_per_launch % (most_rows * warp_size) == 0);

/// Columns whose products are summed over a warp together.
constexpr int group = 4;

/// A real part of a column's product and of its head, the entry in the next step's column. Each word bears its step's
/// tag in its lowest bit, so a reader needs no flag and no fence. The product gives up two bits and the head none.
template <std::floating_point R>
struct alignas(2 * sizeof(R)) Packet {
  using Word = std::conditional_t<sizeof(R) == 8, std::uint64_t, std::uint32_t>;
  Word first;
  Word second;

  __device__ static Packet of(R product, R head, Word tag) {
    const auto bits = __builtin_bit_cast(Word, head);
    return {((__builtin_bit_cast(Word, product) + 1) & ~Word{3}) | (bits & 1) << 1 | tag, (bits & ~Word{1}) | tag};
  }
  __device__ bool has(Word tag) const { return (((first ^ tag) | (second ^ tag)) & 1) == 0; }
  __device__ R product() const { return __builtin_bit_cast(R, first & ~Word{3}); }
  __device__ R head() const { return __builtin_bit_cast(R, (second & ~Word{1}) | (first >> 1 & 1)); }

  __device__ void send(Packet* to) const {
    if constexpr (sizeof(R) == 8) {
      asm volatile("st" EIGENSTREAM_COHERENT ".v2.b64 [%0], {%1, %2};" ::"l"(to), "l"(first), "l"(second) : "memory");
    } else {
      asm volatile("st" EIGENSTREAM_COHERENT ".v2.b32 [%0], {%1, %2};" ::"l"(to), "r"(first), "r"(second) : "memory");
    }
  }
  __device__ void receive(const Packet* from, bool wanted) {
    if (!wanted) return;
    if constexpr (sizeof(R) == 8) {
      asm volatile("ld" EIGENSTREAM_COHERENT ".v2.b64 {%0, %1}, [%2];"
                   : "=l"(first), "=l"(second)
                   : "l"(from)
                   : "memory");
    } else {
      asm volatile("ld" EIGENSTREAM_COHERENT ".v2.b32 {%0, %1}, [%2];"
                   : "=r"(first), "=r"(second)
                   : "l"(from)
                   : "memory");
    }
  }
};

template <Scalar T>
constexpr int parts = is_complex<T> ? 2 : 1;

/// Of the trailing matrix.
template <Scalar T>
struct Arguments {
  View<T> a;
  View<T> v;
  View<Real<T>> diagonals;
  Packet<Real<T>>* exchange;
  int stride;  ///< of the exchange, from a row's parts in even steps to those in odd ones
  int steps;
  int slots;         ///< the most columns that a block has, in whole groups
  int shared_slots;  ///< the first so many, which live the longest, are in shared memory
};

/// What a block's threads tell one another about one of its columns.
template <Scalar T>
struct alignas(16) Slot {
  T products[most_warps];
  T v;
  T p;
};

/// Warps that do not exist leave zeros in their sums.
template <Scalar T>
struct alignas(16) Shared {
  Real<T> tails[most_warps];
  Real<T> dots[most_warps];
  T alpha;
  T first_p;
};

template <class T>
__device__ __forceinline__ T over_warps(const T (&sums)[most_warps]) {
  T four[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) four[i] = (sums[4 * i] + sums[4 * i + 1]) + (sums[4 * i + 2] + sums[4 * i + 3]);
  return (four[0] + four[1]) + (four[2] + four[3]);
}

/// One thread's part. Its block has the columns m − 1 − block − slot·blocks, and its warp a run of their rows. The
/// vectors are zero in rows that are finished or past the matrix, so that the pass, which is bound by its count of
/// instructions, tests nothing.
template <Scalar T, int rows>
struct Reduction {
  using R = Real<T>;
  static constexpr int run_length = rows * warp_size;

  const Arguments<T>& in;
  Shared<T>& shared;
  Slot<T>* slots;
  const int m = static_cast<int>(in.a.cols);
  const int id = static_cast<int>(threadIdx.x);
  const int threads = static_cast<int>(blockDim.x);
  const int lane = id % warp_size;
  const int warp = id / warp_size;
  const int block = static_cast<int>(blockIdx.x);
  const int blocks = static_cast<int>(gridDim.x);
  const int top = warp * run_length + lane;
  int live = (m - 1 - block + blocks - 1) / blocks;  ///< slots right of the step's column

  T x[rows] = {};  ///< the step's column
  T v[rows] = {};  ///< A −= v·wᴴ + w·vᴴ is pending, with w = tau·p + shift·v and p = A·v
  T w[rows] = {};
  T tau{0};
  R shift = 0;
  int own_slot[rows] = {};  ///< of the row's mirror image, or −1 if another block has that

  __device__ int row(int i) const { return top + i * warp_size; }
  __device__ int column(int slot) const { return m - 1 - block - slot * blocks; }
  __device__ T* kept(int r, int slot) const {
    return reinterpret_cast<T*>(slots + in.slots) + (r / run_length * in.shared_slots + slot) * run_length +
           r % run_length;
  }
  __device__ T entry(int r, int slot) const { return slot < in.shared_slots ? *kept(r, slot) : in.a(r, column(slot)); }
  __device__ Packet<R>* packets(int k, int r) const { return in.exchange + (k % 2 * in.stride + r) * parts<T>; }
  __device__ static unsigned tag(int k) { return (k & 2) == 0 ? 1 : 0; }

  __device__ __forceinline__ void start() {
    if (id < most_warps) shared.tails[id] = shared.dots[id] = 0;
    for (int slot = id; slot < in.slots; slot += threads) slots[slot] = {};
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      const int distance = m - 1 - block - row(i);
      own_slot[i] = row(i) > 0 && distance >= 0 && distance % blocks == 0 ? distance / blocks : -1;
      x[i] = in.a(row(i), 0);
    }
    for (int slot = 0; slot < in.shared_slots; ++slot) {
#pragma unroll
      for (int i = 0; i < rows; ++i) kept(top, slot)[i * warp_size] = slot < live ? in.a(row(i), column(slot)) : T{0};
    }
    __syncthreads();
  }

  /// Applies the pending update to `count` slots that lie end to end, and multiplies them by x.
  template <int count>
  __device__ __forceinline__ void update_and_multiply(int first, T* entries) const {
    T own_v[count];
    T own_w[count];
#pragma unroll
    for (int q = 0; q < count; ++q) {
      own_v[q] = conj(slots[first + q].v);
      own_w[q] = conj(tau * slots[first + q].p + slots[first + q].v * shift);
    }
    T products[count] = {};
#pragma unroll
    for (int q = 0; q < count; ++q) {
#pragma unroll
      for (int i = 0; i < rows; ++i) {
        T& stored = entries[q * run_length + i * warp_size];
        const T updated = stored - v[i] * own_w[q] - w[i] * own_v[q];
        stored = updated;
        products[q] += conj(updated) * x[i];
      }
    }
    const T sum = warp_sums(products, lane);
    if (lane % (warp_size / count) == 0) slots[first + lane / (warp_size / count)].products[warp] = sum;
  }

  /// The reflector's scale is not known yet, so the product is with x below its pivot.
  __device__ __forceinline__ void pass(int k) {
    R tail = 0;
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      if (row(i) == k + 1) shared.alpha = x[i];
      if (row(i) <= k + 1) x[i] = T{0};
      tail += abs2(x[i]);
    }
    tail = warp_sum(tail);
    if (lane == 0) shared.tails[warp] = tail;

    T* const own = kept(top, 0);
    int slot = 0;
#pragma unroll 1
    for (; slot < live && slot + group <= in.shared_slots; slot += group)
      update_and_multiply<group>(slot, own + slot * run_length);
#pragma unroll 1
    for (; slot < min(live, in.shared_slots); ++slot) update_and_multiply<1>(slot, own + slot * run_length);
#pragma unroll 1
    for (; slot < live; ++slot) update_and_multiply<1>(slot, &in.a(top, column(slot)));
    __syncthreads();
  }

  __device__ __forceinline__ void send(int k) const {
#pragma unroll 1
    for (int slot = id; slot < live; slot += threads) {
      const T head = conj(entry(k + 1, slot));
      const T product = over_warps(slots[slot].products);
      Packet<R>* to = packets(k, column(slot));
      Packet<R>::of(real(product), real(head), tag(k)).send(to);
      if constexpr (is_complex<T>) Packet<R>::of(imag(product), imag(head), tag(k)).send(to + 1);
    }
  }

  __device__ __forceinline__ void make_reflector(int k, const Householder<T>& h) {
    tau = h.tau;
#pragma unroll
    for (int i = 0; i < rows; ++i) v[i] = row(i) == k + 1 ? T{1} : x[i] * h.scale;
    if (block != 0) return;
    T* stored = &in.v(top, k);
#pragma unroll
    for (int i = 0; i < rows; ++i) stored[i * warp_size] = row(i) == k + 1 ? h.tau : v[i];
    if (id == 0) in.diagonals(k, 1) = h.beta;
  }

  /// Leaves p in w, and in x the next column without this step's update.
  __device__ __forceinline__ void receive(int k, T scale) {
    const Packet<R>* from = packets(k, top);
    Packet<R> got[rows][parts<T>];
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      for (Packet<R>& one : got[i]) one = {tag(k), tag(k)};
    }
    for (bool complete = false; !complete;) {
#pragma unroll
      for (int i = 0; i < rows; ++i) {
        for (int part = 0; part < parts<T>; ++part)
          got[i][part].receive(from + i * warp_size * parts<T> + part, row(i) > k && row(i) < m);
      }
      complete = true;
#pragma unroll
      for (int i = 0; i < rows; ++i) {
        for (const Packet<R>& one : got[i]) complete &= one.has(tag(k));
      }
    }
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      if constexpr (is_complex<T>) {
        x[i] = {got[i][0].head(), got[i][1].head()};
        w[i] = x[i] + scale * T{got[i][0].product(), got[i][1].product()};
      } else {
        x[i] = got[i][0].head();
        w[i] = x[i] + scale * got[i][0].product();
      }
    }
  }

  /// Turns p into w, and brings the next column up to date.
  __device__ __forceinline__ void form_update(int k) {
    R dot = 0;
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      dot += real(conj(v[i]) * w[i]);
      if (row(i) == k + 1) shared.first_p = w[i];
      if (own_slot[i] < 0) continue;
      slots[own_slot[i]].v = v[i];
      slots[own_slot[i]].p = w[i];
    }
    dot = warp_sum(dot);
    if (lane == 0) shared.dots[warp] = dot;
    __syncthreads();
    shift = abs2(tau) * over_warps(shared.dots) * R{-0.5};
    const T first_w = conj(tau * shared.first_p + T{shift});
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      w[i] = tau * w[i] + v[i] * shift;
      x[i] = x[i] - v[i] * first_w - w[i];
    }
  }

  __device__ __forceinline__ void store_diagonal(int k) const {
    if (block != 0 || warp != k / run_length) return;
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      if (row(i) == k) in.diagonals(k, 0) = real(x[i]);
    }
  }

  __device__ __forceinline__ void run() {
    start();
    store_diagonal(0);
    for (int k = 0; k < in.steps; ++k) {
      pass(k);
      send(k);
      // A block that will send no more must not wait, for the others would overwrite what it waits for.
      if (k + 1 < in.steps && column(live - 1) == k + 1 && --live == 0) return;
      const Householder<T> h = make_householder(shared.alpha, over_warps(shared.tails));
      make_reflector(k, h);
      receive(k, h.scale);
      form_update(k);
      store_diagonal(k + 1);
    }
    for (int slot = 0; slot < live; ++slot) {
      const T own_w = tau * slots[slot].p + slots[slot].v * shift;
#pragma unroll
      for (int i = 0; i < rows; ++i)
        in.a(row(i), column(slot)) = entry(row(i), slot) - v[i] * conj(own_w) - w[i] * conj(slots[slot].v);
    }
  }
};

template <Scalar T, int rows>
__global__ void __launch_bounds__(most_threads, 1) tridiagonalize_kernel(const EIGENSTREAM_IN_PLACE Arguments<T> in) {
  extern __shared__ __align__(16) std::byte dynamic[];
  __shared__ Shared<T> shared;
  Reduction<T, rows>{in, shared, reinterpret_cast<Slot<T>*>(dynamic)}.run();
}

}  // namespace one_stage_parts
}  // namespace

template <Scalar T>
void tridiagonalize(Queue& queue, const OneStageBuffers& buffers) {
  using namespace one_stage_parts;
  using R = Real<T>;
  const CudaQueue& cuda = CudaQueue::of(queue);
  const Index n = buffers.a.cols;
  const Index entry = sizeof(T);
  const Index shared_limit = cuda.card().shared_bytes - Index{sizeof(Shared<T>)};
  auto* exchange = reinterpret_cast<Packet<R>*>(buffers.exchange.data);
  check(cudaMemsetAsync(exchange, 0, 4 * n * entry, cuda.stream()), "clear the exchange");

  for (Index first = 0; first < std::max<Index>(n - 1, 1); first += steps_per_launch) {
    const Range rest{first, n};
    const Index m = rest.size();
    const Index rows = m <= 2 * most_threads ? 2 : m <= 4 * most_threads ? 4 : most_rows;
    const auto kernel = rows == 2   ? tridiagonalize_kernel<T, 2>
                        : rows == 4 ? tridiagonalize_kernel<T, 4>
                                    : tridiagonalize_kernel<T, most_rows>;
    // Blocks wait for one another, so there is at most one for each multiprocessor.
    const Index blocks = std::clamp<Index>(ceil_div(m - 1, group), 1, cuda.card().multiprocessors);
    const Index threads = round_up(ceil_div(m, rows), warp_size);
    const Index column_bytes = threads * rows * entry;
    const Index slots = round_up(ceil_div(m - 1, blocks), group);
    const Index slot_bytes = slots * Index{sizeof(Slot<T>)};
    const Index shared_slots = std::clamp<Index>((shared_limit - slot_bytes) / column_bytes, 0, slots);
    Arguments<T> arguments{buffers.a({first, buffers.a.rows}, rest).as<T>(),
                           buffers.v({first, buffers.v.rows}, rest).as<T>(),
                           buffers.diagonals.row_range(rest).as<R>(),
                           exchange + first * parts<T>,
                           narrow(n),
                           narrow(std::min(steps_per_launch, m - 1)),
                           narrow(slots),
                           narrow(shared_slots)};
    void* pointers[] = {&arguments};
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, narrow(shared_limit)),
          "reserve shared memory");
    check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(kernel), dim3(narrow<unsigned>(blocks)),
                                      dim3(narrow<unsigned>(threads)), pointers,
                                      slot_bytes + shared_slots * column_bytes, cuda.stream()),
          "launch the tridiagonalization");
  }
}

#define INSTANTIATE(T) template void tridiagonalize<T>(Queue&, const OneStageBuffers&);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cuda
