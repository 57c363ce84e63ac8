#include "solver/tree/leaves.hpp"

#include "ooc/device/cpu/lapack.hpp"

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

/// The matrix is torn at every leaf's edge: T = diag(T₁, T₂) + |e|·u·uᵀ with u = (last of T₁, sign(e)·first of T₂).
Leaf solve_tridiagonal_leaf(const Diagonals& matrix, Range rows) {
  Leaf leaf{{matrix.diagonal.begin() + rows.begin, matrix.diagonal.begin() + rows.end}, {{rows.size(), rows.size()}}};
  std::vector<double> off_diagonal(matrix.off_diagonal.begin() + rows.begin, matrix.off_diagonal.begin() + rows.end);
  if (rows.begin > 0) leaf.values.front() -= std::fabs(matrix.off_diagonal[rows.begin - 1]);
  leaf.values.back() -= std::fabs(off_diagonal.back());
  cpu::solve_tridiagonal(leaf.values.data(), off_diagonal.data(), leaf.vectors.right.view());
  return leaf;
}

/// Of an upper bidiagonal matrix (Gu and Eisenstat). A node has a range of columns, and the same rows but the last,
/// which joins it to the next node. So it has a null vector, which stands last among its right vectors, beside a unit
/// vector for that row among its left ones. Only the nodes that end the matrix are square.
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

}  // namespace eigenstream
