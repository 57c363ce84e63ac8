// The eigenpairs of one Hermitian item by Householder reduction and the QL iteration, all in the item's own place. It
// takes a tenth of Jacobi's arithmetic, but its control flow follows the item, so a team can have only one.
#pragma once

#include "batch/dense/core/ql.hpp"

namespace eigenstream::batch::core {

template <class Crew, Scalar T>
class Tridiagonal {
 public:
  using Int = typename Crew::Int;
  using V = RealOf<Crew, T>;
  using N = NumberOf<Crew, T>;

  /// `matrix` has both triangles. With an `order` of 0 it takes no memory.
  EIGENSTREAM_PORTABLE Tridiagonal(Crew& crew, Cells<N, Int> matrix, Cells<V, Int> values, Int order)
      : team_(crew),
        n_(order),
        a_(matrix.data),
        ld_(matrix.ld),
        diagonal_(values.data),
        beside_(crew.template take<V>(order).data),
        taus_(crew.template take<V>(order).data),
        phases_(crew.template take<N>(order).data),
        v_(crew.template take<N>(order).data),
        p_(crew.template take<N>(order).data),
        ql_(crew, order) {}

  /// Leaves the values unsorted, and says whether they converged. Entries up to `tolerance` are below rounding.
  EIGENSTREAM_PORTABLE bool solve(bool vectors, V tolerance) const {
    for (const Int done : below(n_ - 1)) reduce_column(n_ - 1 - done, tolerance);
    for (const Int j : team_.each(n_)) diagonal_[j] = real_part(column(j)[j]);
    team_.sync();
    if (vectors) form_basis();
    return ql_.solve(diagonal_, beside_, vectors ? a_ : nullptr, ld_);
  }

 private:
  /// A group takes two of the first k columns at a time, which share their loads and their waits. If k is odd, the last
  /// group has the same one twice.
  struct Couple {
    Int index[2];
    N* column[2];
  };

  /// A row's entries in a couple's columns and in two other vectors.
  struct Entries {
    N y[2];
    N v;
    N p;
  };

  EIGENSTREAM_PORTABLE N* column(Int j) const { return a_ + j * ld_; }

  EIGENSTREAM_PORTABLE Couple couple(Int j, Int k) const {
    const Int other = j + (k + 1) / 2 < k ? j + (k + 1) / 2 : j;
    return {{j, other}, {column(j), column(other)}};
  }

  /// Calls `use(i, entries)` for this member's rows below k.
  template <class Use>
  EIGENSTREAM_PORTABLE void for_rows(const Couple& y, const N* v, const N* p, Int k, const Use& use) const {
    in_batches(team_.down(k), [&](Int i) { return Entries{{y.column[0][i], y.column[1][i]}, v[i], p[i]}; }, use);
  }

  /// H = I − τ·v·vᴴ turns the part x of column k above the diagonal into −phase·‖x‖ in its last row, and v takes its
  /// place. Every group works out the scalars, which is quicker than a barrier.
  EIGENSTREAM_PORTABLE void reduce_column(Int k, V tolerance) const {
    N* x = column(k);
    const N last = x[k - 1];
    N phase = from_real<N>(V{real_part(last) < 0 ? V{-1} : V{1}});
    if (is_complex<T> && square(last) > Limits<V>::min()) phase = last * inverse_root(square(last));
    for (const Int j : team_.across((k + 1) / 2)) {
      const Couple y = couple(j, k);
      V squares = 0;
      N products[2]{};
      for_rows(y, x, x, k, [&](Int /*i*/, Entries row) {
        squares += square(row.v);
        for (int c = 0; c < 2; ++c) products[c] = products[c] + conjugate(row.y[c]) * row.v;
      });
      team_.sum_each(squares, products[0], products[1]);
      if (team_.member != 0) continue;
      const bool wanted = squares > tolerance * tolerance;
      const V length = wanted ? squares * inverse_root(squares) : 0;
      const V tau = wanted ? quick_reciprocal(squares + length * real_part(conjugate(phase) * last)) : 0;
      for (int c = 0; c < 2; ++c) products[c] = products[c] + conjugate(y.column[c][k - 1]) * phase * length;
      const N own[2]{x[y.index[0]], x[y.index[1]]};
      for (int c = 0; c < 2; ++c) {
        v_[y.index[c]] = y.index[c] == k - 1 ? last + phase * length : own[c];
        p_[y.index[c]] = products[c] * tau;
      }
      if (j != 0) continue;
      beside_[k - 1] = length;
      taus_[k] = tau;
      phases_[k] = phase;
    }
    team_.sync();
    if (2 * team_.group < k) reflect_block(k);
    team_.sync();
  }

  /// Applies column k's reflector to both sides of the first k rows and columns, and stores it.
  EIGENSTREAM_PORTABLE void reflect_block(Int k) const {
    V overlap = 0;
    for_pairs(team_.down(k), v_, p_, [&](Int /*i*/, N v, N p) { overlap += real_part(conjugate(v) * p); });
    overlap = team_.sum(overlap) * taus_[k];
    for (const Int j : team_.across((k + 1) / 2)) {
      const Couple y = couple(j, k);
      const N v[2]{v_[y.index[0]], v_[y.index[1]]};
      const N w[2]{p_[y.index[0]] - v[0] * overlap, p_[y.index[1]] - v[1] * overlap};
      for_rows(y, v_, p_, k, [&](Int i, Entries row) {
        for (int c = 0; c < 2; ++c) y.column[c][i] = row.y[c] - row.v * conjugate(w[c]) - row.p * conjugate(v[c]);
      });
      for (int c = 0; c < 2 && team_.member == 0; ++c) column(k)[y.index[c]] = v[c];
    }
  }

  /// The product of the reflectors, grown a row and a column at a time, with the phases that make the tridiagonal real.
  EIGENSTREAM_PORTABLE void form_basis() const {
    N phase = from_real<N>(V{1});
    for (const Int k : below(n_, 1)) {
      const N* v = column(k);
      const N of_unit = conjugate(v[k - 1]) * phase * taus_[k];
      for (const Int i : team_.each(k + 1))
        column(k - 1)[i] = i == k ? N{} : (i == k - 1 ? phase : N{}) - v[i] * of_unit;
      for (const Int j : team_.across(k / 2)) {
        const Couple y = couple(j, k - 1);
        N overlaps[2]{};
        for_rows(y, v, v, k, [&](Int /*i*/, Entries row) {
          for (int c = 0; c < 2; ++c) overlaps[c] = overlaps[c] + conjugate(row.v) * row.y[c];
        });
        team_.sum_each(overlaps[0], overlaps[1]);
        for (N& overlap : overlaps) overlap = overlap * taus_[k];
        for_rows(y, v, v, k, [&](Int i, Entries row) {
          for (int c = 0; c < 2; ++c) y.column[c][i] = row.y[c] - row.v * overlaps[c];
        });
        for (int c = 0; c < 2 && team_.member == 0; ++c) y.column[c][k] = N{};
      }
      phase = N{} - phase * conjugate(phases_[k]);
      team_.sync();
    }
    for (const Int i : team_.each(n_)) column(n_ - 1)[i] = i == n_ - 1 ? phase : N{};
  }

  const Crew& team_;
  Int n_;
  N* a_;
  Int ld_;
  V* diagonal_;
  V* beside_;  ///< entry i couples rows i and i + 1
  V* taus_;
  N* phases_;
  N* v_;
  N* p_;  ///< τ·A·v
  Ql<Crew, T> ql_;
};

}  // namespace eigenstream::batch::core
