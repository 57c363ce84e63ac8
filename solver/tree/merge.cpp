#include "solver/tree/merge.hpp"

#include <numeric>
#include <utility>

#include "ooc/device/cpu/lapack.hpp"

namespace eigenstream {

std::vector<Index> Frontier::ascending(Range rows) const {
  std::vector<Index> order(rows.size());
  std::iota(order.begin(), order.end(), rows.begin);
  // The values come in a few ascending runs, which suit a merge sort.
  std::ranges::stable_sort(order, {}, [&](Index i) { return values[i]; });
  return order;
}

Merge::Merge(Range node_rows, Index node_middle, Frontier& frontier, View<double> table)
    : rows(node_rows), middle(node_middle), frontier_(frontier), table_(table), coupling_(rows.size()) {
  for (Index i = rows.begin; i < rows.end; ++i) {
    z(i) = std::exchange(i < middle ? frontier.last_row[i] : frontier.first_row[i], 0);
  }
}

Merge::Rotation Merge::rotation(Index p, Index q) {
  const double length = std::hypot(z(p), z(q));
  return length < std::numeric_limits<double>::min() ? Rotation{} : Rotation{z(q) / length, -z(p) / length};
}

void Merge::rotate(Index p, Index q) {
  const auto [c, s] = rotation(p, q);
  z(q) = std::hypot(z(p), z(q));
  z(p) = 0;
  for (auto* row : {frontier_.first_row.data(), frontier_.last_row.data()}) {
    const double old = row[p];
    row[p] = c * old + s * row[q];
    row[q] = c * row[q] - s * old;
  }
  const Index listed = rows.begin + rotations_++;
  table_(listed, field::rotation_first) = static_cast<double>(p);
  table_(listed, field::rotation_second) = static_cast<double>(q);
  table_(listed, field::cosine) = c;
  table_(listed, field::sine) = s;
}

void Merge::deflate_last_if_close(Index q, double tolerance) {
  const Index p = kept.back();
  const auto [c, s] = rotation(p, q);
  const double gap = d(q) - d(p);
  if (std::fabs(gap * c * s) > tolerance) return;
  rotate(p, q);
  d(p) += gap * s * s;
  d(q) -= gap * s * s;
  deflated.push_back(p);
  kept.pop_back();
}

MergeNode Merge::finish(double rho, double unit) {
  const MergeNode node{rows, std::ssize(kept), rotations_};
  for (Index place = 0; place < rows.size(); ++place) {
    const Index from = place < node.kept ? kept[place] : deflated[place - node.kept];
    const Index i = rows.begin + place;
    table_(from, field::source) = static_cast<double>(i);
    table_(i, field::pole) = d(from);
    table_(i, field::coupling) = z(from);
    table_(i, field::unit) = unit;
    table_(i, field::first_row) = frontier_.first_row[from];
    table_(i, field::last_row) = frontier_.last_row[from];
    table_(i, field::node_begin) = static_cast<double>(rows.begin);
    table_(i, field::kept_end) = static_cast<double>(rows.begin + node.kept);
    table_(i, field::inverse_rho) = node.kept > 0 ? 1 / rho : 0;
  }
  return node;
}

/// The matrix is torn at every leaf's edge: T = diag(T₁, T₂) + |e|·u·uᵀ with u = (last of T₁, sign(e)·first of T₂).
Leaf solve_tridiagonal_leaf(const Diagonals& matrix, Range rows) {
  Leaf leaf{{matrix.diagonal.begin() + rows.begin, matrix.diagonal.begin() + rows.end}, {{rows.size(), rows.size()}}};
  std::vector<double> off_diagonal(matrix.off_diagonal.begin() + rows.begin, matrix.off_diagonal.begin() + rows.end);
  if (rows.begin > 0) leaf.values.front() -= std::fabs(matrix.off_diagonal[rows.begin - 1]);
  leaf.values.back() -= std::fabs(off_diagonal.back());
  cpu::solve_tridiagonal(leaf.values.data(), off_diagonal.data(), leaf.vectors.right.view());
  return leaf;
}

/// As LAPACK's dlaed2.
MergeNode deflate_tridiagonal(const Diagonals& matrix, Merge& merge) {
  const double coupling = matrix.off_diagonal[merge.middle - 1];
  const double rho = 2 * std::fabs(coupling);
  double largest = 0;
  for (Index i = merge.rows.begin; i < merge.rows.end; ++i) {
    merge.z(i) *= i >= merge.middle && coupling < 0 ? -std::sqrt(0.5) : std::sqrt(0.5);
    largest = std::max({largest, std::fabs(merge.d(i)), std::fabs(merge.z(i))});
  }
  const double tolerance = 4 * std::numeric_limits<double>::epsilon() * largest;

  for (const Index q : merge.ascending()) {
    if (rho * std::fabs(merge.z(q)) <= tolerance) {
      merge.deflated.push_back(q);
      continue;
    }
    if (!merge.kept.empty()) merge.deflate_last_if_close(q, tolerance);
    merge.kept.push_back(q);
  }
  return merge.finish(rho, 1);
}

}  // namespace eigenstream
