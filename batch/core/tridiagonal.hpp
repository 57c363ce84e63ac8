// The eigenpairs of one Hermitian item by Householder reduction and the QL iteration, all in the item's own place. It
// takes a tenth of Jacobi's arithmetic, but its control flow follows the item, so a team can have only one.
#pragma once

#include "batch/core/team.hpp"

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
        rotations_(crew.template take<Pair<V>>(2 * order).data),
        sweeps_(crew.template take<Sweep>(order == 0 ? 0 : 2).data) {}

  /// Leaves the values unsorted, and says whether they converged. Entries up to `tolerance` are below rounding.
  EIGENSTREAM_PORTABLE bool solve(bool vectors, V tolerance) const {
    for (const Int done : below(n_ - 1)) reduce_column(n_ - 1 - done, tolerance);
    for (const Int j : team_.each(n_)) diagonal_[j] = real_part(column(j)[j]);
    team_.sync();
    if (vectors) form_basis();
    return iterate(vectors);
  }

 private:
  /// The rotations of one QL step mix columns `first` to `last`. There are none when the iteration is over.
  struct Sweep {
    int first;
    int last;
  };

  /// Random items take about two steps for each value.
  static constexpr int most_steps_per_value = 30;

  EIGENSTREAM_PORTABLE N* column(Int j) const { return a_ + j * ld_; }

  /// Calls `use(i, make(i))` for this member's rows. Several are made before any is used, since too few warps run here
  /// to hide the time of their loads.
  template <class Make, class Use>
  EIGENSTREAM_PORTABLE void for_rows(Int length, const Make& make, const Use& use) const {
    const Int step = team_.width;
    Int i = team_.member;
    for (const Int first : Steps<Int>{i, length - 3 * step, 4 * step}) {
      const auto a = make(first);
      const auto b = make(first + step);
      const auto c = make(first + 2 * step);
      const auto d = make(first + 3 * step);
      use(first, a);
      use(first + step, b);
      use(first + 2 * step, c);
      use(first + 3 * step, d);
      i += 4 * step;
    }
    for (const Int rest : Steps<Int>{i, length, step}) use(rest, make(rest));
  }

  template <class Make>
  EIGENSTREAM_PORTABLE void assign(N* y, Int length, const Make& make) const {
    for_rows(length, make, [y](Int i, N entry) { y[i] = entry; });
  }

  /// Calls `use(x[i], y[i])`.
  template <class Use>
  EIGENSTREAM_PORTABLE void for_pairs(const N* x, const N* y, Int length, const Use& use) const {
    struct Both {
      N of_x;
      N of_y;
    };
    for_rows(length, [&](Int i) { return Both{x[i], y[i]}; }, [&](Int /*i*/, Both both) { use(both.of_x, both.of_y); });
  }

  EIGENSTREAM_PORTABLE N dot(const N* x, const N* y, Int length) const {
    N sum{};
    for_pairs(x, y, length, [&](N left, N right) { sum = sum + conjugate(left) * right; });
    return team_.sum(sum);
  }

  /// H = I − τ·v·vᴴ turns the part x of column k above the diagonal into −phase·‖x‖ in its last row, and v takes its
  /// place. Every group works out the scalars, which is quicker than a barrier.
  EIGENSTREAM_PORTABLE void reduce_column(Int k, V tolerance) const {
    N* x = column(k);
    for (const Int j : team_.across(k)) {
      const N* y = column(j);
      V squares = 0;
      N product{};
      for_pairs(y, x, k, [&](N left, N right) {
        squares += square(right);
        product = product + conjugate(left) * right;
      });
      squares = team_.sum(squares);
      product = team_.sum(product);
      if (team_.member != 0) continue;
      const N last = x[k - 1];
      const N phase = square(last) > Limits<V>::min() ? last * inverse_root(square(last)) : from_real<N>(V{1});
      const bool wanted = squares > tolerance * tolerance;
      const V length = wanted ? squares * inverse_root(squares) : 0;
      const V tau = wanted ? quick_reciprocal(squares + length * real_part(conjugate(phase) * last)) : 0;
      v_[j] = j == k - 1 ? last + phase * length : x[j];
      p_[j] = (product + conjugate(y[k - 1]) * phase * length) * tau;
      if (j != 0) continue;
      beside_[k - 1] = length;
      taus_[k] = tau;
      phases_[k] = phase;
    }
    team_.sync();
    for (const Int j : team_.across(k)) {
      N* y = column(j);
      const N of_v = conjugate(p_[j] - v_[j] * (taus_[k] * real_part(dot(v_, p_, k))));
      const N of_p = conjugate(v_[j]);
      assign(y, k, [&](Int i) { return y[i] - v_[i] * of_v - p_[i] * of_p; });
      if (team_.member == 0) x[j] = v_[j];
    }
    team_.sync();
  }

  /// The product of the reflectors, grown a row and a column at a time, with the phases that make the tridiagonal real.
  EIGENSTREAM_PORTABLE void form_basis() const {
    N phase = from_real<N>(V{1});
    for (const Int k : below(n_ + 1, 1)) {
      for (const Int j : team_.across(k)) {
        N* y = column(j);
        for (const Int i : team_.down(j == k - 1 ? k : 0)) y[i] = i == j ? phase : N{};
        if (k == n_) continue;
        const N* v = column(k);
        const N overlap = dot(v, y, k) * taus_[k];
        assign(y, k, [&](Int i) { return y[i] - v[i] * overlap; });
        if (team_.member == 0) y[k] = N{};
      }
      if (k < n_) phase = N{} - phase * conjugate(phases_[k]);
      team_.sync();
    }
  }

  /// One QL step with Wilkinson's shift on an unreduced block. The shift is explicit, as in EISPACK's tql2, so no
  /// rotation comes from numbers that could underflow. Returns the end of the first block below row `block.first`.
  /// Here and in `rotate` each turn loads the next one's operands, since no load can pass the stores between them.
  EIGENSTREAM_PORTABLE int chase(Sweep block, V tolerance, Pair<V>* rotations) const {
    V* d = diagonal_;
    V* e = beside_;
    const auto [first, last] = block;
    const V gap = (d[first + 1] - d[first]) / 2;
    const V distance = gap * gap + e[first] * e[first];
    const V radius = distance * inverse_root(distance);
    const V shift = d[first] - e[first] * e[first] * quick_reciprocal(gap < 0 ? gap - radius : gap + radius);
    int end = last;
    V c = 1;
    V s = 0;
    V p = d[last] - shift;
    V next_entry = e[last - 1];
    V next_diagonal = d[last - 1];
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (int i = last - 1; i >= first; --i) {
      const V entry = next_entry;
      const V shifted = next_diagonal - shift;
      next_entry = e[larger(i - 1, 0)];
      next_diagonal = d[larger(i - 1, 0)];
      const V g = c * entry;
      const V h = c * p + shift;
      const V squares = p * p + entry * entry;
      const V inverse = inverse_root(squares);
      const V behind = s * squares * inverse;
      c = p * inverse;
      s = entry * inverse;
      p = (p * shifted - entry * g) * inverse;
      e[i + 1] = behind;
      end = absolute(behind) > tolerance ? end : i + 1;
      d[i + 1] = h + s * (c * g + s * shifted);
      rotations[i] = {c, s};
    }
    e[first] = s * p;
    d[first] = c * p + shift;
    return end;
  }

  /// The last threads take the rows, so that the leader's warp has none if there are enough.
  EIGENSTREAM_PORTABLE void rotate(Sweep sweep, const Pair<V>* rotations) const {
    const Int threads = team_.groups * team_.width;
    for (const Int row : Steps<Int>{threads - 1 - team_.group * team_.width - team_.member, n_, threads}) {
      N* entry = column(sweep.last) + row;
      N carried = *entry;
      N ahead = *(entry - ld_);
      Pair<V> rotation = rotations[sweep.last - 1];
      for (int i = sweep.last - 1; i >= sweep.first; --i, entry -= ld_) {
        const auto [c, s] = rotation;
        const N next = ahead;
        if (i > sweep.first) {
          ahead = *(entry - 2 * ld_);
          rotation = rotations[i - 1];
        }
        *entry = next * s + carried * c;
        carried = next * c - carried * s;
      }
      *entry = carried;
    }
  }

  /// The leader works out each step, a chain that nothing can share, while the others apply the one before.
  EIGENSTREAM_PORTABLE bool iterate(bool vectors) const {
    const auto n = static_cast<int>(n_);
    V tolerance = 0;
    if (team_.leads()) {
      beside_[n - 1] = 0;
      for (const int i : below(n)) tolerance = larger(tolerance, larger(absolute(diagonal_[i]), beside_[i]));
      tolerance *= Limits<V>::epsilon();
    }
    Sweep block{-1, -1};
    Sweep previous{0, 0};
    for (const int step : below(most_steps_per_value * n)) {
      if (team_.leads()) {
        while (block.first == block.last && block.first < n - 1) {
          block.last = ++block.first;
          while (absolute(beside_[block.last]) > tolerance) ++block.last;
        }
        sweeps_[step % 2] = block;
        if (block.first < block.last) {
          block.last = chase(block, tolerance, rotations_ + step % 2 * n);
          if (!(absolute(beside_[block.first]) > tolerance)) ++block.first;
        }
      }
      if (vectors && step > 0) rotate(previous, rotations_ + (1 - step % 2) * n);
      team_.sync();
      previous = sweeps_[step % 2];
      if (previous.first == previous.last) return true;
    }
    return false;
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
  Pair<V>* rotations_;
  Sweep* sweeps_;
};

}  // namespace eigenstream::batch::core
