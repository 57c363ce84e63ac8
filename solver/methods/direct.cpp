// The direct method: three reductions to tridiagonal or bidiagonal form, divide and conquer, and the vectors slab by
// slab.
#include "solver/methods/direct.hpp"

#include "solver/chase/narrow_band.hpp"
#include "solver/methods/prepare.hpp"
#include "solver/methods/resumable.hpp"
#include "solver/state/stages.hpp"
#include "solver/to_band/one_stage.hpp"

namespace eigenstream {
namespace {

ColumnBlocks empty_band(const Solve& solve, Index width) {
  return ColumnBlocks::band(solve.context, solve.problem.n, width, solve.blocking().block, solve.problem.type);
}

ColumnBlocks reduce_to_band(Checkpointer& steps, TiledMatrix matrix, BySide<Reflectors*> reflectors) {
  if (!steps.runs(Phase::dense_to_band)) return {};
  const Solve& solve = steps.solve;
  return solve.context.stage(stage::dense_to_band, [&] {
    ColumnBlocks band = empty_band(solve, solve.blocking().wide_band);
    const auto reduction =
        matrix.hermitian
            ? reduce_hermitian(solve.context, matrix, band, *reflectors.right, solve.problem.type)
            : reduce_general(solve.context, matrix, band, *reflectors.left, *reflectors.right, solve.problem.type);
    run_steps(steps, *reduction);
    return band;
  });
}

ColumnBlocks narrow_band(Checkpointer& steps, ColumnBlocks wide, BySide<Reflectors*> reflectors) {
  const Solve& solve = steps.solve;
  if (solve.blocking().wide_band == solve.blocking().band || !steps.runs(Phase::narrow_band)) return wide;
  return solve.context.stage(stage::narrow_band, [&] {
    const auto reduction = make_narrowing(solve.context, solve.problem, reflectors, solve.blocking().chunk);
    reduction->start(std::move(wide));
    run_steps(steps, *reduction, Phase::narrow_band);
    ColumnBlocks band = empty_band(solve, solve.blocking().band);
    reduction->finish(band);
    return band;
  });
}

Diagonals chase_to_diagonals(Checkpointer& steps, ColumnBlocks band, BySide<Reflectors*> reflectors) {
  const Solve& solve = steps.solve;
  return solve.context.stage(stage::chase(solve.problem.singular()), [&] {
    FinalChase reduction(solve.context, solve.problem, reflectors, solve.blocking().chunk);
    reduction.start(std::move(band));
    run_steps(steps, reduction, solve.problem.chase_phase());
    return reduction.diagonals();
  });
}

Diagonals reduce_to_diagonals(Checkpointer& steps, TiledMatrix matrix, Factorization& factors) {
  const Solve& solve = steps.solve;
  if (solve.blocking().one_stage()) {
    return solve.context.stage(stage::dense_to_band, [&] {
      return reduce_in_one_stage(solve.context, std::move(matrix), *factors.of(0).right, solve.problem.type);
    });
  }
  auto wide = reduce_to_band(steps, std::move(matrix), factors.of(0));
  auto band = narrow_band(steps, std::move(wide), factors.of(1));
  return chase_to_diagonals(steps, std::move(band), factors.of(2));
}

}  // namespace

void factorize(Checkpointer& steps, TiledMatrix matrix, Factorization& factors) {
  const Solve& solve = steps.solve;
  keep_factors(steps, factors);
  if (steps.resumes(Phase::vectors)) return;
  auto diagonals = reduce_to_diagonals(steps, std::move(matrix), factors);
  factors.tree = solve.context.stage(stage::divide_and_conquer, [&] {
    return divide_and_conquer(solve.context, solve.problem, std::move(diagonals), solve.blocking().leaf);
  });
}

SolverResult solve_direct(const SolverJob& job) {
  Checkpointer steps(job);
  Preparation preparation(job, steps);
  const Index tile = job.blocking().one_stage()
                         ? preparation.tile_of_whole_matrix(measure<OneStageBuffers>(job.problem.n, job.problem.type))
                         : job.blocking().tile;
  TiledMatrix matrix(job.context, job.problem, tile);
  preparation.load(matrix);
  Factorization factors(job.context, job.problem, job.blocking());
  factorize(steps, std::move(matrix), factors);

  SolverResult result = preparation.select(factors.tree.values);
  if (!job.accepts(result) || job.problem.vectors == 0) return result;
  SlabWriter writer(job.context, preparation.writer_job(factors.tree.values, result.indices), job.blocking());
  SlabRounds rounds(job.context, job.problem, factors, result.indices, job.blocking(),
                    std::bind_front(&SlabWriter::write, &writer));
  run_steps(steps, rounds, writer, factors.tree);
  writer.finish(result);
  return result;
}

}  // namespace eigenstream
