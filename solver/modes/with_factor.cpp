// The route of shift and invert: where the shift belongs, when it moves, and the result.
//
// In this file θ is an eigenvalue of sign·A against B, so that the wanted ones are the smallest, and its distance is
// θ + σ. The operator's value for it is u over that distance.
#include <fmt/core.h>

#include "solver/iterative/orthonormal.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/modes/refine.hpp"
#include "solver/modes/sparse_job.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

constexpr int most_shifts = 8;

/// A ladder ends at this multiple of the largest ratio of the diagonals.
constexpr double hopeless_shift = 1e6;

/// The solves' rounding errors are relative to the operator's largest value. The shift moves away once that is this
/// many times the last wanted one, or early on for a gap that is this wide, as after a free structure's rigid modes.
constexpr double widest_range = 1e6;
constexpr double widest_gap = 1e4;
constexpr Index steps_to_see_a_gap = 3;

/// For each block of wanted values. Those that are lost in the solves' noise would never converge.
constexpr Index steps_to_see_all = 10;

/// A shift beyond this multiple of the first value would leave that too few digits.
constexpr double farthest_shift = 1e10;

/// The shift moves closer if its distance is this many times the spread of the tracked values.
constexpr double slow_distance = 10;
constexpr Index steps_to_see_the_spread = 6;

/// A value that is smaller than its distance needs a residual that is smaller by as much, down to this.
constexpr double least_residual = 1e-12;

/// Of the operator's norm: no residual gets below it.
constexpr double solve_noise = 32 * std::numeric_limits<double>::epsilon();

/// The true residual is measured against estimates from below of the norms. Where it still misses the tolerance, as it
/// can with a distant shift, a second attempt asks much more.
constexpr double room_for_true_residual = 0.25;
constexpr double second_strictness = 1e-3;

class FactorRoute {
 public:
  explicit FactorRoute(SparseJob& sparse)
      : sparse_(sparse),
        job_(sparse.job),
        context_(job_.context),
        working_(problem_on(Route::factor, job_.problem)),
        count_(sparse.wanted.size()) {}

  SolverResult run(ShiftLadder ladder) {
    InvertedPencil& pencil = *context_.stage(stage::factor, [&] { return &sparse_.pencil(); });
    const KrylovSizes sizes = sparse_.sizes(Route::factor, pencil.rows(Side::right).size(), 0);
    if (sparse_.stance.factored != 0) ladder = present_shift();
    for (int shifts = 1;; ++shifts) {
      context_.stage(stage::factor, [&] { climb(pencil, ladder); });
      Krylov krylov(context_, working_, pencil, sizes,
                    {.count = count_, .first = false, .unit = std::bind_front(&FactorRoute::unit, this)});
      std::optional<ShiftLadder> better;
      Goal goal = sparse_.goal;
      goal.target *= room_for_true_residual;
      goal.gives_up = [&](std::span<const double> history) {
        if (shifts < most_shifts) better = early_move(krylov, std::ssize(history));
        if (!better && std::ssize(history) >= steps_to_see_all * ceil_div(sizes.tracked, sizes.width))
          better = late_move(krylov);
        return better.has_value();
      };
      sparse_.resume(krylov, Route::factor);
      Ending ending =
          context_.stage(stage::iterations, [&] { return iterate(sparse_.solve, krylov, goal, sparse_.iterations); });
      sparse_.iterations = ending.iterations;
      sparse_.passes += krylov.passes();
      require_semidefinite(krylov);
      if (!better && ending.complete) better = late_move(krylov);
      if (better && shifts == most_shifts) ending.complete = false;
      if (better && shifts < most_shifts) {
        ladder = *better;
        continue;
      }
      const bool may_repeat =
          ending.complete && strictness_ == 1 && shifts < most_shifts && ending.iterations < goal.most_iterations;
      auto result = context_.stage(stage::check_and_write, [&] { return finish(pencil, krylov, ending, may_repeat); });
      if (result) return *std::move(result);
      strictness_ = second_strictness;
      ladder = present_shift();
    }
  }

 private:
  ShiftLadder present_shift() const { return {sparse_.stance.shift - sparse_.stance.unit, sparse_.stance.unit}; }
  double distance(double value) const { return sparse_.stance.unit / value; }
  double theta(double value) const { return distance(value) - sparse_.stance.shift; }
  const std::string& overlap_name() const { return (sparse_.b ? *sparse_.b : sparse_.a).survey().source.info().name; }

