// The last kernel of every job. It checks each item from what was stored, sharing no arithmetic with the solvers, and
// fills the results of every failed item with NaN.
#pragma once

#include "batch/dense/core/team.hpp"

namespace eigenstream::batch::core {

/// The check multiplies an equation by a vector of weights on some of its columns: on one, to check that column alone.
template <class V>
struct Probe {
  Index begin;
  Index end;
  V scale;

  /// Between ½ and 1½ in magnitude, and all different, so that no exchange of columns goes unseen.
  EIGENSTREAM_PORTABLE V operator()(Index j) const {
    if (end - begin == 1) return splat<V>(j == begin ? 1 : 0);
    constexpr std::uint32_t golden = 2654435769U;
    const auto hash = static_cast<std::int32_t>(static_cast<std::uint32_t>(j + 1) * golden);
    return splat<V>(static_cast<float>(hash) * 0x1p-31F + (hash < 0 ? -0.5F : 0.5F)) * scale;
  }
};

template <class Entry, class Int>
EIGENSTREAM_PORTABLE void fill_with_nan(const Strided<Entry>& stack, Index item, Steps<Int> rows, Steps<Index> cols) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  for (const Int i : rows) {
    for (const Index j : cols) stack(item, i, j) = make_scalar<Entry>(nan, nan);
  }
}

template <class Crew, Scalar T>
class Check : public Kernel<Crew, T> {
 public:
  using Base = Kernel<Crew, T>;
  using Base::chunk, Base::fetch, Base::m, Base::n, Base::team;
  using typename Base::Int, typename Base::N, typename Base::V;

  EIGENSTREAM_PORTABLE Check(Crew& crew, const Chunk<T>& items)
      : Base(crew, items),
        right_sum(crew.template take<N>(n)),
        left_sum(crew.template take<N>(items.solves() || !items.vectors ? 0 : m)) {}

  EIGENSTREAM_PORTABLE void run(Phase /*phase*/) {
    Status found[Crew::lanes];
    for (int lane = 0; lane < Crew::lanes; ++lane) {
      found[lane] = team.is_live(lane) ? chunk.status[team.item(lane)] : Status::good;
    }
    if (chunk.verify != Verify::none) measure();
    for (int lane = 0; lane < Crew::lanes; ++lane) {
      if (!team.is_live(lane)) continue;
      const Tally errors{static_cast<float>(lane_of(residual, lane)), static_cast<float>(lane_of(orthogonality, lane)),
                         found[lane] == Status::good ? 0 : 1};
      if (found[lane] <= Status::good && larger(errors.residual, errors.orthogonality) <= chunk.bound) {
        team.tally.add(errors);
        continue;
      }
      team.tally.exceptional = 1;
      if (found[lane] <= Status::good && team.leads()) chunk.status[team.item(lane)] = Status::inaccurate;
      spoil(team.item(lane));
    }
  }

 private:
  /// What rounding a result to a subnormal number may lose, after scaling.
  EIGENSTREAM_PORTABLE static V underflow(V scale) { return scale * Limits<V>::min() * Base::epsilon; }

  /// An error of zero passes even if the norm is zero.
  EIGENSTREAM_PORTABLE static V relative(V error, V allowance, V norm) {
    return error <= allowance ? V{} : peak((error - allowance) / norm);
  }

  EIGENSTREAM_PORTABLE void measure() {
    const V largest = chunk.solves() ? largest_entry() : largest_value();
    const V scale = unit_scale(largest);
    if (!chunk.solves() && !chunk.vectors) return check_invariants(scale, largest * scale);
    const Index columns = chunk.solves() ? chunk.sides : n;
    const Index width = chunk.verify == Verify::full ? 1 : columns;
    // For vectors the weights have about unit length. For solutions their sum must not overflow.
    const V weight = chunk.solves() ? splat<V>(0.5) / splat<V>(width) : inverse_root(splat<V>(width));
    for (Index begin = 0; begin < columns; begin += width) {
      const Probe<V> probe{begin, begin + width, weight};
      if (chunk.solves()) {
        check_solution(probe, scale);
      } else {
        check_vectors(probe, scale, largest * scale);
      }
    }
  }

  EIGENSTREAM_PORTABLE V largest_entry() const {
    V largest{};
    for (const Int i : team.across(n)) {
      // This is the first touch of the item, so a GPU's thread needs several loads under way.
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
      for (Int j = team.member; j < n; j += team.width) largest = larger(largest, peak(fetch(chunk.a, i, j)));
    }
    return this->item_max(team.max(largest));
  }

  EIGENSTREAM_PORTABLE V largest_value() const {
    V largest{};
    for (const Int j : team.each(n)) largest = larger(largest, peak(fetch(chunk.values, j, 0)));
    return this->item_max(team.max(largest));
  }

  /// Of the matrix that was decomposed: for an eigenproblem given whole, the mean of its triangles.
  EIGENSTREAM_PORTABLE N entry(Int i, Int j, V scale) const {
    const N x = this->fetch_mirrored(i, j) * scale;
    if (chunk.problem != Problem::eig || chunk.triangle != Part::whole) return x;
    return (x + conjugate(fetch(chunk.a, j, i)) * scale) * splat<V>(0.5);
  }

