// The direct method, for eigenpairs and singular triplets alike: three reductions, divide and conquer, and the
// vectors slab by slab.
#include "solver/methods/direct.hpp"

#include "solver/chase/final_chase.hpp"
#include "solver/chase/narrow_band.hpp"
#include "solver/methods/prepare.hpp"
#include "solver/state/stages.hpp"
#include "solver/to_band/to_band.hpp"
#include "solver/tree/saved_tree.hpp"
#include "solver/vectors/projection.hpp"

namespace eigenstream {

Factorization factorize(Solve& solve, TiledMatrix matrix) {
  Reduced banded = reduce_to_band(solve, std::move(matrix));
  Reduced narrowed = narrow_band(solve, std::move(banded.band));
  Reduced chased = chase_to_diagonals(solve, std::move(narrowed.band));
  Tree tree = divide_and_conquer(solve, std::move(chased.band.diagonals));
  return {banded.rotation, narrowed.rotation, chased.rotation, std::move(tree)};
}

void Factorization::make_vectors(const Slab& slab) const {
  slab.fill(tree);
  slab.apply(chased, stage::back_chase(slab.solve.problem.singular()));
  slab.apply(narrowed, stage::back_narrow);
  slab.apply(banded, stage::back_dense);
}

SolverResult solve_direct(const SolverJob& job) {
  Solve solve(job);
  Preparation preparation(job, solve);
  const Factorization factors = factorize(solve, preparation.load());

  SolverResult result = preparation.select(factors.tree.values);
  if (!job.accepts(result) || job.problem.vectors == 0) return result;
  if (job.projection != nullptr) {
    project_through_factors(solve, std::array{factors.banded, factors.narrowed, factors.chased}, factors.tree,
                            preparation.fingerprint(), *job.projection, result);
    return result;
  }

  SlabWriter writer(job.context, preparation.writer_job(factors.tree.values, result.indices), job.blocking());
  for_each_slab(solve, factors.tree, writer, [&](const Slab& slab) { factors.make_vectors(slab); });
  writer.finish(result);
  return result;
}

}  // namespace eigenstream