  /// The true residual is smaller than the operator's by the root of the condition number, by which the solves'
  /// errors also grow. So a tight tolerance asks that much less here.
  double unit(const Krylov& krylov, double value) const {
    const double bound = sparse_.goal.bound;
    const double gain = std::sqrt(std::max(1.0, sparse_.ratio * std::fabs(value) / sparse_.stance.unit));
    const double size = size_for_accuracy(theta(value), theta(krylov.ritz_values()[count_ - 1]));
    const double needed = std::max(value_accuracy, bound) * size / std::fabs(distance(value));
    const double share =
        std::min(std::clamp(value_accuracy / bound, 1.0, gain), std::fmax(needed, least_residual) / bound);
    const double own = strictness_ * std::fabs(value) * share;
    return std::max(own, solve_noise * krylov.norm() / (room_for_true_residual * sparse_.goal.target));
  }

  double largest_ratio() const {
    const sparse::Survey& a = sparse_.a.survey();
    if (!sparse_.b) return std::max(a.largest, sparse_.ratio);
    double largest = sparse_.ratio;
    for (std::size_t i = 0; i < a.diagonal.size(); ++i) {
      const double mass = sparse_.b->survey().diagonal[i];
      if (mass > 0) largest = std::max(largest, -sparse_.sign * a.diagonal[i] / mass);
    }
    return largest;
  }

  void climb(InvertedPencil& pencil, ShiftLadder ladder) {
    const double limit = std::max(hopeless_shift * largest_ratio(), ladder.margin);
    for (; ladder.margin <= limit && std::isfinite(ladder.margin); ladder.margin *= ladder.growth) {
      sparse_.stance = {.factored = 1, .shift = ladder.base + ladder.margin, .unit = ladder.margin};
      if (pencil.factor({.sign = sparse_.sign, .value = sparse_.stance.shift, .unit = ladder.margin})) return;
      ladder.growth = std::min(2 * ladder.growth, 1e3);
    }
    throw Obstacle(
        fmt::format("no multiple of {} makes {} definite, so the pair has no {} finite eigenvalue", overlap_name(),
                    sparse_.a.survey().source.info().name, sparse_.sign > 0 ? "smallest" : "largest"),
        sparse_.sign > 0 ? "check that every unknown has stiffness or mass, and eliminate any Lagrange multipliers"
                         : "check that the overlap matrix is positive definite");
  }

  void require_semidefinite(const Krylov& krylov) const {
    if (krylov.ritz_values().back() >= -std::sqrt(epsilon_of(job_.problem.type)) * krylov.norm()) return;
    throw Obstacle(overlap_name() + " is not positive definite: the iteration found a vector z with z'Bz < 0",
                   "check that it is the mass or overlap matrix");
  }

  /// At a tenth of this value's distance, or empty if that is too far for the first value.
  std::optional<ShiftLadder> away_for(const Krylov& krylov, double value, double share) const {
    const double first = theta(krylov.ritz_values().front());
    if (!(value > solve_noise * krylov.norm())) return std::nullopt;
    const double margin = share * distance(value);
    const double rigid = 1e3 * std::numeric_limits<double>::epsilon() * sparse_.ratio;
    if (margin > farthest_shift * std::max(std::fabs(first), rigid)) return std::nullopt;
    return ShiftLadder{-first, margin};
  }

  std::optional<ShiftLadder> early_move(const Krylov& krylov, Index steps) {
    const auto values = krylov.ritz_values();
    for (Index j = 1; steps >= steps_to_see_a_gap && !moved_away_ && j < count_; ++j) {
      if (values[j - 1] <= widest_gap * values[j]) continue;
      const auto ladder = away_for(krylov, values[j], 0.1);
      moved_away_ = ladder.has_value();
      return ladder;
    }
    const double last = values[krylov.sizes().tracked - 1];
    if (steps < steps_to_see_the_spread || !(last > 0)) return std::nullopt;
    const double spread = distance(last) - distance(values.front());
    const double margin =
        std::max(spread / 4, 1e-10 * std::max(std::fabs(theta(values.front())), 1e-3 * sparse_.ratio));
    if (distance(values.front()) <= slow_distance * std::max(spread, margin)) return std::nullopt;
    return ShiftLadder{-theta(values.front()), margin};
  }

  std::optional<ShiftLadder> late_move(const Krylov& krylov) {
    const auto values = krylov.ritz_values();
    const double last = values[count_ - 1];
    if (values.front() <= widest_range * last) return std::nullopt;
    // A value that is lost in the noise may only be far from a shift that is very close.
    const double seen = std::max(last, 1e3 * solve_noise * krylov.norm());
    moved_away_ = true;
    if (const auto ladder = away_for(krylov, seen, 100 / widest_range)) return ladder;
    const Index resolved =
        std::ranges::count_if(values, [&](double value) { return values.front() <= widest_range * value; });
    throw Obstacle(
        fmt::format("all but {} of the {} values asked for are infinite, or too large to be found with the first",
                    resolved, count_),
        "ask for fewer, or use --method direct");
  }