  /// Values alone must give the item's Frobenius norm, and eigenvalues its trace.
  EIGENSTREAM_PORTABLE void check_invariants(V scale, V norm) {
    V squares{};
    V value_squares{};
    V trace{};
    for (const Int i : team.across(m)) {
      V row{};
      for (const Int j : team.down(n)) row += square(entry(i, j, scale));
      squares += row;
    }
    for (const Int j : team.each(n)) {
      const V value = fetch(chunk.values, j, 0) * scale;
      value_squares += value * value;
      if (chunk.problem == Problem::eig) trace += real_part(fetch(chunk.a, j, j)) * scale - value;
    }
    const V gap = root(this->item_sum(team.sum(squares))) - root(this->item_sum(team.sum(value_squares)));
    const V count = splat<V>(n);
    const V error = larger(peak(gap) / root(count), peak(this->item_sum(team.sum(trace))) / count);
    residual = relative(error, underflow(scale), norm);
  }

  /// A·V·x against U·Σ·x, and Uᴴ·U·x and Vᴴ·V·x against x. Eigenvectors are both U and V.
  EIGENSTREAM_PORTABLE void check_vectors(const Probe<V>& x, V scale, V norm) {
    const bool two_sided = chunk.problem == Problem::svd;
    const auto begin = static_cast<Int>(x.begin);
    const auto end = static_cast<Int>(x.end);
    for (const Int i : team.across(n)) {
      N sum{};
      for (const Int j : team.down(end, begin)) {
        sum = sum + (two_sided ? conjugate(fetch(chunk.right, j, i)) : fetch(chunk.left, i, j)) * x(j);
      }
      sum = team.sum(sum);
      if (team.member == 0) right_sum[i] = sum;
    }
    team.sync();
    V squares{};
    for (const Int i : team.across(m)) {
      N sum{};
      N difference{};
      for (const Int j : team.down(end, begin)) {
        const N term = fetch(chunk.left, i, j) * x(j);
        sum = sum + term;
        difference = difference - term * (fetch(chunk.values, j, 0) * scale);
      }
      for (const Int j : team.down(n)) difference = difference + entry(i, j, scale) * right_sum[j];
      squares += square(team.sum(difference));
      sum = team.sum(sum);
      if (team.member == 0) left_sum[i] = sum;
    }
    residual = larger(residual, relative(root(this->item_sum(squares)), underflow(scale), norm));
    V worst{};
    for (const Int j : team.across(n)) {
      N left{};
      for (const Int i : team.down(m)) left = left + conjugate(fetch(chunk.left, i, j)) * left_sum[i];
      worst = larger(worst, peak(team.sum(left) - from_real<N>(x(j))));
      if (!two_sided) continue;
      N right{};
      for (const Int i : team.down(n)) right = right + fetch(chunk.right, j, i) * right_sum[i];
      worst = larger(worst, peak(team.sum(right) - from_real<N>(x(j))));
    }
    orthogonality = larger(orthogonality, this->item_max(worst));
  }

  /// ‖A·X·w − B·w‖ / (‖A‖·‖|X|·|w|‖ + ‖B·w‖) in the maximum norm. With X·w below, cancellation could fail a good item.
  EIGENSTREAM_PORTABLE void check_solution(const Probe<V>& w, V scale) {
    V size{};
    for (const Int i : team.across(n)) {
      N sum{};
      V magnitudes{};
      for (const Index j : team.sides_down(w.end, w.begin)) {
        const N term = fetch(chunk.left, i, j) * w(j);
        sum = sum + term;
        magnitudes += peak(term);
      }
      size = larger(size, team.sum(magnitudes));
      sum = team.sum(sum);
      if (team.member == 0) right_sum[i] = sum;
    }
    size = this->item_max(size);
    const V unit = unit_scale(size);
    V worst{};
    V norm{};
    V side_size{};
    for (const Int i : team.across(n)) {
      N side{};
      if (chunk.problem == Problem::inverse) {
        side = from_real<N>(rescale(w(i), scale, unit));
      } else {
        for (const Index j : team.sides_down(w.end, w.begin)) {
          side = side + rescale(fetch(chunk.b, i, j), scale, unit) * w(j);
        }
        side = team.sum(side);
      }
      N sum{};
      V row{};
      for (const Int j : team.down(n)) {
        const N coefficient = fetch(chunk.a, i, j) * scale;
        sum = sum + coefficient * (right_sum[j] * unit);
        row += absolute(coefficient);
      }
      worst = larger(worst, peak(team.sum(sum) - side));
      norm = larger(norm, team.sum(row));
      side_size = larger(side_size, peak(side));
    }
    norm = this->item_max(norm);
    const V allowance = underflow(unit) * norm * splat<V>(w.end - w.begin);
    const V reference = norm * (size * unit) + this->item_max(side_size);
    residual = larger(residual, relative(this->item_max(worst), allowance, reference));
  }

  EIGENSTREAM_PORTABLE void spoil(Index item) const {
    const auto fill = [&](const auto& stack, Int rows, Index cols) {
      fill_with_nan(stack, item, team.across(rows), team.sides_down(cols));
    };
    if (!chunk.solves()) fill(chunk.values, n, 1);
    if (chunk.vectors) fill(chunk.left, m, chunk.solves() ? chunk.sides : n);
    if (chunk.vectors && chunk.problem == Problem::svd) fill(chunk.right, n, n);
  }

  Cells<N, Int> right_sum;
  Cells<N, Int> left_sum;
  V residual{};
  V orthogonality{};
};

}  // namespace eigenstream::batch::core
