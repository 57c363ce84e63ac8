#include "solver/modes/substitution.hpp"

#include <omp.h>

#include <numeric>

#include "ooc/algebra/cpu/simd.hpp"
#include "ooc/core/error.hpp"
#include "solver/modes/host_matrix.hpp"

namespace eigenstream {
namespace {

constexpr Index interleaved = 8;

/// A subtree with at most this share of the factor is one branch.
constexpr Index branches_of_factor = 128;

constexpr Index entries_worth_a_team = 1 << 17;

/// One row of the interleaved vectors, in registers.
template <Scalar T, int bytes>
struct SolvedRow {
  using Pack = cpu::Pack<T, bytes>;
  static constexpr int count = interleaved / Pack::size;
  Pack packs[count];

  SolvedRow() = default;
  EIGENSTREAM_INLINE SolvedRow(const T* rows, Index i) {
#pragma GCC unroll 8
    for (int k = 0; k < count; ++k) packs[k] = Pack(rows + i * interleaved + k * Pack::size);
  }
  EIGENSTREAM_INLINE void store(T* rows, Index i) const {
#pragma GCC unroll 8
    for (int k = 0; k < count; ++k) packs[k].store(rows + i * interleaved + k * Pack::size);
  }
  EIGENSTREAM_INLINE void add(T factor, const SolvedRow& other) {
#pragma GCC unroll 8
    for (int k = 0; k < count; ++k) packs[k].add(factor, other.packs[k]);
  }
  EIGENSTREAM_INLINE void scale(double factor) {
#pragma GCC unroll 8
    for (Pack& pack : packs) pack.parts *= factor;
  }
};

/// Solves for `cols` unknowns from `first` on, and takes them out of the front's later rows.
template <int cols, int bytes, Scalar T>
EIGENSTREAM_INLINE void eliminate(View<const T> l, Index first, T* front) {
  SolvedRow<T, bytes> negated[cols];
#pragma GCC unroll 4
  for (int j = 0; j < cols; ++j) {
    SolvedRow<T, bytes> row(front, first + j);
    for (int k = 0; k < j; ++k) row.add(l(first + j, first + k), negated[k]);
    row.scale(1 / real(l(first + j, first + j)));
    row.store(front, first + j);
    row.scale(-1);
    negated[j] = row;
  }
  for (Index i = first + cols; i < l.rows; ++i) {
    SolvedRow<T, bytes> row(front, i);
#pragma GCC unroll 4
    for (int j = 0; j < cols; ++j) row.add(l(i, first + j), negated[j]);
    row.store(front, i);
  }
}

/// The adjoint, where the front's later rows are known.
template <int cols, int bytes, Scalar T>
EIGENSTREAM_INLINE void substitute_back(View<const T> l, Index first, T* front) {
  SolvedRow<T, bytes> sums[cols];
  for (Index i = first + cols; i < l.rows; ++i) {
    const SolvedRow<T, bytes> row(front, i);
#pragma GCC unroll 4
    for (int j = 0; j < cols; ++j) sums[j].add(conj(l(i, first + j)), row);
  }
#pragma GCC unroll 4
  for (int j = cols - 1; j >= 0; --j) {
    SolvedRow<T, bytes> row(front, first + j);
    row.add(T{-1}, sums[j]);
    row.scale(1 / real(l(first + j, first + j)));
    row.store(front, first + j);
    for (int k = 0; k < j; ++k) sums[k].add(conj(l(first + j, first + k)), row);
  }
}

template <int bytes, Scalar T>
EIGENSTREAM_INLINE void add_rows(const T* from, Range rows, const std::int32_t* places, T* to) {
  for (Index i = rows.begin; i < rows.end; ++i) {
    SolvedRow<T, bytes> row(to, places[i]);
    row.add(T{1}, {from, i});
    row.store(to, places[i]);
  }
}

/// `front` has room for the supernode's rows.
template <int bytes, Scalar T>
EIGENSTREAM_INLINE void solve_supernode(Op op, View<const T> l, const Index* rows, const std::int32_t* places, T* work,
                                        T* front) {
  using Row = SolvedRow<T, bytes>;
  const Index grouped = round_down(l.cols, 4);
  const Index known = op == Op::plain ? l.cols : l.rows;
  for (Index i = 0; i < known; ++i) Row(work, rows[i]).store(front, i);
  for (Index i = known; i < l.rows; ++i) Row().store(front, i);
  if (op == Op::plain) {
    for (Index j = 0; j < grouped; j += 4) eliminate<4, bytes>(l, j, front);
    for (Index j = grouped; j < l.cols; ++j) eliminate<1, bytes>(l, j, front);
    add_rows<bytes>(front, {l.cols, l.rows}, places, work);
  } else {
    for (Index j = l.cols - 1; j >= grouped; --j) substitute_back<1, bytes>(l, j, front);
    for (Index j = grouped - 4; j >= 0; j -= 4) substitute_back<4, bytes>(l, j, front);
  }
  for (Index i = 0; i < l.cols; ++i) Row(front, i).store(work, rows[i]);
}

/// The places in the pattern's rows of those below a supernode's own columns.
Range rows_below(const Supernodes& pattern, Index s) {
  return {pattern.row_starts[s] + pattern.col_starts[s + 1] - pattern.col_starts[s], pattern.row_starts[s + 1]};
}

/// The elimination tree, with a branch for each light subtree and for each unforked path of the heavy rest.
struct CutTree {
  explicit CutTree(const Supernodes& pattern)
      : of_col(pattern.col_starts[pattern.count]), parent(pattern.count, none), top(pattern.count), level(top) {
    const Index count = pattern.count;
    for (Index s = 0; s < count; ++s)
      std::fill(of_col.begin() + pattern.col_starts[s], of_col.begin() + pattern.col_starts[s + 1], s);
    std::vector<Index> weight(count);
    std::vector<Index> heavy_children(count);
    const auto heavy = [&](Index s) { return weight[s] > pattern.value_starts[count] / branches_of_factor; };
    for (Index s = 0; s < count; ++s) {
      weight[s] += pattern.value_starts[s + 1] - pattern.value_starts[s];
      if (rows_below(pattern, s).empty()) continue;
      parent[s] = of_col[pattern.rows[rows_below(pattern, s).begin]];
      weight[parent[s]] += weight[s];
      heavy_children[parent[s]] += heavy(s) ? 1 : 0;
    }
    for (Index s = count - 1; s >= 0; --s) {
      const Index above = parent[s];
      top[s] = above != none && (!heavy(above) || (heavy(s) && heavy_children[above] == 1)) ? top[above] : s;
    }
    for (Index s = 0; s < count; ++s) {
      if (top[s] == s && parent[s] != none) level[top[parent[s]]] = std::max(level[top[parent[s]]], level[s] + 1);
    }
  }

