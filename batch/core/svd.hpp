// The SVD of a tall or square item by one-sided Jacobi: rotations from the right make the columns of A·V orthogonal.
#pragma once

#include "batch/core/jacobi.hpp"
#include "batch/core/tridiagonal.hpp"

namespace eigenstream::batch::core {

template <class Crew, Scalar T>
class Svd : public Jacobi<Crew, T> {
 public:
  using Base = Jacobi<Crew, T>;
  using Base::a, Base::chunk, Base::m, Base::n, Base::team, Base::v, Base::values;
  using typename Base::Int, typename Base::N, typename Base::V;

  EIGENSTREAM_PORTABLE Svd(Crew& crew, const Chunk<T>& items)
      : Base(crew, items, items.vectors || items.tridiagonal),
        weights(crew.template take<N>(items.vectors || items.tridiagonal ? n : 0)),
        tridiagonal(crew, v, values, items.tridiagonal ? n : 0) {}

  /// A library leaves U in `a`, Vᴴ in `v` and the values.
  EIGENSTREAM_PORTABLE void run(Phase phase) const {
    if (phase != Phase::finish) this->load_scaled();
    if (phase == Phase::load) return;
    if (phase == Phase::whole) {
      if (!chunk.tridiagonal) {
        this->start_vectors();
      } else if constexpr (Crew::lanes == 1) {
        precondition();
      }
      const V tolerance = splat<V>(Base::epsilon * Base::epsilon * static_cast<Real<T>>(m < 9 ? 9 : m));
      this->iterate([&](Int round) { return play(round, tolerance); });
      normalize();
    } else if (chunk.vectors) {
      take_adjoint();
    }
    if (chunk.vectors) choose_phases();
    this->write_values(false);
    if (chunk.vectors) {
      this->template write_vectors<false>(a, m, chunk.left);
      this->template write_vectors<true>(v, n, chunk.right);
    }
    this->write_status();
  }

 private:
  /// A column whose squared norm is below this is far below the rounding errors, and counts as zero.
  EIGENSTREAM_PORTABLE static V negligible() {
    constexpr double size = double{headroom} * Base::epsilon;
    return splat<V>(size * size * (sizeof(Real<T>) == 4 ? 0x1p-11 : 0x1p-26));
  }

  /// Starts V from the eigenvectors of AᴴA, which leaves two or three sweeps of ten. The result needs only that they
  /// are orthonormal: what squaring has lost of the small values, or the iteration has left undone, the sweeps find.
  EIGENSTREAM_PORTABLE void precondition() const {
    const V unit = reciprocal(splat<V>(m) * headroom);
    for (const Int j : team.across(n)) {
      for (const Int k : below(j + 1)) {
        N product{};
        for (const Int i : team.down(m)) product = product + conjugate(a(i, k)) * a(i, j);
        product = team.sum(product) * unit;
        if (team.member != 0) continue;
        v(j, k) = conjugate(product);
        v(k, j) = k == j ? from_real<N>(real_part(product)) : product;
      }
    }
    team.sync();
    tridiagonal.solve(true, unit * headroom * headroom * Base::epsilon / 4);
    for (const Int i : below(m)) {
      for (const Int k : team.each(n)) weights[k] = a(i, k);
      team.sync();
      for (const Int j : team.across(n)) {
        N product{};
        for (const Int k : team.down(n)) product = product + weights[k] * v(k, j);
        product = team.sum(product);
        if (team.member == 0) a(i, j) = product;
      }
      team.sync();
    }
  }

  /// `tolerance` bounds the squared cosine between two columns.
  EIGENSTREAM_PORTABLE auto play(Int round, V tolerance) const {
    const Tournament<Int> tournament{n};
    decltype(V{} < V{}) rotated{};
    for (const Int pair : team.across(tournament.pairs())) {
      const auto [p, q] = tournament.match(round, pair);
      const auto x = a.column(p);
      const auto y = a.column(q);
      V alpha{};
      V beta{};
      N gamma{};
      for (const Int i : team.down(m)) {
        alpha += square(x[i]);
        beta += square(y[i]);
        gamma = gamma + conjugate(x[i]) * y[i];
      }
      alpha = team.sum(alpha);
      beta = team.sum(beta);
      gamma = team.sum(gamma);
      const auto wanted = square(gamma) > alpha * beta * tolerance && alpha > negligible() && beta > negligible();
      if (!any_lane(wanted)) continue;
      rotated = rotated || wanted;
      V unused;
      const auto rotation = diagonalize(alpha, beta, gamma, wanted, unused);
      this->rotate_columns(a, m, p, q, rotation);
      if (chunk.vectors) this->rotate_columns(v, n, p, q, rotation);
    }
    team.sync();
    return rotated;
  }

