// The kernels of A·z = λ·B·z. Both matrices are first scaled by D, whose powers of two bring B's diagonal near 1.
#pragma once

#include "batch/dense/staged/check_kernels.hpp"

namespace eigenstream::batch::staged {

/// The columns of the power method for the condition number: p to B³·p, a spare one, and B⁻¹·p to B⁻³·p.
constexpr Index power_steps = 3;
constexpr Index power_columns = 2 * power_steps + 2;

/// Finds D and p, and adds B's status to A's.
template <Scalar T>
struct WeighOverlap {
  GivenItems<T> b;
  const Status* of_b;
  Status* status;
  Stack<Real<T>> weights;
  Stack<T> powers;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index /*task*/, Index k) const {
    using R = Real<T>;
    const Index n = weights.first.rows;
    int indefinite = 0;
    for (Index j = lane; j < n; j += WarpLanes::count) {
      const R entry = real(b(k, j, j));
      const bool positive = entry >= std::numeric_limits<R>::min() && entry <= std::numeric_limits<R>::max();
      weights[k](j, 0) = positive ? core::root_scale(entry) : 1;
      powers[k](j, 0) = T{core::Probe<R>{0, n, 1}(j)};
      indefinite |= positive ? 0 : 1;
    }
    indefinite = WarpLanes::largest(indefinite);
    if (lane > 0 || status[k] != Status::good) return;
    status[k] = of_b[k] == Status::good && indefinite != 0 ? Status::not_definite : of_b[k];
  }
};

/// D·A·D and D·B·D. An item that has failed becomes the pair (0, I).
template <Scalar T>
struct LoadPencils {
  GivenItems<T> given_a;
  GivenItems<T> given_b;
  const Status* status;
  Stack<Real<T>> weights;
  Stack<T> a;
  Stack<T> b;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index j, Index k) const {
    const bool good = status[k] == Status::good;
    const Real<T>* d = weights[k].data;
    for (Index i = lane; i < a.first.rows; i += WarpLanes::count) {
      const T of_a = good ? given_a.scaled(k, i, j, d[i], d[j]) : T{0};
      const T of_b = good ? given_b.scaled(k, i, j, d[i], d[j]) : T{static_cast<Real<T>>(i == j)};
      a[k](i, j) = of_a;
      b[k](i, j) = of_b;
    }
  }
};

/// Row j of R and X in Rᴴ·[R X] = [B I], with a warp for each entry. R replaces B above its diagonal. Substitution
/// makes X = R⁻ᴴ as accurate as an inverse can be, where products of its blocks would not.
template <Scalar T>
struct FactorRow {
  Index j;
  Stack<T> b;
  Stack<T> x;
  Status* status;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index i, Index k) const {
    using R = Real<T>;
    const T* above_pivot = &b[k](0, j);
    T* own = i > j ? &b[k](0, i) : &x[k](0, i);
    R squares = 0;
    T sum{0};
    EIGENSTREAM_SEVERAL_LOADS
    for (Index l = lane; l < j; l += WarpLanes::count) {
      squares += abs2(above_pivot[l]);
      if (i > j || l >= i) sum += conj(above_pivot[l]) * own[l];
    }
    squares = WarpLanes::total(squares);
    sum = WarpLanes::total(sum);
    if (lane > 0) return;
    const R diagonal = real(above_pivot[j]);
    const bool definite = diagonal - squares > diagonal * std::numeric_limits<R>::epsilon();
    if (!definite && i == j) status[k] = Status::not_definite;
    const T side = i > j ? own[j] : T{static_cast<R>(i == j)};
    own[j] = definite ? (side - sum) / std::sqrt(diagonal - squares) : T{0};
    if (i > j) x[k](j, i) = T{0};
  }
};

