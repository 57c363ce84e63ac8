// Each operand is scaled, and split into high and low halves. Then A·B is [A_low, A_high, A_high]·[B_high; B_low;
// B_high], a product of halves of three times the depth. A complex product is written as a real one, in which an entry
// of A is [re, −im; im, re] and an entry of B is [re; im].
#include "ooc/algebra/cuda/split_product.hpp"

#include <cuda_fp16.h>

#include "ooc/algebra/cuda/warp.cuh"
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "ooc/device/layout.hpp"

namespace eigenstream::cuda {
namespace {
namespace split_kernel_parts {

/// The units' sums are cut off instead of rounded, so their error grows with the depth. Pieces of this many real terms
/// are added in true single precision, which keeps it near that of an ordinary product.
constexpr int most_depth = 1024;
/// Splitting a thinner operand's partner takes longer than an ordinary product would.
constexpr Index least_side = 256;
constexpr int threads = 256;
constexpr int block_columns = 16;
/// The largest scaled entries are just below twice this power of two, which is the top of the halves' range.
constexpr int top_exponent = 14;

/// The exponents by which each term's column of A and row of B are scaled. Their sum is the same for all terms.
struct Scales {
  unsigned largest[2][most_depth];  ///< the bits of positive floats, which are ordered as integers
  int exponents[2][most_depth];
  float alpha;
  float beta;
};

template <Scalar T>
struct Operand {
  View<const T> stored;
  bool second;
  bool adjoint;
  View<__half> halves;  ///< in the orientation of `stored`
  int depth;            ///< real terms, with padding