  /// Collective. Empty on all workers but the first.
  TruePairs pairs_of(InvertedPencil& pencil, Krylov& krylov) const {
    AnyMatrix tracked(job_.leads() ? working_.n : krylov.rows().size(), krylov.sizes().tracked, working_.type);
    const AnyView vectors = tracked.view();
    krylov.for_each_tracked([&](Range cols, AnyView block) { pencil.pencil_vectors(block, vectors.col_range(cols)); });
    if (!job_.leads()) return {};
    reverse_columns(vectors);
    std::optional<PencilDiagonals> diagonals;
    if (sparse_.b) diagonals = {sparse_.a.survey().diagonal, sparse_.b->survey().diagonal};
    const PairSource source{.a = pencil.a(),
                            .b = pencil.b(),
                            .diagonals = diagonals ? &*diagonals : nullptr,
                            .shift = sparse_.sign > 0 ? std::max(sparse_.stance.shift, 0.0) : 0,
                            .type = job_.problem.type};
    TruePairs pairs = true_pairs(source, vectors.col_range({0, count_}));
    if (is_single(source.type) || !refine_vectors(pencil, pairs, vectors)) return pairs;
    pairs = {};
    return true_pairs(source, vectors.col_range({0, count_}));
  }

  /// Empty if the residual is too large and the run may repeat.
  std::optional<SolverResult> finish(InvertedPencil& pencil, Krylov& krylov, const Ending& ending,
                                     bool may_repeat) const {
    const ProblemSize& problem = job_.problem;
    // The operator's values ascend, so the most accurate vector is the last.
    std::vector<double> errors = krylov.residuals();
    const std::vector<double> inverted = krylov.values();
    for (Index j = 0; j < count_; ++j) errors[j] *= unit(krylov, inverted[j]) / inverted[j] * distance(inverted[j]);
    if (sparse_.sign > 0) std::ranges::reverse(errors);
    TruePairs pairs = pairs_of(pencil, krylov);
    Communicator& workers = context_.workers();
    for (auto* list : {&pairs.values, &pairs.rounding, &pairs.residuals}) workers.broadcast(*list, 0);
    workers.broadcast(std::as_writable_bytes(std::span(&pairs.pass, 1)), 0);

    SolverResult result{
        .values = pairs.values, .indices = sparse_.wanted, .norm = pairs.pass.matrix_norm, .method = Method::sparse};
    for (Index j = 0; j < count_; ++j)
      result.errors.push_back(std::fabs(errors[j]) + pairs.rounding[j] +
                              epsilon_of(problem.type) * std::fabs(pairs.values[j]));
    if (sparse_.b) {
      result.norm = std::max(-pairs.values.front(), pairs.values.back());
      result.passes = {pairs.pass};
      result.matrix_norm = sparse_.a.survey().largest;
      result.overlap_norm = sparse_.b->survey().largest;
    }
    require_representable(std::max(-pairs.values.front(), pairs.values.back()), problem.type);
    const double direct_bound = accuracy_bound(problem.n, problem.type, result.condition());
    const bool by_tolerance = job_.plan.patience == 0 || job_.limits.tolerance;
    result.check = {.bound = by_tolerance ? sparse_.goal.bound : direct_bound,
                    .residual = worst_of(pairs.residuals),
                    .orthogonality = workers.max(pairs.orthogonality)};
    if (may_repeat && result.check.residual > result.check.bound) return std::nullopt;
    judge_iteration(ending, direct_bound, result.check);
    result.iteration = {.iterations = ending.iterations,
                        .passes = sparse_.passes,
                        .residuals = pairs.residuals,
                        .factor_bytes = pencil.bytes(),
                        .shift = -sparse_.sign * sparse_.stance.shift};
    if (problem.vectors == 0 || (!result.check.passed && job_.plan.fallback)) return result;
    Sink& sink = *job_.open_outputs(count_).front().sink;
    if (job_.leads()) sink.write(0, 0, pairs.vectors.view());
    return result;
  }

  SparseJob& sparse_;
  const SolverJob& job_;
  Context& context_;
  ProblemSize working_;
  Index count_;
  double strictness_ = 1;
  bool moved_away_ = false;
};

}  // namespace

SolverResult solve_with_factor(SparseJob& sparse, ShiftLadder ladder) { return FactorRoute(sparse).run(ladder); }

}  // namespace eigenstream
