#include "solver/to_band/to_band.hpp"

#include "solver/state/stages.hpp"
#include "solver/to_band/dense_to_band.hpp"
#include "solver/to_band/one_stage.hpp"

namespace eigenstream {
namespace {

ColumnBlocks reduce_by_panels(Solve& solve, TiledMatrix& matrix, BySide<Reflectors>& reflectors) {
  const Index width = solve.blocking().wide_band;
  ColumnBlocks band = empty_band(solve, width);
  const auto reduction = (matrix.hermitian ? reduce_hermitian : reduce_general)(solve, matrix, band, reflectors);
  Index column = solve.resumes(Phase::dense_to_band) ? solve.start_column() : 0;
  if (solve.resumes(Phase::dense_to_band)) {
    solve.restore_trailing(matrix, {column, column});
    solve.restore_columns("band", band, column);
  }
  solve.restore_tracked();

  const auto save = [&] {
    reduction->settle(column);
    solve.save_trailing(matrix, {column, column});
    solve.save_columns("band", band, column);
  };
  for (solve.begin_steps(); column < matrix.cols;) {
    const Range panel{column, std::min(column + width, matrix.cols)};
    reduction->reduce(panel);
    column = panel.end;
    const Index entries = (solve.leads() ? column * (width + 1) : 0) + matrix.entries({column, column});
    solve.pause({Phase::dense_to_band, column, entries * size_of(solve.problem.type), save});
  }
  return band;
}

}  // namespace

Reduced reduce_to_band(Solve& solve, TiledMatrix matrix) {
  const Rotation rotation = keep_reflectors(solve, Phase::dense_to_band);
  if (!solve.runs(Phase::dense_to_band)) return {rotation};
  return solve.context.stage(stage::dense_to_band, [&]() -> Reduced {
    if (!solve.blocking().one_stage()) return {rotation, {reduce_by_panels(solve, matrix, *rotation)}};
    return {rotation,
            {.diagonals = reduce_in_one_stage(solve.context, std::move(matrix), rotation->right, solve.problem.type)}};
  });
}

}  // namespace eigenstream