  /// Whether the terms run down the columns.
  __host__ __device__ bool deep() const { return second != adjoint; }
};

template <Scalar T>
__global__ void __launch_bounds__(threads) find_largest_kernel(Operand<T> operand, Scales* scales) {
  const View<const T> a = operand.stored;
  const Index i = Index{blockIdx.x} * threads + threadIdx.x;
  const Index first = Index{blockIdx.y} * block_columns;
  float sizes[block_columns];
#pragma unroll
  for (int j = 0; j < block_columns; ++j) {
    const T entry = i < a.rows && first + j < a.cols ? a(i, first + j) : T{0};
    sizes[j] = fmaxf(fabsf(real(entry)), fabsf(imag(entry)));
  }
  const auto note = [&](Index term, float size) {
    unsigned* largest = &scales->largest[operand.second ? 1 : 0][term];
    if (size > 0 && __float_as_uint(size) > __ldcg(largest)) atomicMax(largest, __float_as_uint(size));
  };
  float mine = 0;
#pragma unroll
  for (int j = 0; j < block_columns; ++j) {
    for (int mask = warp_size / 2; !operand.deep() && mask > 0; mask /= 2)
      sizes[j] = fmaxf(sizes[j], from_partner(sizes[j], mask));
    if (operand.deep() || threadIdx.x % warp_size == j) mine = fmaxf(mine, sizes[j]);
  }
  note(operand.deep() ? i : first + threadIdx.x % warp_size, mine);
}

/// A term of which one factor is zero gets exponents that make both zero.
__global__ void __launch_bounds__(most_depth) choose_scales_kernel(Scales* scales, float alpha, float beta) {
  constexpr int vanishing = -1000;
  // A product below this underflows in any case, and its scale must not.
  constexpr int least_sum = -90;
  __shared__ int top;
  const unsigned term = threadIdx.x;
  if (term == 0) top = least_sum;
  __syncthreads();
  const float a = __uint_as_float(scales->largest[0][term]);
  const float b = __uint_as_float(scales->largest[1][term]);
  const bool counts = a > 0 && b > 0 && isfinite(a) && isfinite(b);
  if (counts) atomicMax(&top, ilogbf(a) + ilogbf(b));
  __syncthreads();
  scales->exponents[0][term] = counts ? top_exponent - ilogbf(a) : vanishing;
  scales->exponents[1][term] = counts ? top_exponent - top + ilogbf(a) : vanishing;
  scales->largest[0][term] = scales->largest[1][term] = 0;
  if (term != 0) return;
  scales->alpha = ldexpf(alpha, top - 2 * top_exponent);
  scales->beta = beta;
}

template <Scalar T>
__global__ void __launch_bounds__(threads) split_kernel(Operand<T> operand, const Scales* scales) {
  constexpr int parts = is_complex<T> ? 2 : 1;
  const View<const T> a = operand.stored;
  const bool deep = operand.deep();
  const Index rows = deep ? operand.depth / parts : a.rows;
  const Index cols = deep ? a.cols : operand.depth / parts;
  const Index i = Index{blockIdx.x} * threads + threadIdx.x;
  const Index first = Index{blockIdx.y} * block_columns;
  if (i >= rows) return;
  const Index segment = operand.depth * (deep ? 1 : operand.halves.ld);
  const auto put = [&](Index row, Index col, float value) {
    const __half high = __float2half_rn(value);
    __half* place = &operand.halves(row, col);
    place[operand.second ? segment : 0] = __float2half_rn(value - __half2float(high));
    place[operand.second ? 0 : segment] = high;
    place[2 * segment] = high;
  };
  T entries[block_columns];
#pragma unroll
  for (int k = 0; k < block_columns; ++k) entries[k] = i < a.rows && first + k < a.cols ? a(i, first + k) : T{0};
#pragma unroll
  for (int k = 0; k < block_columns; ++k) {
    const Index j = first + k;
    if (j >= cols) break;
    const int exponent = scales->exponents[operand.second ? 1 : 0][deep ? i : j];
    const float re = ldexpf(real(entries[k]), exponent);
    const float im = ldexpf(imag(entries[k]), exponent);
    if (!is_complex<T>) {
      put(i, j, re);
    } else if (operand.second && operand.adjoint) {
      put(i, 2 * j, re);
      put(i, 2 * j + 1, -im);
    } else {
      put(2 * i, operand.second ? j : 2 * j, re);
      put(2 * i + 1, operand.second ? j : 2 * j, im);
      if (operand.second) continue;
      put(2 * i, 2 * j + 1, -im);
      put(2 * i + 1, 2 * j + 1, re);
    }
  }
}

template <Scalar T>
void multiply_piece(CudaQueue& queue, const Product& piece, Scales* scales, Layout layout) {
  constexpr Index parts = is_complex<T> ? 2 : 1;
  const int depth = narrow(round_up(parts * piece.inner(), 8));
  const auto prepared = [&](AnyConstView stored, bool second, Op op, Index lines) {
    Operand<T> operand{stored.as<T>(), second, op == Op::adjoint, {}, depth};
    operand.halves =
        operand.deep() ? layout.take<__half>(3 * Index{depth}, lines) : layout.take<__half>(lines, 3 * Index{depth});
    return operand;
  };
  const Operand<T> a = prepared(piece.a, false, piece.op_a, parts * piece.c.rows);
  const Operand<T> b = prepared(piece.b, true, piece.op_b, piece.c.cols);
  const auto grid = [&](const Operand<T>& operand) {
    return dim3(narrow<unsigned>(ceil_div(operand.deep() ? depth / parts : operand.stored.rows, threads)),
                narrow<unsigned>(ceil_div(operand.deep() ? operand.stored.cols : depth / parts, block_columns)));
  };
  for (const Operand<T>& operand : {a, b})
    find_largest_kernel<<<grid(operand), threads, 0, queue.stream()>>>(operand, scales);
  choose_scales_kernel<<<1, most_depth, 0, queue.stream()>>>(scales, static_cast<float>(piece.alpha),
                                                             static_cast<float>(piece.beta));
  for (const Operand<T>& operand : {a, b}) split_kernel<<<grid(operand), threads, 0, queue.stream()>>>(operand, scales);
  check(cudaGetLastError(), "split the operands of a product");

  const auto op = [](Op which) { return which == Op::plain ? CUBLAS_OP_N : CUBLAS_OP_T; };
  check(cublasSetPointerMode(queue.blas(), CUBLAS_POINTER_MODE_DEVICE), "take scalars from the device");
  const cublasStatus_t status = cublasGemmEx(
      queue.blas(), op(piece.op_a), op(piece.op_b), narrow(parts * piece.c.rows), narrow(piece.c.cols), 3 * depth,
      &scales->alpha, a.halves.data, CUDA_R_16F, narrow(a.halves.ld), b.halves.data, CUDA_R_16F, narrow(b.halves.ld),
      &scales->beta, piece.c.data, CUDA_R_32F, narrow(parts * piece.c.ld), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  check(cublasSetPointerMode(queue.blas(), CUBLAS_POINTER_MODE_HOST), "take scalars from the host");
  check(status, "multiply in half precision");
}

}  // namespace split_kernel_parts
}  // namespace

bool multiply_split(Queue& queue, const Product& product, std::span<std::byte> scratch, double least_flops) {
  using namespace split_kernel_parts;
  constexpr int first_with_half_units = 70;
  CudaQueue& cuda = CudaQueue::of(queue);
  if (!is_single(product.c.type) || cuda.card().compute_capability < first_with_half_units) return false;

  // The operands share the scratch's lines, of which neither needs more than half unless the other leaves them.
  const Index parts = is_complex_type(product.c.type) ? 2 : 1;
  const Index depth = std::min(product.inner(), most_depth / parts);
  const Index line_bytes = 3 * round_up(parts * depth, 8) * Index{sizeof(__half)};
  const Index lines = std::min<Index>((std::ssize(scratch) - 2 * Index{sizeof(Scales)}) / line_bytes - 16, 1 << 19);
  const Index cols = std::min(product.c.cols, round_down(std::max(lines / 2, lines - parts * product.c.rows), 8));
  const Index rows = std::min(product.c.rows, round_down((lines - cols) / parts, 8));
  const double flops = 2.0 * static_cast<double>(parts * parts * rows * cols * depth);
  if (std::min(parts * rows, cols) < least_side || flops < least_flops) return false;

  Layout layout(scratch);
  Scales* scales = layout.take<Scales>(1, 1).data;
  check(cudaMemsetAsync(scales, 0, sizeof(Scales), cuda.stream()), "clear the scales of a product");
  for (const Range terms : split({0, product.inner()}, depth)) {
    for (const Range across : split({0, product.c.cols}, cols)) {
      for (const Range down : split({0, product.c.rows}, rows)) {
        Product piece = product;
        piece.a = product.op_a == Op::plain ? product.a(down, terms) : product.a(terms, down);
        piece.b = product.op_b == Op::plain ? product.b(terms, across) : product.b(across, terms);
        piece.c = product.c(down, across);
        if (terms.begin > 0) piece.beta = 1;
        (parts == 2 ? multiply_piece<Complex64> : multiply_piece<float>)(cuda, piece, scales, layout);
      }
    }
  }
  return true;
}

}  // namespace eigenstream::cuda