  /// Rounded rotations stretch a column of A·V and its column of V alike, so the quotient of their norms is the value.
  /// Until the sort, `order` marks the columns of U that are still zero.
  EIGENSTREAM_PORTABLE void normalize() const {
    bool short_rank = false;
    for (const Int j : team.across(n)) {
      const V length = this->squared_norm(a.column(j), m);
      V value = root(length);
      if (chunk.vectors) {
        const auto null = length <= negligible();
        const V left = null ? V{} : reciprocal(value);
        const V right = inverse_root(this->squared_norm(v.column(j), n));
        for (const Int i : team.down(m)) a(i, j) = a(i, j) * left;
        for (const Int i : team.down(n)) v(i, j) = v(i, j) * right;
        value *= right;
        short_rank = short_rank || any_lane(null);
        if (team.member == 0) this->order[j] = null ? splat<V>(1) : V{};
      }
      if (team.member == 0) values[j] = value;
    }
    if (!team.any(short_rank)) return;
    for (const Int j : below(n)) {
      const auto null = this->order[j] > 0;
      if (team.any(any_lane(null))) complete(j, null);
    }
  }

  /// Makes column j of U a unit vector orthogonal to the others, from the axis that they cover least. Among any n axes
  /// one keeps at least 1/√n of its length, so that two projections are enough.
  template <class Mask>
  EIGENSTREAM_PORTABLE void complete(Int j, Mask null) const {
    for (const Int i : team.each(n)) {
      V covered{};
      for (const Int k : below(n)) covered += square(a(i, k));
      weights[i] = from_real<N>(covered);
    }
    team.sync();
    V least = real_part(weights[0]);
    V axis{};
    for (const Int i : below(n, 1)) {
      const auto better = real_part(weights[i]) < least;
      least = better ? real_part(weights[i]) : least;
      axis = better ? splat<V>(i) : axis;
    }
    const auto u = a.column(j);
    for (const Int i : team.each(n)) u[i] = select(null && axis == splat<V>(i), from_real<N>(splat<V>(1)), u[i]);
    team.sync();
    for ([[maybe_unused]] const int pass : below(2)) {
      for (const Int k : team.across(n)) {
        N overlap{};
        for (const Int i : team.down(k == j ? 0 : m)) overlap = overlap + conjugate(a(i, k)) * u[i];
        overlap = team.sum(overlap);
        if (team.member == 0) weights[k] = overlap;
      }
      team.sync();
      for (const Int i : team.each(m)) {
        N x = u[i];
        for (const Int k : below(n)) x = x - a(i, k) * weights[k];
        u[i] = select(null, x, u[i]);
      }
      team.sync();
    }
    if (team.group == 0) {
      const V factor = inverse_root(this->squared_norm(u, m));
      for (const Int i : team.down(m)) u[i] = select(null, u[i] * factor, u[i]);
    }
    team.sync();
  }

  EIGENSTREAM_PORTABLE void take_adjoint() const {
    for (const Int j : team.across(n)) {
      for (const Int i : team.down(n, j)) {
        const N below = v(i, j);
        v(i, j) = conjugate(v(j, i));
        v(j, i) = conjugate(below);
      }
    }
    team.sync();
  }

  /// The caller's left vectors decide, and those of a transposed item are in V.
  EIGENSTREAM_PORTABLE void choose_phases() const {
    for (const Int j : team.across(n)) {
      const auto leading = chunk.transposed ? v.column(j) : a.column(j);
      const auto following = chunk.transposed ? a.column(j) : v.column(j);
      N top;
      const N phase = this->find_phase(leading, chunk.transposed ? n : m, top);
      this->turn(leading, chunk.transposed ? n : m, phase, top);
      this->turn(following, chunk.transposed ? m : n, phase, top);
    }
  }

  Cells<N, Int> weights;
  Tridiagonal<Crew, T> tridiagonal;
};

}  // namespace eigenstream::batch::core