/// The given matrices were finite, so a standard problem that is not has overflowed.
struct AddStandardStatus {
  const Status* standard;
  Status* status;
  EIGENSTREAM_PORTABLE void operator()(Index k, Index /*j*/, Index /*count*/) const {
    if (status[k] == Status::good) status[k] = standard[k] == Status::not_finite ? Status::overflow : standard[k];
  }
};

/// z ← D·z, or D⁻¹·z.
template <Scalar T>
struct WeighRows {
  Stack<Real<T>> weights;
  bool inverse;
  Stack<T> z;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index k) const {
    z[k](i, j) = z[k](i, j) * (inverse ? 1 / weights[k](i, 0) : weights[k](i, 0));
  }
};

/// A power of two that keeps the squares of A's entries in range.
template <Scalar T>
EIGENSTREAM_PORTABLE double pencil_unit(const core::Chunk<T>& chunk, Index k) {
  return core::unit_scale<double>(
      core::larger(core::peak(chunk.values(k, 0, 0)), core::peak(chunk.values(k, chunk.cols - 1, 0))));
}

/// For each column: ‖A·z − λ·B·z‖/‖z‖, the largest entry of ZᴴBZ − I, and an estimate of ‖A‖ from below.
template <Scalar T>
struct MeasurePencils {
  core::Chunk<T> chunk;
  Stack<T> a;
  Stack<T> z;
  Stack<T> az;
  Stack<T> bz;
  Stack<T> gram;
  Stack<double> found;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index j, Index k) const {
    const double unit = pencil_unit(chunk, k);
    const double value = chunk.values(k, j, 0) * unit;
    double squares = 0;
    Real<T> worst = 0;
    for (Index i = lane; i < chunk.cols; i += WarpLanes::count) {
      squares += abs2(scalar_cast<Wide<T>>(az[k](i, j)) * unit - scalar_cast<Wide<T>>(bz[k](i, j)) * value);
      worst = core::larger(worst, peak_of(gram[k](i, j) - T{static_cast<Real<T>>(i == j)}));
    }
    squares = WarpLanes::total(squares);
    worst = WarpLanes::largest(worst);
    const double length = column_squares(lane, z[k], j);
    const double norm =
        core::larger(column_squares(lane, a[k], j, unit), column_squares(lane, az[k], j, unit) / length);
    if (lane > 0) return;
    found[k](j, 0) = std::sqrt(squares / length);
    found[k](j, 1) = worst;
    found[k](j, 2) = std::sqrt(norm);
  }
};

/// Against the bound of docs/accuracy.md, which grows from `plain_bound` with B's condition, up to the chunk's.
template <Scalar T>
struct JudgePencils {
  core::Chunk<T> chunk;
  double plain_bound;
  Stack<T> powers;
  Stack<double> found;
  View<double> errors;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index /*task*/, Index k) const {
    const auto growth = [&](Index last) {
      return std::sqrt(column_squares(lane, powers[k], last) / column_squares(lane, powers[k], last - 1));
    };
    const double norm_of_b = growth(power_steps);
    const double condition = core::larger(1.0, norm_of_b * growth(power_columns - 1));
    const double norm_of_a = largest_in(lane, found[k], 2);
    const double unit = pencil_unit(chunk, k);
    double residual = 0;
    for (Index j = lane; j < chunk.cols; j += WarpLanes::count) {
      const double reference = norm_of_a + std::fabs(chunk.values(k, j, 0) * unit) * norm_of_b;
      if (found[k](j, 0) != 0) residual = core::larger(residual, core::peak(found[k](j, 0) / reference));
    }
    residual = WarpLanes::largest(residual);
    const double orthogonality = largest_in(lane, found[k], 1);
    if (lane > 0) return;
    errors(0, k) = residual;
    errors(1, k) = orthogonality;
    const bool passed = core::larger(residual, orthogonality) <= std::fmin(plain_bound * condition, chunk.bound);
    if (chunk.status[k] == Status::good && !passed) chunk.status[k] = Status::inaccurate;
  }
};

}  // namespace eigenstream::batch::staged
