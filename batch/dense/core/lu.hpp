// Solves and inverses by LU with partial pivoting, after scaling the columns and then the rows by powers of two. The
// factors never leave the working memory.
#pragma once

#include "batch/check/condition.hpp"
#include "batch/dense/core/team.hpp"

namespace eigenstream::batch::core {

/// Each step gains a factor of about 10⁷/cond, so an item that needs more is cheaper to redo.
constexpr int most_refinements = 10;

/// The factors have the type `Factor`. If that is narrower than T, each solution is refined.
template <class Crew, Scalar T, Scalar Factor = T>
class Lu : public Kernel<Crew, T> {
 public:
  using Base = Kernel<Crew, T>;
  using Base::chunk, Base::n, Base::team;
  using typename Base::Int, typename Base::N, typename Base::V;
  using F = NumberOf<Crew, Factor>;
  using FV = RealOf<Crew, Factor>;
  static constexpr bool mixed = !std::same_as<T, Factor>;

  EIGENSTREAM_PORTABLE Lu(Crew& crew, const Chunk<T>& items)
      : Base(crew, items),
        a(crew.template take<N>(n, n)),
        lu(factor_cells()),
        y(crew.template take<F>(n, items.method == Method::vendor ? static_cast<Int>(items.sides) : busy_groups())),
        x(crew.template take<N>(n, mixed ? busy_groups() : 0)),
        residual(crew.template take<N>(n, mixed ? busy_groups() : 0)),
        lower_growth(crew.template take<F>(n)),
        growth(crew.template take<F>(n)),
        inverse_pivots(crew.template take<F>(n)),
        column_scales(crew.template take<V>(n)),
        row_scales(crew.template take<V>(n)),
        origins(crew.template take<V>(n)),
        notes(crew.template take<V>(2)) {}

  /// A library factors `a` and overwrites the scaled right-hand sides in `y` with their solutions.
  EIGENSTREAM_PORTABLE void run(Phase phase) const {
    if (phase != Phase::finish) load();
    if (phase == Phase::whole) factor();
    if (phase != Phase::load) estimate_condition();
    for (const Index side : team.sides_across(chunk.sides)) {
      const Int place = phase == Phase::whole ? team.group : static_cast<Int>(side);
      const V scale = side_scale(side);
      if constexpr (mixed) {
        refine(side, scale);
        store(x.column(place), side, scale);
      } else {
        if (phase != Phase::finish) {
          for (const Int i : team.down(n)) y(i, place) = scaled_side(i, side, scale);
        }
        if (phase == Phase::whole) solve(y.column(place));
        if (phase != Phase::load) store(y.column(place), side, scale);
      }
    }
    if (phase != Phase::load) this->write_status();
  }

  EIGENSTREAM_PORTABLE LibraryOperands operands() const { return {a.data, y.data}; }

 private:
  EIGENSTREAM_PORTABLE Int busy_groups() const {
    return chunk.sides < team.groups ? static_cast<Int>(chunk.sides) : team.groups;
  }

  EIGENSTREAM_PORTABLE Cells<F, Int> factor_cells() const {
    if constexpr (mixed) {
      return team.template take<F>(n, n);
    } else {
      return a;
    }
  }

  EIGENSTREAM_PORTABLE V& norm() const { return notes[0]; }
  EIGENSTREAM_PORTABLE V& pivot_row() const { return notes[1]; }

  EIGENSTREAM_PORTABLE void load() const {
    this->clear_status();
    V overall{};
    for (const Int j : team.across(n)) {
      V largest{};
      for (const Int i : team.down(n)) {
        a(i, j) = this->fetch(chunk.a, i, j);
        largest = larger(largest, peak(a(i, j)));
      }
      largest = team.max(largest);
      if (team.member == 0) column_scales[j] = unit_scale(largest);
      overall = larger(overall, largest);
    }
    for (const Index j : team.sides_across(chunk.problem == Problem::solve ? chunk.sides : 0)) {
      for (const Int i : team.down(n)) overall = larger(overall, peak(this->fetch(chunk.b, i, j)));
    }
    const auto broken = is_infinite(this->item_max(team.max(overall)));
    this->raise(broken, Status::not_finite);

    for (const Int i : team.each(n)) {
      V largest{};
      for (const Int j : below(n)) largest = larger(largest, peak(a(i, j) * column_scales[j]));
      row_scales[i] = unit_scale(largest);
      origins[i] = splat<V>(i);
    }
    team.sync();

    V tallest{};
    for (const Int j : team.across(n)) {
      const V scale = column_scales[j];
      V sum{};
      for (const Int i : team.down(n)) {
        const N entry = select(broken, N{}, a(i, j) * scale * row_scales[i]);
        a(i, j) = entry;
        if constexpr (mixed) lu(i, j) = rounded<F>(entry);
        sum += absolute(entry);
      }
      tallest = larger(tallest, team.sum(sum));
    }
    tallest = this->item_max(tallest);
    if (team.leads()) norm() = tallest;
  }

