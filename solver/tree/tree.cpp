#include "solver/tree/tree.hpp"

#include <numeric>

#include "ooc/core/error.hpp"
#include "ooc/device/launch.hpp"
#include "solver/tree/deflation.hpp"
#include "solver/tree/leaves.hpp"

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

/// Solves the secular equations of one level after another, from the fields that deflation fills in on worker 0.
class SecularSolver {
 public:
  SecularSolver(Context& context, Index n) : context_(context), buffers_(context, n), table_(n, field::count) {
    least_shared_ =
        static_cast<Index>(context.workers().max(static_cast<double>(least_shared_order(context.resources().kind))));
  }

  View<double> table() { return table_.view(); }

  /// Collective. Without `weights` it finds the roots alone.
  template <bool squared>
  void solve(Index depth, bool weights) {
    Communicator& workers = context_.workers();
    const bool shared = workers.size() > 1 && table_.rows() >> depth >= least_shared_;
    if (!shared && workers.rank() != 0) return;
    share_ = shared ? RowShare{workers.rank(), workers.size()} : RowShare{};
    for (const Range fields : {Range{field::pole, field::origin}, Range{field::coupling, field::count}}) {
      if (shared) workers.broadcast(std::as_writable_bytes(entries(fields)), 0);
      context_.put(table().col_range(fields), buffers_.table.col_range(fields));
    }

    const Range roots{field::origin, field::weight};
    run<kernels::SecularRoots<squared>>(std::ldexp(0.5, -narrow(depth)));
    if (!weights) return collect(roots);
    if (shared) exchange(roots);
    run<kernels::SecularWeights<squared>>(0);
    if (shared) exchange({field::weight, field::inverse_norm});
    run<kernels::SecularNorms<squared>>(0);
    collect({shared ? field::inverse_norm : field::origin, field::source});
    collect({field::left_inverse_norm, field::coupling});
  }

 private:
  std::span<double> entries(Range fields) {
    return {&table_(0, fields.begin), static_cast<std::size_t>(table_.rows() * fields.size())};
  }

  template <class Kernel>
  void run(double progress) {
    const Index rows = ceil_div(table_.rows() - share_.first, share_.stride);
    const auto work = [&](Queue& queue) {
      launch(queue, queue.kind() == DeviceKind::cuda ? Extent{WarpLanes::on_gpu, rows} : Extent{rows},
             Kernel{buffers_.table, share_});
    };
    context_.scheduler().run(Task{{}, work, progress});
  }

  /// Brings these fields of every row to the host. Each comes from one worker, so their sum is exact.
  void collect(Range fields) {
    context_.get(buffers_.table.col_range(fields), table().col_range(fields));
    if (share_.stride == 1) return;
    for (Index i = 0; i < table_.rows(); ++i) {
      if (i % share_.stride == share_.first) continue;
      for (Index f = fields.begin; f < fields.end; ++f) table_(i, f) = 0;
    }
    context_.workers().all_reduce(entries(fields), Reduction::sum);
  }

  void exchange(Range fields) {
    collect(fields);
    context_.put(table().col_range(fields), buffers_.table.col_range(fields));
  }

  Context& context_;
  Allocated<TreeBuffers> buffers_;
  Matrix<double> table_;
  Index least_shared_ = 0;
  RowShare share_;
};

std::span<Index> sort_rows(const Frontier& frontier, Range rows) {
  const std::span order(frontier.ascending + rows.begin, rows.size());
  std::iota(order.begin(), order.end(), rows.begin);
  // The values come in a few ascending runs, which suit a merge sort.
  std::ranges::stable_sort(order, {}, [&](Index i) { return frontier.values[i]; });
  return order;
}

std::vector<MergeNode> deflate_level(const Diagonals& matrix, bool singular, Index depth, const Frontier& frontier,
                                     View<double> table) {
  const auto children = tree_nodes(table.rows, depth + 1);
  std::vector<MergeNode> nodes(children.size() / 2);
  in_parallel(std::ssize(nodes), [&](Index node) {
    const Range rows{children[2 * node].begin, children[2 * node + 1].end};
    const Index middle = children[2 * node].end;
    sort_rows(frontier, rows);
    Merge merge(rows, middle, frontier, table);
    if (singular) {
      merge.deflate_bidiagonal(matrix.diagonal[middle - 1], matrix.off_diagonal[middle - 1], rows.end == table.rows);
    } else {
      merge.deflate_tridiagonal(matrix.off_diagonal[middle - 1]);
    }
    nodes[node] = {rows, merge.kept(), merge.rotations()};
  });
  return nodes;
}

void advance_frontier(View<const double> table, bool singular, const Frontier& frontier) {
  for (Index i = 0; i < table.rows; ++i) {
    frontier.advance(table, singular, i);
    if (!std::isfinite(frontier.values[i])) throw Error(ExitCode::check, "a secular equation gave NaN or Inf");
  }
}

void solve_leaves(const ProblemSize& problem, const Diagonals& matrix, Index depth, const Frontier& frontier,
                  Tree& tree) {
  const auto leaves = tree_nodes(problem.n, depth);
  for (const Side side : problem.sides())
    tree.leaves[side] = Matrix<double>(problem.n, ceil_div(problem.n, Index{1} << depth));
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
}

/// Collective. Worker 0 gets the tree, and the others only help with its secular equations.
Tree build_tree(Context& context, const ProblemSize& problem, Diagonals matrix, Index leaf) {
  const Index n = problem.n;
  const bool vectors = problem.vectors > 0;
  const bool singular = problem.singular();
  Index depth = n > 1 ? 1 : 0;
  while (ceil_div(n, Index{1} << depth) > leaf) ++depth;
  SecularSolver secular(context, n);
  const auto solve = [&] {
    singular ? secular.solve<true>(depth, vectors || depth > 0) : secular.solve<false>(depth, vectors || depth > 0);
  };
  if (context.workers().rank() != 0) {
    while (depth-- > 0) solve();
    return {};
  }

  const int exponent = normalize(matrix);
  Tree tree;
  Matrix<double> numbers(n, Frontier::number_columns);
  Matrix<Index> lists(n, Frontier::list_columns);
  const Frontier frontier(numbers.view(), lists.view());
  solve_leaves(problem, matrix, depth, frontier, tree);
  while (depth-- > 0) {
    MergeLevel level{deflate_level(matrix, singular, depth, frontier, secular.table()), {}};
    solve();
    advance_frontier(secular.table(), singular, frontier);
    if (!vectors) continue;
    level.table = Matrix<double>(n, field::stored_count(singular));
    std::copy_n(secular.table().data, n * level.table.cols(), level.table.data());
    tree.levels.insert(tree.levels.begin(), std::move(level));
  }
  const std::span<Index> order = sort_rows(frontier, {0, n});
  if (singular) std::ranges::reverse(order);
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
  Tree tree = build_tree(context, problem, std::move(matrix), leaf);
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
