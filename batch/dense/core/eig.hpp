// The eigenpairs of a Hermitian item by two-sided Jacobi on its lower triangle, or for a larger one by QL.
#pragma once

#include "batch/dense/core/jacobi.hpp"
#include "batch/dense/core/tridiagonal.hpp"

namespace eigenstream::batch::core {

template <class Crew, Scalar T>
class Eig : public Jacobi<Crew, T> {
 public:
  using Base = Jacobi<Crew, T>;
  using Base::a, Base::chunk, Base::n, Base::team, Base::v, Base::values;
  using typename Base::Int, typename Base::N, typename Base::V;

  EIGENSTREAM_PORTABLE Eig(Crew& crew, const Chunk<T>& items)
      : Base(crew, items, items.vectors && items.method != Method::vendor && !items.tridiagonal),
        cosines(crew.template take<V>(n / 2)),
        sines(crew.template take<N>(n / 2)),
        tridiagonal(crew, a, values, items.tridiagonal ? n : 0) {}

  /// A library leaves the vectors in `a`, and the values.
  EIGENSTREAM_PORTABLE void run(Phase phase) const {
    if (phase != Phase::finish) {
      this->load_scaled();
      symmetrize();
    }
    if (phase == Phase::load) return;
    const bool jacobi = phase == Phase::whole && !chunk.tridiagonal;
    if (jacobi) {
      this->start_vectors();
      this->iterate([&](Int round) { return play(round); });
    } else if constexpr (Crew::lanes == 1) {
      if (phase == Phase::whole) this->raise(!tridiagonal.solve(chunk.vectors, tolerance), Status::unconverged);
    }
    const auto z = jacobi ? v : a;
    for (const Int j : team.across(chunk.vectors ? n : 0)) {
      N top;
      const N phase_factor = this->find_phase(z.column(j), n, top);
      this->turn(z.column(j), n, phase_factor * inverse_root(this->squared_norm(z.column(j), n)), top);
    }
    this->write_values(true);
    if (chunk.vectors) this->template write_vectors<false>(z, n, chunk.left);
    this->write_status();
  }

 private:
  static constexpr Real<T> tolerance = headroom * Base::epsilon / 4;

  /// Leaves the mean of the two triangles in both, and the diagonal in `values`.
  EIGENSTREAM_PORTABLE void symmetrize() const {
    const V allowed = splat<V>(chunk.asymmetry * 2 * headroom);
    for (const Int j : team.across(n)) {
      for (const Int i : team.down(n, j)) {
        const N difference = conjugate(a(j, i)) - a(i, j);
        this->raise(peak(difference) > allowed, Status::not_hermitian);
        a(i, j) = a(i, j) + difference * splat<V>(0.5);
        a(j, i) = conjugate(a(i, j));
        if (i == j) values[j] = real_part(a(j, j));
      }
    }
    team.sync();
  }

  /// An entry off the diagonal, wherever it is stored.
  struct Entry {
    N& stored;
    bool mirrored;

    EIGENSTREAM_PORTABLE N get() const { return mirrored ? conjugate(stored) : stored; }
    EIGENSTREAM_PORTABLE void set(N x) const { stored = mirrored ? conjugate(x) : x; }
  };

  EIGENSTREAM_PORTABLE Entry entry(Int i, Int j) const { return {a(i < j ? j : i, i < j ? i : j), i < j}; }

  EIGENSTREAM_PORTABLE auto play(Int round) const {
    const Tournament<Int> tournament{n};
    decltype(V{} < V{}) rotated{};
    for (const Int pair : team.across(tournament.pairs())) {
      const auto [p, q] = tournament.match(round, pair);
      const N gamma = entry(p, q).get();
      const V alpha = values[p];
      const V beta = values[q];
      const auto wanted = square(gamma) > splat<V>(tolerance * tolerance);
      rotated = rotated || wanted;
      Rotation<N, V> rotation{splat<V>(1), N{}};
      if (any_lane(wanted)) {
        V w;
        rotation = diagonalize(alpha, beta, gamma, wanted, w);
        if (chunk.vectors) this->rotate_columns(v, n, p, q, rotation);
        team.sync_group();
        if (team.member == 0) {
          const V shift = wanted ? square(gamma) / w : V{};
          values[p] = alpha - shift;
          values[q] = beta + shift;
          entry(p, q).set(select(wanted, N{}, gamma));
        }
      }
      if (team.member == 0) {
        cosines[pair] = rotation.c;
        sines[pair] = rotation.s;
      }
    }
    if (team.any(any_lane(rotated))) rotate_blocks(tournament, round);
    return rotated;
  }

  /// Each 2 × 2 block where two pairs meet takes both their rotations. A pair serves the half of the others that follow
  /// it in a circle.
  EIGENSTREAM_PORTABLE void rotate_blocks(Tournament<Int> tournament, Int round) const {
    const Int pairs = tournament.pairs();
    for (const Int pair : team.across(pairs)) {
      const auto [p, q] = tournament.match(round, pair);
      const Rotation<N, V> rows{cosines[pair], conjugate(sines[pair])};
      for (const Int distance : team.down((pairs + (2 * pair < pairs ? 2 : 1)) / 2, 1)) {
        const Int other = pair + distance - (pair + distance < pairs ? 0 : pairs);
        const auto [r, s] = tournament.match(round, other);
        const Rotation<N, V> cols{cosines[other], sines[other]};
        N pr = entry(p, r).get();
        N ps = entry(p, s).get();
        N qr = entry(q, r).get();
        N qs = entry(q, s).get();
        cols.apply(pr, ps);
        cols.apply(qr, qs);
        rows.apply(pr, qr);
        rows.apply(ps, qs);
        entry(p, r).set(pr);
        entry(p, s).set(ps);
        entry(q, r).set(qr);
        entry(q, s).set(qs);
      }
      if (n % 2 == 1 && team.member == 0) {
        N upper = entry(p, round).get();
        N lower = entry(q, round).get();
        rows.apply(upper, lower);
        entry(p, round).set(upper);
        entry(q, round).set(lower);
      }
    }
    team.sync();
  }

  Cells<V, Int> cosines;
  Cells<N, Int> sines;
  Tridiagonal<Crew, T> tridiagonal;
};

}  // namespace eigenstream::batch::core