  template <class Cell>
  EIGENSTREAM_PORTABLE static void swap_lane(Cell& first, Cell& second, int lane) {
    const auto kept = lane_of(first, lane);
    set_lane(first, lane, lane_of(second, lane));
    set_lane(second, lane, kept);
  }

  EIGENSTREAM_PORTABLE void choose_pivot(Int k) const {
    FV largest = splat<FV>(-1);
    FV row = splat<FV>(k);
    for (const Int i : team.down(n, k)) {
      const FV size = absolute(lu(i, k));
      row = size > largest ? splat<FV>(i) : row;
      largest = larger(size, largest);
    }
    row = team.at_max(largest, row);
    if (team.member == 0) pivot_row() = rounded<V>(row);
  }

  EIGENSTREAM_PORTABLE void factor() const {
    for (const Int k : below(n - 1)) {
      // Group 0 has just updated column k, each member the rows that it now searches.
      if (team.group == 0) choose_pivot(k);
      team.sync();
      const V rows = pivot_row();
      for (int lane = 0; lane < Crew::lanes; ++lane) {
        const auto p = static_cast<Int>(lane_of(rows, lane));
        for (const Int j : team.each(n)) {
          swap_lane(lu(k, j), lu(p, j), lane);
          if constexpr (mixed) swap_lane(a(k, j), a(p, j), lane);
        }
        if (team.leads()) {
          swap_lane(row_scales[k], row_scales[p], lane);
          swap_lane(origins[k], origins[p], lane);
        }
      }
      team.sync();
      const F inverse = reciprocal(lu(k, k));
      const auto multipliers = lu.column(k);
      for (const Int i : team.each(n, k + 1)) multipliers[i] = multipliers[i] * inverse;
      team.sync();
      for (const Int j : team.across(n, k + 1)) {
        const auto column = lu.column(j);
        const F above = column[k];
        for (const Int i : team.down(n, k + 1)) column[i] = column[i] - multipliers[i] * above;
      }
    }
    team.sync();
  }

  /// Substitution down or up the factors or their transposes, in place and within a group. The k-th unknown is
  /// `unknown(k, z[k])`.
  template <bool up, bool transposed = false, class Unknown>
  EIGENSTREAM_PORTABLE void substitute(Cells<F, Int> z, const Unknown& unknown) const {
    for (const Int done : below(n - 1)) {
      const Int k = up ? n - 1 - done : done;
      team.sync_group();
      const F known = unknown(k, z[k]);
      for (const Int i : up ? team.down(k) : team.down(n, k + 1)) {
        z[i] = z[i] - (transposed ? lu(k, i) : lu(i, k)) * known;
      }
    }
    team.sync_group();
    for (const Int i : team.down(n)) z[i] = unknown(i, z[i]);
  }

  /// z ← U⁻¹·L⁻¹·z, or L⁻ᵀ·U⁻ᵀ·z.
  template <bool transposed = false>
  EIGENSTREAM_PORTABLE void solve(Cells<F, Int> z) const {
    const auto of_lower = [](Int /*k*/, F sum) { return sum; };
    if constexpr (!transposed) substitute<false>(z, of_lower);
    substitute<!transposed, transposed>(z, [&](Int k, F sum) { return sum * inverse_pivots[k]; });
    if constexpr (transposed) substitute<true, true>(z, of_lower);
  }

  EIGENSTREAM_PORTABLE FV growth_norm() const {
    FV sum{};
    for (const Int i : team.down(n)) sum += absolute(growth[i]);
    return team.sum(sum);
  }

  /// ‖A⁻¹‖₁ by Hager's method, from the screen's unknowns.
  EIGENSTREAM_PORTABLE FV inverse_norm() const {
    for (const Int i : team.down(n)) growth[i] = aligned_with(growth[i], static_cast<unsigned>(i));
    solve<true>(growth);
    FV largest{};
    FV column{};
    for (const Int i : team.down(n)) {
      column = peak(growth[i]) > largest ? splat<FV>(i) : column;
      largest = larger(largest, peak(growth[i]));
    }
    column = team.at_max(largest, column);
    for (const Int i : team.down(n)) growth[i] = from_real<F>(column == splat<FV>(i) ? splat<FV>(1) : FV{});
    solve(growth);
    return larger(team.max(largest), peak(growth_norm()));
  }

