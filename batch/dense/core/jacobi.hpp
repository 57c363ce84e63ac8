// What the SVD and the eigensolver share: plane rotations in a parallel order, scaling, and the writing of sorted
// results.
#pragma once

#include "batch/dense/core/team.hpp"

namespace eigenstream::batch::core {

/// Random items take 4 to 10 sweeps, and graded ones up to about 30.
constexpr int most_sweeps = 60;

/// An item is scaled until its largest entry is between this and twice this. Products of two squares then neither
/// overflow nor, for anything that matters, underflow, even in single precision.
constexpr int headroom = 4096;

/// [x y] ← [x y]·[c s; −s̄ c].
template <class N, class V>
struct Rotation {
  V c;
  N s;

  EIGENSTREAM_PORTABLE void apply(N& x, N& y) const {
    const N old_x = x;
    const N old_y = y;
    x = old_x * c - conjugate(s) * old_y;
    y = old_y * c + s * old_x;
  }
};

/// The smaller rotation that makes [α γ; γ̄ β] diagonal, and the identity where it is not `wanted`. Its tangent is
/// γ/w, and α and β move apart by |γ|²/w.
template <class N, class V, class Mask>
EIGENSTREAM_PORTABLE Rotation<N, V> diagonalize(V alpha, V beta, N gamma, Mask wanted, V& w) {
  const V gap = (beta - alpha) * splat<V>(0.5);
  const V length = absolute(gap) + root(gap * gap + square(gamma));
  const V norm = inverse_root(length * length + square(gamma));
  w = gap < 0 ? -length : length;
  return {wanted ? length * norm : splat<V>(1), select(wanted, gamma * (gap < 0 ? -norm : norm), N{})};
}

/// A round-robin tournament of n indices: each round has ⌊n/2⌋ disjoint pairs. If n is odd, index `round` sits out.
template <class Int>
struct Tournament {
  struct Match {
    Int p;
    Int q;
  };

  Int n;

  EIGENSTREAM_PORTABLE Int rounds() const { return (n - 1) | 1; }
  EIGENSTREAM_PORTABLE Int pairs() const { return n / 2; }
  EIGENSTREAM_PORTABLE Match match(Int round, Int pair) const {
    const Int reach = pair + (n & 1);
    const Int p = round + reach - (round + reach < rounds() ? 0 : rounds());
    return {p, reach == 0 ? n - 1 : round - reach + (round < reach ? rounds() : 0)};
  }
};

template <class Crew, Scalar T>
class Jacobi : public Kernel<Crew, T> {
 public:
  using Base = Kernel<Crew, T>;
  using Base::chunk, Base::m, Base::n, Base::team;
  using typename Base::Int, typename Base::N, typename Base::V;

  EIGENSTREAM_PORTABLE Jacobi(Crew& crew, const Chunk<T>& items, bool accumulates)
      : Base(crew, items),
        a(crew.template take_own<N>(m, n)),
        v(crew.template take<N>(n, accumulates ? n : 0)),
        values(crew.template take<V>(n)),
        order(crew.template take<V>(n)),
        scales(crew.template take<V>(2)) {}

  EIGENSTREAM_PORTABLE LibraryOperands operands() const { return {a.data, v.data, values.data}; }

  /// An item that is not finite becomes zero.
  EIGENSTREAM_PORTABLE void load_scaled() const {
    this->clear_status();
    V largest{};
    for (const Int j : team.across(n)) {
      const auto fetch = [&](Int i) { return this->fetch_mirrored(i, j); };
      in_batches<Crew::depth>(team.down(m), fetch, [&](Int i, N x) {
        a(i, j) = x;
        largest = larger(largest, peak(x));
      });
    }
    largest = this->item_max(team.max(largest));
    const auto broken = is_infinite(largest);
    this->raise(broken, Status::not_finite);
    // One factor could not lift subnormal numbers far enough.
    const V first = unit_scale(largest);
    const V second = unit_scale(larger(largest * first, splat<V>(Base::epsilon)) * splat<V>(1.0 / headroom));
    for (const Int j : team.across(n)) {
      for_rows(a.column(j), m, [&](Int i, N x) { a(i, j) = select(broken, N{}, x * first * second); });
    }
    if (team.leads()) {
      scales[0] = unit_scale(second);
      scales[1] = unit_scale(first);
    }
    team.sync();
  }

  EIGENSTREAM_PORTABLE void start_vectors() const {
    for (const Int j : team.across(chunk.vectors ? n : 0)) {
      for (const Int i : team.down(n)) v(i, j) = from_real<N>(splat<V>(i == j ? 1 : 0));
    }
    team.sync();
  }

  /// Calls `play(round)`, which says where it rotated, for all rounds of sweep after sweep until one changes nothing.
  template <class Play>
  EIGENSTREAM_PORTABLE void iterate(const Play& play) const {
    for (int sweep = 1;; ++sweep) {
      decltype(V{} < V{}) rotated{};
      for (const Int round : below(Tournament<Int>{n}.rounds())) rotated = play(round) || rotated;
      if (!team.any(any_lane(rotated))) return;
      if (sweep == most_sweeps) return this->raise(rotated, Status::unconverged);
    }
  }

