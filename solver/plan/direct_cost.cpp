#include "solver/plan/direct_cost.hpp"

#include <bit>

#include "solver/chase/cost.hpp"
#include "solver/form/cost.hpp"
#include "solver/load/load.hpp"
#include "solver/overlap/cost.hpp"
#include "solver/tall/tall.hpp"
#include "solver/to_band/cost.hpp"
#include "solver/tree/cost.hpp"
#include "solver/tree/tree.hpp"
#include "solver/vectors/cost.hpp"

namespace eigenstream {
namespace {

/// `ends` includes the loading and the writing.
SolverPlan add_up_stages(const ProblemSize& problem, const Blocking& blocking, const Machine& machine, bool ends) {
  CostModel model(problem, blocking, machine, Method::direct);
  const DirectFootprint needs = direct_footprint(problem, blocking);
  estimate_overlap_factor(model);
  if (ends) estimate_load(model, needs.dense_to_band);
  estimate_standard_form(model);
  estimate_to_band(model, needs.dense_to_band);
  estimate_narrowing(model, needs.narrow_band);
  estimate_chase(model, needs.tridiagonal);
  estimate_tree(model);
  estimate_vectors(model, needs.slabs, ends);
  return model.finish();
}

Index direct_checkpoint_bytes(const ProblemSize& problem, const Blocking& sizes) {
  const Index n = problem.n;
  const Index sides = std::ssize(problem.sides());
  const auto triangle = [&](Index step) { return n * (n + std::min(n, step)) / 2; };
  const Index matrix = problem.singular() ? problem.long_side * n : triangle(std::max(sizes.tile, sizes.block));
  const Index reflectors = sides * (sizes.wide_band > sizes.band ? 3 : 2) * triangle(sizes.block) +
                           (problem.keeps(Side::left) ? (problem.long_side - n) * n : 0);
  const Index band = (n + sizes.wide_band) * (sizes.wide_band + 1);
  const Index factor = problem.generalized ? triangle(sizes.panel) : 0;
  const Index entries = factor + std::max(2 * matrix + band, reflectors + 7 * band);
  const Index levels = std::bit_width(static_cast<std::uint64_t>(n));
  const Index tree = sides > 0 ? n * (sides * sizes.leaf + field::stored_count(problem.singular()) * levels) : 0;
  const Index probes = 4 * probe_count * (n + problem.long_side + (problem.generalized ? n : 0));
  return (entries + probes) * size_of(problem.type) + tree * Index{sizeof(double)};
}

}  // namespace

DirectFootprint direct_footprint(const ProblemSize& problem, const Blocking& blocking) {
  DirectFootprint needs{.overlap = overlap_footprint(problem, blocking), .slabs = vectors_footprint(problem, blocking)};
  if (problem.resume.phase <= Phase::dense_to_band) {
    needs.dense_to_band = to_band_footprint(problem, blocking);
    needs.dense_to_band.workspace = std::max(needs.dense_to_band.workspace, load_bytes(problem, blocking.tile));
  }
  if (problem.resume.phase <= Phase::narrow_band) needs.narrow_band = narrowing_footprint(problem, blocking);
  if (problem.resume.phase < Phase::vectors) {
    needs.tridiagonal = chase_footprint(problem, blocking);
    needs.tree = {measure<TreeBuffers>(problem.n), 0};
  }
  for (auto* stage : {&needs.dense_to_band, &needs.narrow_band, &needs.tridiagonal, &needs.tree, &needs.slabs}) {
    stage->workspace += problem.reserved;
  }
  return needs;
}

SolverPlan estimate_direct(const ProblemSize& problem, const Blocking& blocking, const Machine& machine) {
  if (problem.singular() && blocking.panel > 0)
    return estimate_tall(problem, add_up_stages(triangle_problem(problem), blocking, machine, false), machine);
  SolverPlan plan = add_up_stages(problem, blocking, machine, true);
  plan.checkpoint_bytes = direct_checkpoint_bytes(problem, blocking);
  return plan;
}

}  // namespace eigenstream
