#include "solver/modes/sparse_method.hpp"

#include <fmt/core.h>

#include <utility>

#include "ooc/core/units.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/modes/sparse_job.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

constexpr const char* stance_piece = "sparse stance";

/// Of the typical ratio. It is far above the rounding errors of a free structure's stiffness, and below most
/// structures' lowest modes.
constexpr double first_shift = 1e-8;
constexpr double shift_growth = 1e3;

HermitianInput surveyed(const SolverJob& job, const Source& source) {
  return job.context.stage(
      stage::load, [&] { return HermitianInput(job.context.workers(), source, job.triangle, job.problem.type); });
}

void require_enough_mass(const sparse::Survey& b, Index count) {
  const std::string& name = b.source.info().name;
  if (b.least_diagonal < 0) {
    const auto negative = std::ranges::min_element(b.diagonal);
    throw usage_error(fmt::format("{} is not positive definite: its diagonal entry {}, counted from 1, is {}", name,
                                  negative - b.diagonal.begin() + 1, *negative),
                      "check that it is the mass or overlap matrix");
  }
  const Index massive = std::ranges::count_if(b.diagonal, [](double entry) { return entry > 0; });
  if (massive < count) {
    throw usage_error(fmt::format("{} eigenvalues were asked for, but {} is zero in all but {} rows, so the pair has "
                                  "no more finite ones than that",
                                  count, name, massive),
                      "ask for fewer");
  }
}

SolverResult solve_on_either_route(SparseJob& sparse) {
  // The largest value of a pencil is seldom more than a few times the typical ratio.
  ShiftLadder ladder = sparse.sign > 0 ? sparse.shifts_from_zero() : ShiftLadder{.margin = 4 * sparse.ratio};
  if (sparse.b) require_enough_mass(sparse.b->survey(), sparse.wanted.size());
  if (!sparse.b && sparse.stance.factored == 0) {
    if (auto result = solve_with_products(sparse, ladder)) return *std::move(result);
  }
  return solve_with_factor(sparse, ladder);
}

}  // namespace

SparseJob::SparseJob(const SolverJob& given)
    : job(given),
      solve(job),
      a(surveyed(job, job.input)),
      b(job.overlap != nullptr ? std::optional(surveyed(job, job.overlap->matrix)) : std::nullopt),
      wanted(requested_indices(job.problem.n, job.subset)),
      sign(job.subset.kind == Subset::Kind::largest ? -1 : 1),
      ratio(typical_ratio(a.survey(), b ? &b->survey() : nullptr)),
      goal(goal_of(job)) {
  solve.also_save([this] { solve.put(stance_piece, stance); });
  if (!solve.resumes(Phase::iterations) || !solve.store().contains(stance_piece)) return;
  stance = solve.read<Stance>(stance_piece);
  saved_route_ = stance.factored != 0 ? Route::factor : Route::products;
}

InvertedPencil& SparseJob::pencil() {
  if (pencil_) return *pencil_;
  return pencil_.emplace(job.context, a.survey(), b ? &b->survey() : nullptr,
                         problem_on(Route::factor, job.problem).type,
                         wanted.size() + widest_block(Route::factor, wanted.size()));
}

KrylovSizes SparseJob::sizes(Route route, Index rows, Index reserved) {
  Context& context = job.context;
  Communicator& workers = context.workers();
  const Index longest = std::llround(workers.max(static_cast<double>(rows)));
  const Index room = -std::llround(workers.max(static_cast<double>(reserved - context.scheduler().cache_bytes())));
  if (const auto found = sparse_sizes(route, job.problem, wanted.size(), longest, context.resources().kind, room))
    return *found;
  throw Obstacle(fmt::format("the device budget leaves {} for vectors of {} rows, too little for the iteration's basis",
                             format_bytes(std::max<Index>(room, 0)), longest),
                 "raise --device-memory, or use more devices");
}

void SparseJob::resume(Krylov& krylov, Route route) {
  if (std::exchange(saved_route_, std::nullopt) == route) iterations = resume_iteration(solve, krylov);
}

ShiftLadder SparseJob::shifts_from_zero() const { return {.margin = first_shift * ratio, .growth = shift_growth}; }

void SparseJob::log(const std::string& line) const {
  if (job.checkpoints != nullptr && job.leads()) job.checkpoints->log(line);
}

std::optional<SolverResult> solve_sparse_modes(const SolverJob& job) {
  SparseJob sparse(job);
  std::string trouble;
  try {
    SolverResult result = solve_on_either_route(sparse);
    if (result.check.passed || !job.plan.fallback) return result;
    trouble = result.check.cause.empty() ? "the sparse method's result failed its check" : result.check.cause;
  } catch (const Obstacle& obstacle) {
    if (!job.plan.fallback) throw;
    trouble = obstacle.cause;
  }
  sparse.log(trouble + ", so the run starts again and makes the matrix dense");
  return std::nullopt;
}

}  // namespace eigenstream
