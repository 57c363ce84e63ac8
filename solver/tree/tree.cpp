#include "solver/tree/tree.hpp"

#include "ooc/core/error.hpp"
#include "ooc/device/launch.hpp"
#include "solver/tree/merge.hpp"

namespace eigenstream {
namespace {

template <class Work>
void in_parallel(Index count, const Work& work) {
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) if (count > 1)
  for (Index i = 0; i < count; ++i) failure.guard([&] { work(i); });
  failure.rethrow();
}

/// Brings the largest entry to [1, 2), which the deflation tolerance assumes, and returns the exponent taken out.
int normalize(Diagonals& matrix) {
  double largest = 0;
  for (const auto* entries : {&matrix.diagonal, &matrix.off_diagonal}) {
    for (const double entry : *entries) {
      if (!std::isfinite(entry)) throw Error(ExitCode::check, "the reduction of the matrix gave NaN or Inf");
      largest = std::max(largest, std::fabs(entry));
    }
  }
  const int exponent = largest == 0 ? 0 : std::ilogb(largest);
  for (auto* entries : {&matrix.diagonal, &matrix.off_diagonal}) {
    for (double& entry : *entries) entry = std::ldexp(entry, -exponent);
  }
  return exponent;
}

template <bool squared>
void solve_level(Queue& queue, View<double> table, bool weights) {
  const Extent rows = queue.kind() == DeviceKind::cuda ? Extent{Lanes::on_gpu, table.rows} : Extent{table.rows};
  launch(queue, rows, kernels::SecularRoots<squared>{table});
  if (!weights) return;
  launch(queue, rows, kernels::SecularWeights<squared>{table});
  launch(queue, rows, kernels::SecularNorms<squared>{table});
}

MergeLevel merge_level(Context& context, const Diagonals& matrix, bool singular, Index depth, bool weights,
                       Frontier& frontier, View<double> table, View<double> on_device) {
  const Index n = on_device.rows;
  const auto children = tree_nodes(n, depth + 1);
  MergeLevel level{std::vector<MergeNode>(children.size() / 2), Matrix<double>(n, field::stored_count(singular))};
  in_parallel(std::ssize(level.nodes), [&](Index node) {
    Merge merge({children[2 * node].begin, children[2 * node + 1].end}, children[2 * node].end, frontier, table);
    level.nodes[node] = singular ? deflate_bidiagonal(matrix, merge) : deflate_tridiagonal(matrix, merge);
  });

  context.put(table, on_device);
  const auto solve = singular ? solve_level<true> : solve_level<false>;
  context.scheduler().run(
      Task{{}, [&](Queue& queue) { solve(queue, on_device, weights); }, std::ldexp(0.5, -narrow(depth))});
  context.get(on_device, table);
  for (Index i = 0; i < n; ++i) {
    const double origin = table(i, field::origin);
    const double offset = table(i, field::offset);
    const double root = singular && offset != 0 ? std::sqrt(origin * origin + offset) : origin + offset;
    frontier.values[i] = root * table(i, field::unit);
    frontier.first_row[i] = table(i, field::merged_first_row);
    frontier.last_row[i] = table(i, field::merged_last_row);
    if (!std::isfinite(root)) throw Error(ExitCode::check, "a secular equation gave NaN or Inf");
  }
  std::copy_n(table.data, n * level.table.cols(), level.table.data());
  return level;
}

Frontier solve_leaves(const ProblemSize& problem, const Diagonals& matrix, Index depth, Tree& tree) {
  const auto leaves = tree_nodes(problem.n, depth);
  for (const Side side : problem.sides())
    tree.leaves[side] = Matrix<double>(problem.n, ceil_div(problem.n, Index{1} << depth));
  Frontier frontier{matrix.diagonal, matrix.diagonal, matrix.diagonal};
  in_parallel(std::ssize(leaves), [&](Index leaf) {
    const Range rows = leaves[leaf];
    const Index size = rows.size();
    const Leaf solved = problem.singular() ? solve_bidiagonal_leaf(matrix, rows) : solve_tridiagonal_leaf(matrix, rows);
    for (Index j = 0; j < size; ++j) {
      frontier.values[rows.begin + j] = solved.values[j];
      frontier.first_row[rows.begin + j] = solved.vectors.right(0, j);
      frontier.last_row[rows.begin + j] = solved.vectors.right(size - 1, j);
    }
    for (const Side side : problem.sides())
      convert(solved.vectors[side].view(), tree.leaves[side].view()(rows, {0, size}));
  });
  return frontier;
}

Tree build_tree(Context& context, const ProblemSize& problem, Diagonals matrix, Index leaf) {
  const Index n = problem.n;
  const bool vectors = problem.vectors > 0;
  const int exponent = normalize(matrix);
  Index depth = n > 1 ? 1 : 0;
  while (ceil_div(n, Index{1} << depth) > leaf) ++depth;

  Tree tree;
  Frontier frontier = solve_leaves(problem, matrix, depth, tree);
  const Allocated<TreeBuffers> buffers(context, n);
  Matrix<double> table(n, field::count);
  while (depth-- > 0) {
    MergeLevel level = merge_level(context, matrix, problem.singular(), depth, vectors || depth > 0, frontier,
                                   table.view(), buffers.table);
    if (vectors) tree.levels.insert(tree.levels.begin(), std::move(level));
  }
  std::vector<Index> order = frontier.ascending({0, n});
  if (problem.singular()) std::ranges::reverse(order);
  for (const Index row : order) {
    tree.values.push_back(std::ldexp(frontier.values[row], exponent));
    if (vectors) tree.order.push_back(static_cast<double>(row));
  }
  return tree;
}

void share_matrix(Communicator& workers, Matrix<double>& matrix) {
  std::vector<Index> shape{matrix.rows(), matrix.cols()};
  workers.broadcast(shape, 0);
  if (workers.rank() != 0) matrix = Matrix<double>(shape[0], shape[1]);
  workers.broadcast(std::as_writable_bytes(std::span(matrix.data(), shape[0] * shape[1])), 0);
}

}  // namespace

std::vector<Range> tree_nodes(Index n, Index depth) {
  std::vector<Range> nodes(std::size_t{1} << depth);
  for (Index i = 0; i < std::ssize(nodes); ++i) nodes[i] = {(i * n) >> depth, ((i + 1) * n) >> depth};
  return nodes;
}

Tree divide_and_conquer(Context& context, const ProblemSize& problem, Diagonals matrix, Index leaf) {
  Communicator& workers = context.workers();
  Tree tree = workers.rank() == 0 ? build_tree(context, problem, std::move(matrix), leaf) : Tree{};
  workers.broadcast(tree.values, 0);
  workers.broadcast(tree.order, 0);
  for (const Side side : problem.sides()) share_matrix(workers, tree.leaves[side]);
  tree.levels.resize(static_cast<std::size_t>(workers.max(static_cast<double>(tree.levels.size()))));
  for (MergeLevel& level : tree.levels) {
    workers.broadcast(level.nodes, 0);
    share_matrix(workers, level.table);
  }
  return tree;
}

}  // namespace eigenstream
