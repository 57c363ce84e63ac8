// The iterative method: the block iteration on a dense matrix or on its data, and its result.
#include "solver/iterative/iterative.hpp"

#include <utility>

#include "solver/form/data_product.hpp"
#include "solver/iterative/dense_operators.hpp"
#include "solver/load/load.hpp"
#include "solver/methods/prepare.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

/// A matrix that is known only by its products, which are those of the matrix times the fingerprint's scale.
struct IteratedMatrix {
  EvenOperator& products;
  const Fingerprint& fingerprint;       ///< without probes, unless it is a pencil's
  std::function<void()> release;        ///< called after the last product; may be empty
  const Preparation* pencil = nullptr;  ///< of which the matrix is the standard form
};

/// Krylov methods speed up as they go, so it takes twice too slow a rate.
bool is_hopeless(std::span<const double> history, const Goal& goal) {
  constexpr Index span = 3;
  const Index done = std::ssize(history);
  if (done <= span + 1 || history.back() <= goal.bound) return false;
  const double rate = std::log(history[done - 1 - span] / history.back()) / span;
  return std::log(history.back() / goal.target) > 2 * rate * static_cast<double>(goal.most_iterations - done);
}

/// A pencil's residual can be that of its standard form times the overlap matrix's condition number.
Goal goal_for(const SolverJob& job, const Preparation* pencil) {
  Goal goal = goal_of(job);
  if (pencil == nullptr) return goal;
  const double reachable = std::min(goal.bound, accuracy_bound(job.problem.n, job.problem.type));
  goal.bound = std::max(goal.bound / pencil->condition(), reachable);
  goal.target = goal.bound / 4;
  return goal;
}

/// `values` are those of the scaled matrix.
void write_vectors(const SolverJob& job, const IteratedMatrix& matrix, const std::vector<double>& values,
                   const BySide<AnyView>& vectors, SolverResult& result) {
  // A pass over a pencil numbers its vectors by their places in the whole spectrum.
  const Range wanted = matrix.pencil != nullptr ? result.indices : Range{0, result.indices.size()};
  std::vector<double> spectrum(wanted.begin);
  spectrum.insert(spectrum.end(), values.begin(), values.end());
  SlabWriter writer(job.context,
                    matrix.pencil != nullptr
                        ? matrix.pencil->writer_job(spectrum, wanted)
                        : WriterJob{job.problem, matrix.fingerprint, spectrum, wanted, job.open_outputs(wanted.size())},
                    {.slab = wanted.size(), .panel = job.blocking().panel});
  const Range mine{0, job.leads() ? wanted.size() : 0};
  static_cast<void>(writer.write({vectors.right.col_range(mine), vectors.left.col_range(mine)}, wanted.begin));
  writer.finish(result);
}

