#include "solver/tree/saved_tree.hpp"

#include <fmt/core.h>

#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

std::string level_name(std::size_t level, const char* part) { return fmt::format("tree level {} {}", level, part); }

std::span<const std::byte> matrix_bytes(const Matrix<double>& matrix) {
  return std::as_bytes(std::span(matrix.data(), matrix.rows() * matrix.cols()));
}

Matrix<double> read_doubles(const CheckpointStore& store, const std::string& name, Index rows) {
  Matrix<double> matrix(rows, store.size(name) / (rows * Index{sizeof(double)}));
  store.read(name, std::as_writable_bytes(std::span(matrix.data(), rows * matrix.cols())));
  return matrix;
}

Tree restore_tree(const CheckpointStore& store, const ProblemSize& problem) {
  Tree tree{.values = store.read_vector<double>("tree values"), .order = store.read_vector<double>("tree order")};
  for (const Side side : problem.sides())
    tree.leaves[side] = read_doubles(store, sided("tree leaves", side), problem.n);
  for (std::size_t level = 0; store.contains(level_name(level, "nodes")); ++level) {
    tree.levels.push_back({store.read_vector<MergeNode>(level_name(level, "nodes")),
                           read_doubles(store, level_name(level, "table"), problem.n)});
  }
  return tree;
}

}  // namespace

Tree divide_and_conquer(Solve& solve, Diagonals matrix) {
  if (solve.resumes(Phase::vectors)) return restore_tree(solve.store(), solve.problem);
  return solve.context.stage(stage::divide_and_conquer, [&] {
    return divide_and_conquer(solve.context, solve.problem, std::move(matrix), solve.blocking().leaf);
  });
}

void save_tree(const Solve& solve, const Tree& tree) {
  solve.put_once("tree values", std::as_bytes(std::span(tree.values)));
  solve.put_once("tree order", std::as_bytes(std::span(tree.order)));
  for (const Side side : solve.problem.sides())
    solve.put_once(sided("tree leaves", side), matrix_bytes(tree.leaves[side]));
  for (std::size_t level = 0; level < tree.levels.size(); ++level) {
    solve.put_once(level_name(level, "nodes"), std::as_bytes(std::span(tree.levels[level].nodes)));
    solve.put_once(level_name(level, "table"), matrix_bytes(tree.levels[level].table));
  }
}

}  // namespace eigenstream
