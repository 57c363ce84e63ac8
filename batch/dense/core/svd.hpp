// The SVD of a tall or square item by one-sided Jacobi: rotations from the right make the columns of A·V orthogonal.
#pragma once

#include "batch/dense/core/jacobi.hpp"
#include "batch/dense/core/tridiagonal.hpp"

namespace eigenstream::batch::core {

template <class Crew, Scalar T>
class Svd : public Jacobi<Crew, T> {
 public:
  using Base = Jacobi<Crew, T>;
  using Base::a, Base::chunk, Base::m, Base::n, Base::team, Base::v, Base::values;
  using typename Base::Int, typename Base::N, typename Base::V;

  EIGENSTREAM_PORTABLE Svd(Crew& crew, const Chunk<T>& items)
      : Base(crew, items, items.vectors || items.tridiagonal),
        weights(crew.template take<N>(items.tridiagonal ? 4 * n
                                      : items.vectors   ? n
                                                        : 0)),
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
      // A sweep disturbs a cosine 2n times, each time by a product of two such small numbers. Items that share a team
      // must go on until nothing changes, or their results would depend on each other.
      const V slight = chunk.tridiagonal ? splat<V>(Base::epsilon) / splat<V>(2 * n) : V{};
      this->iterate([&](Int round) { return play(round, tolerance, slight); });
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

  /// Calls `use(p, q, xₚᴴ·y_q)` on one member of the group, for four columns of x from `p` on and two of y from `q` on.
  /// Those from `x_end` or n on do not exist.
  template <class Use>
  EIGENSTREAM_PORTABLE void multiply_columns(Cells<N, Int> x, Int p, Int x_end, Cells<N, Int> y, Int q, Int rows,
                                             const Use& use) const {
    const N* left[4];
    for (int k = 0; k < 4; ++k) left[k] = &x(0, p + k < x_end ? p + k : p);
    N first[4]{};
    N second[4]{};
    for_pairs(team.down(rows), &y(0, q), &y(0, q + 1 < n ? q + 1 : q), [&](Int i, N of_first, N of_second) {
      for (int k = 0; k < 4; ++k) {
        first[k] = first[k] + conjugate(left[k][i]) * of_first;
        second[k] = second[k] + conjugate(left[k][i]) * of_second;
      }
    });
    team.sum_each(first[0], first[1], first[2], first[3], second[0], second[1], second[2], second[3]);
    for (int k = 0; k < 4; ++k) {
      if (team.member != 0 || p + k >= x_end) continue;
      use(p + k, q, first[k]);
      if (q + 1 < n) use(p + k, q + 1, second[k]);
    }
  }

  /// Starts V from the eigenvectors of AᴴA, which leaves one to three sweeps of ten. The result needs only that they
  /// are orthonormal: what squaring has lost of the small values, or the iteration has left undone, the sweeps find.
  EIGENSTREAM_PORTABLE void precondition() const {
    for (const Int j : team.across(n)) {
      for (const Int i : team.down(Crew::own_rows(m), m)) a(i, j) = N{};
    }
    const V unit = reciprocal(splat<V>(m) * headroom);
    const Int halves = (n + 1) / 2;
    Int half = team.group;
    for (const Int p : Steps<Int>{0, n, 4}) {
      // The groups go on in turn from one row of the triangle's tiles to the next.
      for (; half < halves; half += team.groups) {
        multiply_columns(a, p, n, a, 2 * half, m, [&](Int k, Int j, N product) {
          if (k > j) return;
          v(j, k) = conjugate(product) * unit;
          v(k, j) = (k == j ? from_real<N>(real_part(product)) : product) * unit;
        });
      }
      half += p / 2 + 2 - halves;
    }
    team.sync();
    tridiagonal.solve(true, unit * headroom * headroom * Base::epsilon / 4);
    const Cells<N, Int> strip{weights.data, 1, n};
    const auto entry = [&](Int top, Int e) {
      return top + e % 4 < m && e < 4 * n ? conjugate(a(top + e % 4, e / 4)) : N{};
    };
    // A thread loads its first entry of each strip a strip ahead.
    const Int own = team.each(4 * n).at;
    N ahead = entry(0, own);
    for (const Int top : Steps<Int>{0, m, 4}) {
      const Int height = m - top < 4 ? m - top : 4;
      for (const Int e : team.each(4 * n)) strip(e / 4, e % 4) = e == own ? ahead : entry(top, e);
      ahead = entry(top + 4, own);
      team.sync();
      for (const Int j : team.across(halves)) {
        multiply_columns(strip, 0, height, v, 2 * j, n, [&](Int i, Int k, N product) { a(top + i, k) = product; });
      }
      team.sync();
    }
  }

  /// `tolerance` bounds the squared cosine between two columns. A rotation calls for another sweep unless that and its
  /// squared sine are both below `slight`.
  EIGENSTREAM_PORTABLE auto play(Int round, V tolerance, V slight) const {
    const Tournament<Int> tournament{n};
    const Int rows = Crew::own_rows(m);
    decltype(V{} < V{}) rotated{};
    for (const Int pair : team.across(tournament.pairs())) {
      const auto [p, q] = tournament.match(round, pair);
      const auto x = a.column(p);
      const auto y = a.column(q);
      V alpha{};
      V beta{};
      N gamma{};
      this->for_rows(x, y, rows, [&](Int /*i*/, N of_x, N of_y) {
        alpha += square(of_x);
        beta += square(of_y);
        gamma = gamma + conjugate(of_x) * of_y;
      });
      team.sum_each(alpha, beta, gamma);
      const auto wanted = square(gamma) > alpha * beta * tolerance && alpha > negligible() && beta > negligible();
      if (!any_lane(wanted)) continue;
      V unused;
      const auto rotation = diagonalize(alpha, beta, gamma, wanted, unused);
      rotated = rotated || (wanted && (square(rotation.s) >= slight || square(gamma) >= alpha * beta * slight));
      this->rotate_columns(a, rows, p, q, rotation);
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
        this->for_rows(a.column(j), m, [&](Int i, N x) { a(i, j) = x * left; });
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