std::optional<SolverResult> solve_by_products(const SolverJob& job, Solve& solve, const IteratedMatrix& matrix) {
  Context& context = job.context;
  const ProblemSize& problem = job.problem;
  Goal goal = goal_for(job, matrix.pencil);
  if (job.plan.fallback) goal.gives_up = [&](std::span<const double> history) { return is_hopeless(history, goal); };
  const Range wanted = requested_indices(problem.n, job.subset);
  SolverResult result{.indices = wanted, .check = {.bound = goal.bound}, .method = Method::iterative};
  Krylov krylov(context, problem, matrix.products, krylov_sizes(job.blocking()),
                {.count = wanted.size(), .first = job.subset.kind != Subset::Kind::largest});
  BySide<AnyView> vectors;
  Ending ending;
  context.stage(stage::iterations, [&] {
    ending = iterate(solve, krylov, goal, resume_iteration(solve, krylov));
    vectors = krylov.finish();
    if (job.verify != Verify::none && ending.complete) result.check.orthogonality = krylov.check();
    result.iteration = {ending.iterations, krylov.passes(), krylov.residuals()};
  });
  result.check.residual = worst_of(krylov.residuals());
  judge_iteration(ending, accuracy_bound(problem.rows(), problem.type), result.check);
  if (!result.check.passed && job.plan.fallback) return std::nullopt;

  const Invariants& invariants = matrix.fingerprint.invariants;
  const std::vector<double> values = krylov.values();
  result.norm = krylov.norm() / invariants.scale;
  result.frobenius = static_cast<long double>(invariants.frobenius) / invariants.scale;
  require_representable(result.norm, problem.type);
  for (const double value : values) result.values.push_back(rounded_to(problem.type, value / invariants.scale));
  result.lowest = std::ranges::min(krylov.ritz_values()) / invariants.scale;
  result.highest = std::ranges::max(krylov.ritz_values()) / invariants.scale;
  if (matrix.pencil != nullptr) {
    const bool passed = result.check.passed;
    matrix.pencil->describe_pencil(result);
    result.check.bound = std::max(result.check.bound, goal_of(job).bound);
    result.check.passed = passed && result.check.residual <= result.check.bound;
  }
  if (!job.accepts(result) || problem.vectors == 0) return result;

  if (matrix.release) matrix.release();
  const Allocated<GatheredVectors> gathered(context, problem);
  for (const Side side : {Side::right, Side::left}) {
    if (problem.workers == 1) break;
    const AnyView whole = gathered.whole[side].col_range({0, wanted.size()});
    matrix.products.gather(side, std::exchange(vectors[side], whole), whole, [](int worker) { return worker == 0; });
  }
  write_vectors(job, matrix, values, vectors, result);
  return result;
}

std::optional<SolverResult> iterate_on_tiles(const SolverJob& job, Solve& solve, TiledMatrix& matrix,
                                             const Fingerprint& fingerprint, const Preparation* pencil = nullptr) {
  TiledOperator products(job.context, job.problem, matrix, job.blocking().tile, widest_block(job.blocking()));
  return solve_by_products(job, solve, {products, fingerprint, [&] { matrix.drop_before(job.problem.n); }, pencil});
}

/// The matrix is its data times their adjoint, and is never formed.
std::optional<SolverResult> iterate_on_data(const SolverJob& job, Solve& solve) {
  Context& context = job.context;
  const Index room =
      context.scheduler().cache_bytes() - iteration_bytes(job.problem, job.blocking(), context.resources().kind);
  DataProduct data(context, job.input, job.problem.type, widest_block(job.blocking()), room);
  WholeOperator products(context, job.problem, widest_block(job.blocking()),
                         [&](AnyView x, AnyView y, double share) { data.multiply(x, y, share); });
  return solve_by_products(job, solve, {products, {{.scale = as_formed(job.input)->scale()}}});
}

/// Only the iteration writes checkpoints, so a run that resumes it makes the standard form again.
std::optional<SolverResult> iterate_on_pencil(const SolverJob& job, Solve& solve) {
  Context& context = job.context;
  Solve unstoppable({context, job.problem, job.plan});
  Preparation preparation(job, unstoppable);
  TiledMatrix matrix = preparation.load();
  return iterate_on_tiles(job, solve, matrix, preparation.fingerprint(), &preparation);
}

}  // namespace

KrylovSizes krylov_sizes(const Blocking& blocking) {
  return {.width = blocking.width, .basis = blocking.basis, .tracked = blocking.width, .probes = probe_count};
}

std::optional<SolverResult> solve_iterative(const SolverJob& job) {
  Context& context = job.context;
  Solve solve(job);
  if (job.problem.formation.is_product()) return iterate_on_data(job, solve);
  if (job.overlap != nullptr) return iterate_on_pencil(job, solve);
  TiledMatrix matrix(context, job.problem, job.blocking().tile);
  Fingerprint fingerprint;
  const Solve::State resumed{solve.resumes(Phase::iterations) ? Phase::iterations : Phase::load, solve.start_column()};
  context.stage(stage::load, [&] {
    solve.read_input(job.input, resumed, [&](const Source& input) {
      fingerprint = load_matrix(context, input, job.problem, job.triangle, false, matrix);
    });
  });
  return iterate_on_tiles(job, solve, matrix, fingerprint);
}

}  // namespace eigenstream
