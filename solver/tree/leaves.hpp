// The leaves of divide and conquer, which LAPACK solves.
#pragma once

#include "solver/tree/tree.hpp"

namespace eigenstream {

struct Leaf {
  std::vector<double> values;
  BySide<Matrix<double>> vectors;
};

Leaf solve_tridiagonal_leaf(const Diagonals& matrix, Range rows);
Leaf solve_bidiagonal_leaf(const Diagonals& matrix, Range columns);

}  // namespace eigenstream
