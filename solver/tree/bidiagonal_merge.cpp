// Divide and conquer on an upper bidiagonal matrix (Gu and Eisenstat). A node has a range of columns, and the same
// rows but the last, which joins it to the next node. So it has a null vector, which stands last among its right
// vectors, beside a unit vector for that row among its left ones. Only the nodes that end the matrix are square.
#include "ooc/device/cpu/lapack.hpp"
#include "solver/tree/merge.hpp"

namespace eigenstream {
namespace {

Matrix<double> identity_matrix(Index n) {
  Matrix<double> identity(n, n);
  for (Index i = 0; i < n; ++i) identity(i, i) = 1;
  return identity;
}

/// Rotates the extra column into each of the others in turn, until it is zero.
void chase_out_last_column(std::vector<double>& d, std::vector<double>& e, View<double> right_transposed) {
  const Index last = std::ssize(d) - 1;
  double bulge = last > 0 ? e[last - 1] : 0;
  for (Index i = last - 1; i >= 0; --i) {
    const double length = std::hypot(d[i], bulge);
    if (length < std::numeric_limits<double>::min()) break;
    const double c = d[i] / length;
    const double s = bulge / length;
    d[i] = length;
    if (i > 0) {
      bulge = -s * e[i - 1];
      e[i - 1] *= c;
    }
    for (Index j = 0; j <= last; ++j) {
      const double old = right_transposed(i, j);
      right_transposed(i, j) = c * old + s * right_transposed(last, j);
      right_transposed(last, j) = c * right_transposed(last, j) - s * old;
    }
  }
  d[last] = 0;
}

}  // namespace

Leaf solve_bidiagonal_leaf(const Diagonals& matrix, Range columns) {
  const Index size = columns.size();
  const Index rows = columns.end == std::ssize(matrix.diagonal) ? size : size - 1;
  Leaf leaf{{matrix.diagonal.begin() + columns.begin, matrix.diagonal.begin() + columns.end},
            {identity_matrix(size), identity_matrix(size)}};
  std::vector<double> e(matrix.off_diagonal.begin() + columns.begin, matrix.off_diagonal.begin() + columns.end);
  Matrix<double>& right = leaf.vectors.right;
  if (rows < size) chase_out_last_column(leaf.values, e, right.view());
  if (rows > 0) {
    cpu::solve_bidiagonal(leaf.values.data(), e.data(), leaf.vectors.left.view().corner(rows, rows),
                          right.view().corner(rows, size));
  }
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i < j; ++i) std::swap(right(i, j), right(j, i));
  }
  return leaf;
}

/// As LAPACK's dlasd2. In its children's vectors the node is diag(d) with the row z in place of the first child's zero.
MergeNode deflate_bidiagonal(const Diagonals& matrix, Merge& merge) {
  const Range rows = merge.rows;
  const Index zero = merge.middle - 1;
  const Index null = rows.end < std::ssize(matrix.diagonal) ? rows.end - 1 : -1;
  const double alpha = matrix.diagonal[zero];
  const double beta = matrix.off_diagonal[zero];

  // Each node has its own scale, since its squares must not underflow.
  double largest = std::max({std::fabs(alpha), std::fabs(beta), std::numeric_limits<double>::denorm_min()});
  for (Index i = rows.begin; i < rows.end; ++i) largest = std::max(largest, merge.d(i));
  const double unit = std::ldexp(1.0, std::ilogb(largest));
  for (Index i = rows.begin; i < rows.end; ++i) {
    merge.d(i) /= unit;
    merge.z(i) *= (i < merge.middle ? alpha : beta) / unit;
  }
  const double tolerance = 4 * std::numeric_limits<double>::epsilon() * (largest / unit);

  if (null >= 0) merge.rotate(null, zero);
  if (std::fabs(merge.z(zero)) <= tolerance) merge.z(zero) = tolerance;
  merge.kept.push_back(zero);
  for (const Index q : merge.ascending()) {
    if (q == zero || q == null) continue;
    if (std::fabs(merge.z(q)) <= tolerance) {
      merge.deflated.push_back(q);
      continue;
    }
    if (merge.kept.back() != zero) merge.deflate_last_if_close(q, tolerance);
    merge.kept.push_back(q);
  }
  if (null >= 0) merge.deflated.push_back(null);
  if (merge.kept.size() > 1) merge.d(merge.kept[1]) = std::max(merge.d(merge.kept[1]), tolerance / 2);

  double rho = 0;
  for (const Index i : merge.kept) rho += merge.z(i) * merge.z(i);
  for (const Index i : merge.kept) merge.z(i) /= std::sqrt(rho);
  return merge.finish(rho, unit);
}

}  // namespace eigenstream