  static constexpr Index none = -1;
  std::vector<Index> of_col;
  std::vector<Index> parent;
  std::vector<Index> top;    ///< the last supernode of each one's branch
  std::vector<Index> level;  ///< of a branch, at its top
};

}  // namespace

Substitution::Substitution(const Supernodes& pattern)
    : pattern_(pattern),
      order_(pattern.col_starts[pattern.count]),
      members_(pattern.count),
      places_(pattern.row_starts[pattern.count]) {
  const CutTree tree(pattern);
  const auto& top = tree.top;
  std::vector<Index> children;
  for (Index s = 0; s < pattern.count; ++s) {
    tallest_ = std::max(tallest_, pattern.row_starts[s + 1] - pattern.row_starts[s]);
    if (top[s] == s && tree.parent[s] != CutTree::none) children.push_back(s);
  }
  const auto collector = [&](Index child) { return top[tree.parent[child]]; };
  std::ranges::stable_sort(children, {}, collector);
  std::vector<Index> first_owed(pattern.count);
  std::vector<Range> collected(pattern.count);
  Index owed = 0;
  for (const Index child : children) {
    Range& all = collected[collector(child)];
    first_owed[child] = owed;
    if (all.empty()) all.begin = owed;
    all.end = owed += rows_below(pattern, child).size();
  }

  // A row outside a branch is among those of its top.
  const auto place = [&](Index branch, Index row) -> std::int32_t {
    if (top[tree.of_col[row]] == branch) return narrow(row);
    const Range below = rows_below(pattern, branch);
    const Index* first = pattern.rows + below.begin;
    return narrow(order_ + first_owed[branch] + (std::lower_bound(first, first + below.size(), row) - first));
  };
  for (Index s = 0; s < pattern.count; ++s) {
    const Range below = rows_below(pattern, s);
    for (Index k = below.begin; k < below.end; ++k) places_[k] = place(top[s], pattern.rows[k]);
  }
  onward_.reserve(owed);
  for (const Index child : children) {
    const Range below = rows_below(pattern, child);
    for (Index k = below.begin; k < below.end; ++k) onward_.push_back(place(collector(child), pattern.rows[k]));
  }

  std::iota(members_.begin(), members_.end(), 0);
  std::ranges::stable_sort(members_, {}, [&](Index s) { return std::pair(tree.level[top[s]], top[s]); });
  for (Index begin = 0, k = 0; k < pattern.count; ++k) {
    const Index s = members_[k];
    if (top[s] != s) continue;
    if (tree.level[s] == std::ssize(levels_)) levels_.push_back(Range{} + std::ssize(branches_));
    ++levels_.back().end;
    branches_.push_back({{begin, k + 1}, collected[s]});
    begin = k + 1;
  }
}

Index Substitution::bytes(ScalarType type) const {
  const Index rows = order_ + std::ssize(onward_) + omp_get_max_threads() * tallest_;
  return rows * interleaved * size_of(type) +
         (std::ssize(places_) + std::ssize(onward_)) * Index{sizeof(std::int32_t)} +
         pattern_.count * Index{sizeof(Index) + sizeof(Branch)};
}

template <Scalar T>
void Substitution::sweep(Op op, const T* values) {
  T* work = reinterpret_cast<T*>(work_.data());
  T* owed = work + order_ * interleaved;
  const bool forward = op == Op::plain;
  const auto in_turn = [&](Range range, Index k) { return forward ? range.begin + k : range.end - 1 - k; };
  if (forward) std::fill_n(owed, onward_.size() * interleaved, T{0});
#pragma omp parallel if (pattern_.value_starts[pattern_.count] > entries_worth_a_team)
  {
    T* front = owed + (std::ssize(onward_) + omp_get_thread_num() * tallest_) * interleaved;
    for (Index step = 0; step < std::ssize(levels_); ++step) {
      const Range level = levels_[in_turn({0, std::ssize(levels_)}, step)];
#pragma omp for schedule(dynamic, 1 + level.size() / 1024)
      for (Index b = level.begin; b < level.end; ++b) {
        const Branch& branch = branches_[b];
        cpu::with_widest_vectors([&]<int bytes>() {
          if (forward) add_rows<bytes>(owed, branch.collected, onward_.data(), work);
          for (Index k = 0; k < branch.members.size(); ++k) {
            const Index s = members_[in_turn(branch.members, k)];
            const Index first = pattern_.row_starts[s];
            const Index height = pattern_.row_starts[s + 1] - first;
            const View<const T> l{values + pattern_.value_starts[s], height,
                                  pattern_.col_starts[s + 1] - pattern_.col_starts[s], height};
            solve_supernode<bytes>(op, l, pattern_.rows + first, places_.data() + first, work, front);
          }
        });
      }
    }
  }
}

void Substitution::solve(Op op, const void* values, AnyView x) {
  const Index rows = order_ + std::ssize(onward_) + omp_get_max_threads() * tallest_;
  work_.resize(rows * interleaved * size_of(x.type) / sizeof(double));
  dispatch_wide(x.type, [&]<Scalar T>() {
    T* work = reinterpret_cast<T*>(work_.data());
    const bool worth_a_team = order_ * interleaved > entries_worth_a_team;
    for (const Range cols : split({0, x.cols}, interleaved)) {
      const View<T> some = x.as<T>().col_range(cols);
#pragma omp parallel for schedule(static) if (worth_a_team)
      for (Index i = 0; i < order_; ++i) {
        const Index from = op == Op::plain ? pattern_.order[i] : i;
        for (Index j = 0; j < interleaved; ++j) work[i * interleaved + j] = j < some.cols ? some(from, j) : T{0};
      }
      sweep(op, static_cast<const T*>(values));
#pragma omp parallel for schedule(static) if (worth_a_team)
      for (Index i = 0; i < order_; ++i) {
        const Index to = op == Op::plain ? i : pattern_.order[i];
        for (Index j = 0; j < some.cols; ++j) some(to, j) = work[i * interleaved + j];
      }
    }
  });
}

}  // namespace eigenstream
