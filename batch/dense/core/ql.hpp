// The QL iteration on one real symmetric tridiagonal. A step's rotations form a chain of square roots, each waiting for
// the last. Here only two linear recurrences are serial, and the rotations follow from them in all rows at once.
#pragma once

#include "batch/dense/core/team.hpp"

namespace eigenstream::batch::core {

template <class Crew, Scalar T>
class Ql {
 public:
  using Int = typename Crew::Int;
  using V = RealOf<Crew, T>;
  using N = NumberOf<Crew, T>;

  /// With an `order` of 0 it takes no memory.
  EIGENSTREAM_PORTABLE Ql(Crew& crew, Int order)
      : team_(crew),
        n_(static_cast<int>(order)),
        rows_(crew.template take<Row>(order == 0 ? 0 : 2 * order + run).data),
        minors_(crew.template take<Minor>(order == 0 ? 0 : order + run).data),
        rotations_(crew.template take<Pair<V>>(order).data),
        sweep_(crew.template take<Sweep>(order == 0 ? 0 : 1).data) {}

  /// Turns `diagonal` into the values, unsorted, and says whether they converged. Entry i of `beside` couples rows i
  /// and i + 1. The columns of `vectors`, unless it is null, take the rotations.
  EIGENSTREAM_PORTABLE bool solve(V* diagonal, const V* beside, N* vectors, Int ld) const {
    Row* rows = rows_ + run;
    Row* next = rows + n_;
    const V scale = load(diagonal, beside);
    Sweep sweep{};
    bool split = true;
    for ([[maybe_unused]] const int step : below(most_steps_per_value * n_)) {
      if (team_.leads()) *sweep_ = prepare(rows, sweep, split);
      if (vectors != nullptr && sweep.first < sweep.last) rotate(vectors, ld, sweep);
      team_.sync();
      sweep = *sweep_;
      if (sweep.first == sweep.last) break;
      split = team_.any(advance(rows, next, sweep));
      Row* const old = rows;
      rows = next;
      next = old;
    }
    for (const Int i : team_.each(n_)) diagonal[i] = rows[i].diagonal * unit_scale(scale);
    team_.sync();
    return sweep.first == sweep.last;
  }

 private:
  struct alignas(2 * sizeof(V)) Row {
    V diagonal;
    V beside;
  };

  /// The determinant of the shifted block from a row on, and the product of the squared lengths of the rotations up to
  /// there. The first has any factor, and the second its square.
  struct alignas(2 * sizeof(V)) Minor {
    V determinant;
    V squares;

    /// The row's diagonal entry when the rotations have reached it.
    EIGENSTREAM_PORTABLE V pivot() const { return determinant * inverse_root(squares); }
  };

  /// One step's rotations mix columns `first` to `last`. There are none when the iteration is over.
  struct Sweep {
    int first;
    int last;
    V shift;
  };

  /// Random items take about two steps for each value.
  static constexpr int most_steps_per_value = 30;

  /// The recurrences go this many rows at a time, even past their block's first, so their arrays start with a margin.
  static constexpr int run = 8;

  /// A rotation's length is between ε and 12, so that the product of this many squares is a normal number.
  static constexpr int rescaled_every = sizeof(V) == 4 ? 2 : 8;

  EIGENSTREAM_PORTABLE static bool couples(V beside) { return absolute(beside) > Limits<V>::epsilon(); }

  /// Returns the power of two that has brought the largest entry to between 1 and 2.
  EIGENSTREAM_PORTABLE V load(const V* diagonal, const V* beside) const {
    V largest = 0;
    for (const Int i : team_.down(n_)) {
      largest = larger(largest, larger(absolute(diagonal[i]), i + 1 < n_ ? absolute(beside[i]) : V{}));
    }
    const V scale = unit_scale(team_.max(largest));
    for (const Int i : team_.each(run)) rows_[i] = {};
    for (const Int i : team_.each(n_)) rows_[run + i] = {diagonal[i] * scale, i + 1 < n_ ? beside[i] * scale : V{}};
    team_.sync();
    return scale;
  }

