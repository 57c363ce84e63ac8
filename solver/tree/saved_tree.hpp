// Divide and conquer as a stage of a solve, and its tree in a checkpoint.
#pragma once

#include "solver/state/solve.hpp"
#include "solver/tree/tree.hpp"

namespace eigenstream {

/// Collective. A checkpoint's tree is never made again: one that rounds differently gives vectors that are not
/// orthogonal to the finished ones.
Tree divide_and_conquer(Solve& solve, Diagonals matrix);

/// On one worker.
void save_tree(const Solve& solve, const Tree& tree);

}  // namespace eigenstream
