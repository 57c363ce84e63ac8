// The route that only multiplies the matrix, through Chebyshev filters, and when it gives way to a factor.
#include <fmt/core.h>

#include "ooc/tiles/transfer.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/modes/sparse_job.hpp"
#include "solver/modes/sparse_operator.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

/// No residual needs to be below this many ε of the best value, or of the typical diagonal entry.
constexpr double rounding_residual = 1e3;

/// After this many steps, the lowest Ritz value of a stiffness matrix is positive and within this share of the norm.
constexpr Index steps_to_recognize = 7;
constexpr double stiff_share = 0.02;

/// More entries take long to order, so their products get all the patience first.
constexpr Index entries_quick_to_order = Index{1} << 25;

/// For each block of wanted vectors. More steps are allowed while they take less time than an ordering would.
constexpr Index least_patience = 30;

/// What products are taken to need for a stiffness matrix, when they are weighed against its factorization.
constexpr double steps_for_stiffness = 300;

/// Most of the time for a result in the caller's ordinary memory goes to its first touch, which all threads share here.
void write_rows(Context& context, AnyConstView vectors, Sink& sink, Index first_row) {
  const AnyView memory = sink.memory();
  if (memory.data == nullptr || context.device().is_pinned(memory.data))
    return static_cast<void>(write_from_device(context, vectors, sink, first_row, 0));
  constexpr Index rows_of_thread = 1 << 16;
  for (const auto& piece : context.staging().pieces(vectors.rows, vectors.cols, vectors.type)) {
    auto& slot = context.staging().next();
    wait_for(slot.free);
    const AnyView staged = slot.view(piece.rows.size(), piece.cols.size(), vectors.type);
    context.download(context.compute(), vectors(piece.rows, piece.cols), staged);
    context.compute().synchronize();
    const auto parts = split({0, staged.rows}, rows_of_thread);
#pragma omp parallel for schedule(static) if (parts.size() > 1)
    for (const Range rows : parts)
      convert(staged.row_range(rows), memory(rows + (first_row + piece.rows.begin), piece.cols));
  }
}

class ProductRoute {
 public:
  explicit ProductRoute(SparseJob& sparse)
      : sparse_(sparse),
        job_(sparse.job),
        survey_(sparse.a.survey()),
        scale_(std::ldexp(1.0, survey_.exponent)),
        matrix_(job_.context, survey_, job_.problem.type),
        krylov_(job_.context, job_.problem, matrix_,
                sparse.sizes(Route::products, survey_.share.size(), least_strip_bytes),
                {.count = sparse.wanted.size(),
                 .first = sparse.sign > 0,
                 .unit = [this](const Krylov& /*krylov*/, double value) { return unit(value); },
                 .rough = &matrix_,
                 .degree = filter_degree}) {}

  std::optional<SolverResult> run(ShiftLadder& ladder) {
    Context& context = job_.context;
    const Storage storage = context.stage(stage::load, [&] { return matrix_.load(true); });
    Goal goal = sparse_.goal;
    goal.gives_up = [this](std::span<const double> history) { return turning_ = turns_to_factor(std::ssize(history)); };
    SolverResult result{.indices = sparse_.wanted, .check = {.bound = goal.bound}, .method = Method::sparse};
    Ending ending;
    AnyView vectors;
    context.stage(stage::iterations, [&] {
      sparse_.resume(krylov_, Route::products);
      ending = iterate(sparse_.solve, krylov_, goal, sparse_.iterations);
      if (turning_) return;
      vectors = krylov_.finish().right;
      result.check.orthogonality = krylov_.check();
    });
    sparse_.iterations = ending.iterations;
    sparse_.passes += krylov_.passes();
    if (turning_) {
      ladder = next_shifts();
      return std::nullopt;
    }
    describe(ending, storage, result);
    if (job_.problem.vectors > 0 && (result.check.passed || !job_.plan.fallback))
      context.stage(stage::check_and_write, [&] { write(vectors); });
    return result;
  }

 private:
  double unit(double value) const {
    const auto ritz = krylov_.ritz_values();
    const double size = size_for_accuracy(value, ritz[sparse_.wanted.size() - 1]);
    const double bound = sparse_.goal.bound;
    const double rounding =
        rounding_residual * epsilon_of(job_.problem.type) * std::max(sparse_.ratio * scale_, std::fabs(ritz.front()));
    return std::min(krylov_.norm(), std::max({size, value_accuracy * size / bound, rounding / bound}));
  }

