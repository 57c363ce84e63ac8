#include "solver/state/reduction.hpp"

namespace eigenstream {

Rotation keep_reflectors(Solve& solve, Phase phase) {
  const std::size_t place = phase == Phase::dense_to_band ? 0 : phase == Phase::narrow_band ? 1 : 2;
  auto rotation = std::make_shared<BySide<Reflectors>>();
  for (const Side side : {Side::right, Side::left}) {
    auto& [shape, columns] = (*rotation)[side];
    shape = reflector_shapes(solve.problem, solve.blocking(), side).at(place);
    if (!solve.problem.keeps(side) || (place > 0 && shape.length == shape.shift)) continue;
    columns = ColumnBlocks::below_diagonal(solve.context, shape.n, shape.shift, solve.problem.n - shape.shift,
                                           solve.blocking().block, solve.problem.type);
    solve.track(sided("reflectors " + std::to_string(place + 1), side), columns, phase);
  }
  return rotation;
}

ColumnBlocks empty_band(const Solve& solve, Index width) {
  return ColumnBlocks::band(solve.context, solve.problem.n, width, solve.blocking().block, solve.problem.type);
}

}  // namespace eigenstream
