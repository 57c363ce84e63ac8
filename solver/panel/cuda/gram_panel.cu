// Householder QR of a tall, well-conditioned panel from its Gram matrix, with no exchange between blocks for each
// column. R is the Cholesky factor of AᴴA. With signs S, the LU factorization A − [S·R; 0] = V·U gives the reflectors,
// and T = −U·R⁻¹·S·V₁⁻ᴴ, where V₁ is the top of V (Ballard, Demmel, Grigori, Jacquelin, Nguyen and Solomonik, 2014).
#include "ooc/algebra/cuda/warp.cuh"
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/panel/panel.hpp"

namespace eigenstream::cuda {
namespace {
namespace gram_kernel_parts {

constexpr int side = narrow_panel;
constexpr int threads = 512;
constexpr int stride = threads / side;
constexpr int own = side / stride;

/// The reflectors lose orthogonality by ε times the square of the panel's condition number, once its columns have equal
/// norms. The squares of that panel's U⁻¹ sum to about its width if the number is 1, and may sum to this many times
/// that.
constexpr float most_growth = 1.5F;

/// Row j and column j of the three matrices at step j.
template <Scalar T>
struct Cross {
  T gram_row[side];
  T top_row[side];
  T gram_column[side];
  T top_column[side];
  T t_column[side];
};

/// One block runs both eliminations in step, on matrices in its registers. Rows that they have finished with go on
/// being eliminated along: those of `gram` become U·R⁻¹, and those of `top` become U⁻¹.
template <Scalar T>
__global__ void __launch_bounds__(threads, 1)
    factor_gram_kernel(View<T> a, View<T> v, View<T> t, View<T> inverse, unsigned* accepted) {
  using R = Real<T>;
  __shared__ Cross<T> crosses[2];
  __shared__ R growths[threads / warp_size];
  const int id = static_cast<int>(threadIdx.x);
  const int i = id % side;
  const int width = static_cast<int>(a.cols);
  const auto column = [=](int q) { return id / side + q * stride; };

  T gram[own];
  T top[own];
  T triangle[own] = {};
#pragma unroll
  for (int q = 0; q < own; ++q) {
    const bool inside = i < width && column(q) < width;
    gram[q] = inside ? inverse(i, column(q)) : T{0};
    top[q] = inside ? a(i, column(q)) : T{0};
  }
  const R own_squares = i < width ? real(inverse(i, i)) : 0;
  R growth = 0;

  // Only the entries from the q-th on are still in play, and unrolling keeps them in registers.
#pragma unroll
  for (int first = 0; first < own; ++first) {
#pragma unroll 1
    for (int j = first * stride; j < min((first + 1) * stride, width); ++j) {
      Cross<T>& cross = crosses[j % 2];
      if (i == j) {
#pragma unroll
        for (int q = first; q < own; ++q) {
          cross.gram_row[column(q)] = gram[q];
          cross.top_row[column(q)] = top[q];
        }
      }
      if (column(first) == j) {
        cross.gram_column[i] = gram[first];
        cross.top_column[i] = top[first];
        cross.t_column[i] = triangle[first];
      }
      __syncthreads();

      const R squares = real(cross.gram_row[j]);
      const R to_r = rsqrt(squares);
      const R signed_r = -copysign(to_r, real(cross.top_row[j]));
      const T pivot = cross.top_row[j] - T{signed_r * squares};
      const T reciprocal = conj(pivot) * (1 / abs2(pivot));
      // This row's entries in column j, which are final.
      const T x = (i == j ? pivot : cross.gram_column[i]) * to_r;
      const T y = (i == j ? T{1} : cross.top_column[i]) * reciprocal;
      const T z = i <= j ? cross.t_column[i] - x * copysign(R{1}, signed_r) : T{0};
#pragma unroll
      for (int q = first; q < own; ++q) {
        const int k = column(q);
        const T gram_entry = cross.gram_row[k];
        const T u = cross.top_row[k] - gram_entry * signed_r;
        if (i == j && k >= j && k < width) v(j, k) = gram_entry * signed_r;
        if (k <= j) continue;
        gram[q] = (i == j ? u : gram[q]) - x * to_r * gram_entry;
        top[q] = (i == j ? T{0} : top[q]) - y * u;
        triangle[q] -= z * conj(reciprocal) * conj(cross.top_column[k]);
      }
      if (column(first) == j && i < width) {
        t(i, j) = z;
        inverse(i, j) = i <= j ? y : T{0};
        if (i > j) v(i, j) = y;
        if (i <= j) growth += abs2(y) * own_squares;
        // A column whose squares underflow has no Gram matrix to speak of.
        if (i == j && !(squares > std::numeric_limits<R>::min() / std::numeric_limits<R>::epsilon())) growth = INFINITY;
      }
    }
  }

  growth = warp_sum(growth);
  if (id % warp_size == 0) growths[id / warp_size] = growth;
  __syncthreads();
  R total = 0;
  for (const R part : growths) total += part;
  const bool good = total <= most_growth * static_cast<R>(width);
  if (id == 0) *accepted = good ? 1 : 0;
  // Until now S·R has waited in V's upper triangle, so that a panel that is refused is unchanged.
  for (int k = id / side; good && k < width; k += stride) {
    if (i > k) continue;
    a(i, k) = v(i, k);
    v(i, k) = T{static_cast<R>(i == k)};
  }
}

}  // namespace gram_kernel_parts
}  // namespace

template <Scalar T>
void factor_by_gram(Queue& queue, View<T> a, View<T> v, View<T> t, View<T> small, unsigned* accepted) {
  using namespace gram_kernel_parts;
  const Range below{a.cols, a.rows};
  queue.multiply({.op_a = Op::adjoint, .a = AnyView(a), .b = AnyView(a), .c = small});
  factor_gram_kernel<T><<<1, threads, 0, CudaQueue::of(queue).stream()>>>(a, v, t, small, accepted);
  check(cudaGetLastError(), "launch the factorization of a Gram matrix");
  queue.multiply({.a = AnyView(a.row_range(below)), .b = AnyView(small), .c = v.row_range(below)});
}

#define INSTANTIATE(T) template void factor_by_gram(Queue&, View<T>, View<T>, View<T>, View<T>, unsigned*);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cuda