  bool looks_stiff() const {
    const double lowest = krylov_.ritz_values().front() / krylov_.norm();
    return sparse_.sign > 0 && lowest < stiff_share && lowest > -1e3 * epsilon_of(job_.problem.type);
  }

  /// Collective.
  bool turns_to_factor(Index steps) {
    if (!obstacle_.empty()) return false;
    const Machine& machine = job_.plan.machine;
    const KrylovSizes& sizes = krylov_.sizes();
    const double step = product_step_seconds(machine, job_.problem, survey_.entries, sizes.width);
    const Index patience = std::max(least_patience * ceil_div(sizes.tracked, sizes.width),
                                    static_cast<Index>(ordering_seconds(survey_.entries) / step));
    const bool slow = steps >= std::min(patience, sparse_.goal.most_iterations / 2) && steps >= steps_to_recognize;
    if (!slow && (steps < steps_to_recognize || survey_.entries > entries_quick_to_order || !looks_stiff()))
      return false;
    try {
      const double seconds = factor_seconds(machine, sparse_.pencil().flops());
      // A slow iteration goes on until it has taken as long as the factorization would.
      return seconds <= step * std::max(steps_for_stiffness, static_cast<double>(steps));
    } catch (const Obstacle& obstacle) {
      obstacle_ = obstacle.what();
      sparse_.log(fmt::format("the iteration goes on without a factor, which may be slow: {}", obstacle_));
      return false;
    }
  }

  ShiftLadder next_shifts() const {
    if (looks_stiff()) return sparse_.shifts_from_zero();
    const auto ritz = krylov_.ritz_values();
    const double spread = std::fabs(ritz[krylov_.sizes().tracked - 1] - ritz.front());
    return {.base = -sparse_.sign * ritz.front() / scale_,
            .margin = std::max(spread, std::sqrt(epsilon_of(job_.problem.type)) * krylov_.norm()) / scale_};
  }

  void describe(const Ending& ending, Storage storage, SolverResult& result) const {
    const ProblemSize& problem = job_.problem;
    result.norm = krylov_.norm() / scale_;
    require_representable(result.norm, problem.type);
    std::vector<double> residuals = krylov_.residuals();
    for (const double value : krylov_.values()) {
      double& residual = residuals[result.values.size()];
      if (residual != 0) residual *= unit(value) / krylov_.norm();
      result.errors.push_back(std::max(residual, epsilon_of(problem.type)) * result.norm);
      result.values.push_back(rounded_to(problem.type, value / scale_));
    }
    result.check.residual = worst_of(residuals);
    judge_iteration(ending, accuracy_bound(problem.n, problem.type), result.check);
    if (!result.check.cause.empty() && !obstacle_.empty()) result.check.fix = "a factor would help, but " + obstacle_;
    result.iteration = {.iterations = ending.iterations,
                        .passes = sparse_.passes,
                        .residuals = std::move(residuals),
                        .storage = std::string(storage_choices.name_of(storage))};
  }

  void write(AnyView vectors) const {
    Context& context = job_.context;
    Queue& queue = context.compute();
    Sink& sink = *job_.open_outputs(vectors.cols).front().sink;
    const Allocated<Phases> phases(context, vectors.cols, vectors.type,
                                   Phases::stripes_for(queue.kind(), vectors.rows));
    phases.clear(queue);
    if (!vectors.empty()) phases.observe(queue, vectors, survey_.share.begin);
    phases.agree(context);
    phases.apply(queue, vectors, survey_.share.begin);
    if (!vectors.empty()) write_rows(context, vectors, sink, survey_.share.begin);
    context.device().synchronize();
  }

  SparseJob& sparse_;
  const SolverJob& job_;
  const sparse::Survey& survey_;
  double scale_;
  SparseOperator matrix_;
  Krylov krylov_;
  bool turning_ = false;
  std::string obstacle_;
};

}  // namespace

std::optional<SolverResult> solve_with_products(SparseJob& sparse, ShiftLadder& ladder) {
  return ProductRoute(sparse).run(ladder);
}

}  // namespace eigenstream