  /// The serial part of a step with Wilkinson's shift, on the first unreduced block. The shift is explicit, as in
  /// EISPACK's tql2. `split` says that the step before may have cut its block short.
  EIGENSTREAM_PORTABLE Sweep prepare(const Row* rows, Sweep before, bool split) const {
    int first = before.first;
    int last = before.last;
    while (first < n_ - 1 && !couples(rows[first].beside)) ++first;
    if (split || last <= first) {
      for (last = first; couples(rows[last].beside);) ++last;
    }
    if (first == last) return {first, last, 0};
    const auto [top, beside] = rows[first];
    const V gap = (rows[first + 1].diagonal - top) / 2;
    const V distance = gap * gap + beside * beside;
    const V radius = distance * inverse_root(distance);
    const Sweep sweep{first, last, top - beside * beside * quick_reciprocal(gap < 0 ? gap - radius : gap + radius)};
    find_minors(rows, sweep);
    return sweep;
  }

  /// Each rounding here is a relative change of one entry, as it is in the chain of rotations.
  EIGENSTREAM_PORTABLE void find_minors(const Row* rows, Sweep sweep) const {
    Minor* minors = minors_ + run;
    Minor minor{rows[sweep.last].diagonal - sweep.shift, 1};
    V older = 1;
    minors[sweep.last] = minor;
    for (int end = sweep.last; end > sweep.first; end -= run) {
      Row some[run];
      for (int k = 0; k < run; ++k) some[k] = rows[end - 1 - k];
      for (int k = 0; k < run; ++k) {
        const V coupling = some[k].beside * some[k].beside;
        const auto [old, squares] = minor;
        minor = {(some[k].diagonal - sweep.shift) * old - coupling * older, coupling * squares + old * old};
        older = old;
        minors[end - 1 - k] = minor;
        if ((k + 1) % rescaled_every != 0) continue;
        const V factor = root_scale(minor.squares);
        minor = {minor.determinant * factor, minor.squares * factor * factor};
        older *= factor;
      }
    }
  }

  /// Writes the step's rotations and the `next` tridiagonal. Says whether this thread has seen the block split.
  EIGENSTREAM_PORTABLE bool advance(const Row* rows, Row* next, Sweep sweep) const {
    const auto [first, last, shift] = sweep;
    const Minor* minors = minors_ + run;
    bool split = false;
    for (const Int j : team_.each(n_)) {
      if (j < first || j > last) {
        next[j] = rows[j];
        continue;
      }
      // The first row has no rotation above it, and the last none below. Their stand-ins spare a branch.
      const Row above = j > first ? rows[j - 1] : Row{0, 1};
      const V beside = j < last ? rows[j].beside : 0;
      const V pivot = minors[j].pivot();
      const V lower = j < last ? minors[j + 1].pivot() : 1;
      const V own = inverse_root(lower * lower + beside * beside);
      const V c = lower * own;
      const V s = beside * own;
      const V squares = pivot * pivot + above.beside * above.beside;
      const V inverse = inverse_root(squares);
      const V sine = above.beside * inverse;
      const V gain = sine * (pivot * inverse * c * above.beside + sine * (above.diagonal - shift));
      const Row row{c * pivot + shift + (j > first ? gain : 0), s * (j > first ? squares * inverse : pivot)};
      next[j] = row;
      rotations_[j] = {c, s};
      split = split || (j > first && j < last && !couples(row.beside));
    }
    return split;
  }

  /// The last threads take the rows, so that the leader's warp has none if there are enough.
  EIGENSTREAM_PORTABLE void rotate(N* vectors, Int ld, Sweep sweep) const {
    const Int threads = team_.groups * team_.width;
    struct Turn {
      Pair<V> rotation;
      N entry;
    };
    for (const Int row : Steps<Int>{threads - 1 - team_.group * team_.width - team_.member, n_, threads}) {
      N* const entries = vectors + row + sweep.last * ld;
      N carried = *entries;
      in_batches(
          Steps<Int>{1, sweep.last - sweep.first + 1, 1},
          [&](Int k) { return Turn{rotations_[sweep.last - k], entries[-k * ld]}; },
          [&](Int k, Turn turn) {
            const auto [c, s] = turn.rotation;
            entries[(1 - k) * ld] = turn.entry * s + carried * c;
            carried = carried * -s + turn.entry * c;  // the first product is fused, which shortens the chain
          });
      vectors[row + sweep.first * ld] = carried;
    }
  }

  const Crew& team_;
  int n_;
  Row* rows_;  ///< the margin and two tridiagonals, which the steps read and write in turn
  Minor* minors_;
  Pair<V>* rotations_;
  Sweep* sweep_;
};

}  // namespace eigenstream::batch::core