  EIGENSTREAM_PORTABLE void estimate_condition() const {
    for (const Int k : team.each(n)) {
      inverse_pivots[k] = reciprocal(lu(k, k));
      lower_growth[k] = growth[k] = F{};
    }
    team.sync();
    if (team.group == 0) {
      substitute<false>(lower_growth,
                        [](Int k, F sum) { return grow_by(sum, uneven_one<FV>(static_cast<unsigned>(k))); });
      substitute<true>(growth, [&](Int k, F sum) { return grow(sum, lower_growth[k]) * inverse_pivots[k]; });
      const FV size = rounded<FV>(norm());
      const FV doubtful = is_in_doubt(size, growth_norm()) ? splat<FV>(1) : FV{};
      if (any_lane(rounded<V>(doubtful) > 0)) {
        const FV singular = is_singular(size, inverse_norm(), n) ? doubtful : FV{};
        this->raise(rounded<V>(singular) > 0, mixed ? stalled : Status::singular);
      }
    }
    team.sync();
  }

  EIGENSTREAM_PORTABLE V side_scale(Index side) const {
    if (chunk.problem == Problem::inverse) return splat<V>(1);
    V largest{};
    for (const Int i : team.down(n)) largest = larger(largest, peak(this->fetch(chunk.b, i, side)));
    return unit_scale(team.max(largest));
  }

  /// Entry i of a right-hand side, in the pivots' order.
  EIGENSTREAM_PORTABLE N scaled_side(Int i, Index side, V scale) const {
    if (chunk.problem == Problem::inverse) return from_real<N>(origins[i] == splat<V>(side) ? row_scales[i] : V{});
    const N entry = from_lanes<N>(
        [&](int lane) { return chunk.b(team.item(lane), static_cast<Index>(lane_of(origins[i], lane)), side); });
    return rescale(entry, scale, row_scales[i]);
  }

  /// Corrects the group's x until its residual is that of a solve in T. An item that has got there stays as it is.
  EIGENSTREAM_PORTABLE void refine(Index side, V scale) const {
    const auto solution = x.column(team.group);
    const auto r = residual.column(team.group);
    const auto correction = y.column(team.group);
    for (const Int i : team.down(n)) solution[i] = N{};
    for (int step = 0;; ++step) {
      team.sync_group();
      V error{};
      V size{};
      for (const Int i : team.down(n)) {
        N sum = scaled_side(i, side, scale);
        for (const Int j : below(step == 0 ? 0 : n)) sum = sum - a(i, j) * solution[j];
        r[i] = sum;
        error = larger(error, peak(sum));
        size = larger(size, peak(solution[i]));
      }
      error = team.max(error);
      size = team.max(size);
      const auto rough = error > size * norm() * Base::epsilon || is_infinite(size);
      if (!any_lane(rough)) return;
      if (step == most_refinements) return this->raise(rough, stalled);
      const V unit = unit_scale(error);
      for (const Int i : team.down(n)) correction[i] = rounded<F>(r[i] * unit);
      solve(correction);
      for (const Int i : team.down(n)) {
        solution[i] = select(rough, solution[i] + rounded<N>(correction[i]) * unit_scale(unit), solution[i]);
      }
    }
  }

  EIGENSTREAM_PORTABLE void store(Cells<N, Int> solution, Index side, V scale) const {
    const V back = unit_scale(scale);
    V largest{};
    for (const Int i : team.down(n)) {
      const N entry = rescale(solution[i], back, column_scales[i]);
      largest = larger(largest, peak(entry));
      for (int lane = 0; lane < Crew::lanes; ++lane) {
        if (team.is_live(lane)) chunk.left(team.item(lane), i, side) = lane_of(entry, lane);
      }
    }
    this->raise(is_infinite(largest), mixed ? stalled : Status::overflow);
  }

  Cells<N, Int> a;
  Cells<F, Int> lu;
  Cells<F, Int> y;
  Cells<N, Int> x;
  Cells<N, Int> residual;
  Cells<F, Int> lower_growth;
  Cells<F, Int> growth;
  Cells<F, Int> inverse_pivots;
  Cells<V, Int> column_scales;
  Cells<V, Int> row_scales;  ///< in the pivots' order
  Cells<V, Int> origins;     ///< the row of the item that each row of the factors came from
  Cells<V, Int> notes;
};

template <class Crew, Scalar T>
using PlainLu = Lu<Crew, T>;

template <class Crew, Scalar T>
using MixedLu = Lu<Crew, T, std::conditional_t<is_complex<T>, Complex64, float>>;

}  // namespace eigenstream::batch::core