  /// Calls `use(i, x[i])` for this member's rows.
  template <class Use>
  EIGENSTREAM_PORTABLE void for_rows(Cells<N, Int> x, Int rows, const Use& use) const {
    in_batches<Crew::depth>(team.down(rows), [&](Int i) { return x[i]; }, use);
  }

  /// Calls `use(i, x[i], y[i])`. Batches would only slow SIMD lanes and small items.
  template <class Use>
  EIGENSTREAM_PORTABLE void for_rows(Cells<N, Int> x, Cells<N, Int> y, Int rows, const Use& use) const {
    if constexpr (Crew::lanes == 1) {
      if (chunk.tridiagonal) return for_pairs<(Crew::depth > 4 ? Crew::depth : 4)>(team.down(rows), x, y, use);
    }
    for (const Int i : team.down(rows)) use(i, x[i], y[i]);
  }

  EIGENSTREAM_PORTABLE void rotate_columns(Cells<N, Int> matrix, Int rows, Int p, Int q, Rotation<N, V> by) const {
    const auto x = matrix.column(p);
    const auto y = matrix.column(q);
    for_rows(x, y, rows, [&](Int i, N of_x, N of_y) {
      by.apply(of_x, of_y);
      x[i] = of_x;
      y[i] = of_y;
    });
  }

  EIGENSTREAM_PORTABLE V squared_norm(Cells<N, Int> column, Int rows) const {
    V total{};
    for_rows(column, rows, [&](Int /*i*/, N x) { total += square(x); });
    return team.sum(total);
  }

  /// The number of modulus 1 that makes the column's largest entry real and positive, and that entry.
  EIGENSTREAM_PORTABLE N find_phase(Cells<N, Int> column, Int rows, N& top) const {
    V size{};
    top = N{};
    for_rows(column, rows, [&](Int /*i*/, N x) {
      const auto better = square(x) > size;
      top = select(better, x, top);
      size = better ? square(x) : size;
    });
    top = team.at_max(size, top);
    if constexpr (is_complex<T>) {
      return conjugate(top) * inverse_root(square(top));
    } else {
      return top < 0 ? splat<V>(-1) : splat<V>(1);
    }
  }

  /// column ← factor·column, where the entry `top` is to come out exactly real.
  EIGENSTREAM_PORTABLE void turn(Cells<N, Int> column, Int rows, N factor, [[maybe_unused]] N top) const {
    for_rows(column, rows, [&](Int i, N entry) {
      N x = entry * factor;
      if constexpr (is_complex<T>) {
        const auto is_top = entry.re == top.re && entry.im == top.im;
        x.im = is_top ? splat<V>(0) : x.im;
      }
      column[i] = x;
    });
  }

  /// Sorts, and writes the values. They are first screened, since a NaN would leave holes in the order.
  EIGENSTREAM_PORTABLE void write_values(bool ascending) const {
    for (const Int j : team.each(n)) {
      const auto broken = is_infinite(peak(values[j]));
      this->raise(broken, Status::unconverged);
      values[j] = broken ? V{} : values[j];
    }
    team.sync();
    for (const Int j : team.each(n)) {
      const V value = values[j];
      V rank{};
      for (const Int k : below(n)) {
        const V ahead = ascending ? value - values[k] : values[k] - value;
        rank += (k < j ? ahead >= 0 : ahead > 0) ? splat<V>(1) : V{};
      }
      const V unscaled = rescale(value, scales[0], scales[1]);
      this->raise(is_infinite(peak(unscaled)), Status::overflow);
      for (int lane = 0; lane < Crew::lanes; ++lane) {
        const auto place = static_cast<Int>(lane_of(rank, lane));
        set_lane(order[place], lane, static_cast<Real<T>>(j));
        if (team.is_live(lane)) chunk.values(team.item(lane), place, 0) = lane_of(unscaled, lane);
      }
    }
    team.sync();
  }

  /// The columns in the values' order, or the rows of their adjoint.
  template <bool adjoint>
  EIGENSTREAM_PORTABLE void write_vectors(Cells<N, Int> matrix, Int rows, const Strided<T>& to) const {
    for (int lane = 0; lane < Crew::lanes; ++lane) {
      if (!team.is_live(lane)) continue;
      for (const Int j : team.across(n)) {
        const auto column = matrix.column(static_cast<Int>(lane_of(order[j], lane)));
        const auto entry = [&](Int i) -> T { return lane_of(column[i], lane); };
        in_batches<Crew::depth>(team.down(rows), entry, [&](Int i, T x) {
          to(team.item(lane), adjoint ? j : i, adjoint ? i : j) = adjoint ? conj(x) : x;
        });
      }
    }
  }

  Cells<N, Int> a;
  Cells<N, Int> v;
  Cells<V, Int> values;
  Cells<V, Int> order;
  Cells<V, Int> scales;  ///< their product undoes the scaling
};

}  // namespace eigenstream::batch::core
