#include "solver/iterative/dense_operators.hpp"

#include <utility>

namespace eigenstream {

void EvenOperator::gather(Side side, AnyView mine, AnyView whole, const std::function<bool(int worker)>& wants) const {
  Shipment shipment;
  for (int peer = 0; peer < problem.workers; ++peer) {
    if (wants(peer)) shipment.send(peer, mine);
    if (wants(context.workers().rank())) shipment.receive(peer, whole.row_range(rows_of(side, peer)));
  }
  shipment.exchange(context, context.compute(), "gather");
}

TiledOperator::Blocks::Blocks(Layout& layout, const ProblemSize& problem, Index tile, Index width)
    : x(take_met_rows(layout, problem, tile, problem.workers > 1 ? width : 0)),
      y(problem.singular() ? x : take_met_rows(layout, problem, tile, x.down.cols)) {}

TiledOperator::TiledOperator(Context& its_context, const ProblemSize& its_problem, const TiledMatrix& matrix,
                             Index tile, Index width)
    : EvenOperator(its_context, its_problem),
      matrix_(matrix),
      grid_(problem.workers, context.workers().rank(), tile),
      blocks_(context, problem, tile, width) {}

void TiledOperator::multiply(Op op, AnyView x, AnyView y, double share) {
  if (problem.workers == 1) return matrix_.multiply(context, op, x, y, share);
  const MetRows given = blocks_.x.col_range({0, x.cols});
  const MetRows sums = blocks_.y.col_range({0, x.cols});
  const auto met = [&](Course course, const MetRows& block) {
    return course == Course::down ? grid_.where_met(course, {0, matrix_.rows}, block.down)
                                  : grid_.where_met(course, {0, matrix_.cols}, block.across);
  };
  const auto shares = [&](Course course, AnyView storage) {
    const Side side = course == Course::down && problem.singular() ? Side::left : Side::right;
    return grid_.in_ranges([=, this](int worker) { return rows_of(side, worker); }, storage);
  };
  // The courses of x and y, for the matrix and for its adjoint or its mirror image.
  std::vector<std::pair<Course, Course>> ways;
  if (matrix_.hermitian || op == Op::plain) ways.emplace_back(Course::across, Course::down);
  if (matrix_.hermitian || op == Op::adjoint) ways.emplace_back(Course::down, Course::across);

  Shipment spreading;
  Shipment summing;
  for (const auto& [from, to] : ways) {
    grid_.move(spreading, shares(from, x), met(from, given));
    grid_.move(summing, met(to, sums), shares(to, y), true);
    fill_zero(context.compute(), met(to, sums).storage);
  }
  spreading.exchange(context, context.compute(), "spread block");
  const auto add_product = [&](Queue& queue, Range rows, Range cols, AnyView block) {
    if (matrix_.hermitian) return grid_.add_mirrored_product(queue, rows, cols, block, given, sums);
    const AnyView down = given.down.row_range(grid_.met(Course::down, rows));
    const AnyView across = given.across.row_range(grid_.met(Course::across, cols));
    gemm(queue, op, Op::plain, 1, block, op == Op::plain ? across : down, 1, op == Op::plain ? down : across);
  };
  matrix_.sweep_stacked(context, {}, Access::read, add_product, share);
  fill_zero(context.compute(), y);
  summing.exchange(context, context.compute(), "sum to shares");
}

WholeOperator::Blocks::Blocks(Layout& layout, const ProblemSize& problem, Index width)
    : x(layout.take(problem.n, problem.workers > 1 ? width : 0, problem.type)),
      y(layout.take(x.rows, x.cols, x.type)) {}

WholeOperator::WholeOperator(Context& its_context, const ProblemSize& its_problem, Index width, Product product)
    : EvenOperator(its_context, its_problem), product_(std::move(product)), blocks_(context, problem, width) {}

void WholeOperator::multiply(Op /*op*/, AnyView x, AnyView y, double share) {
  if (problem.workers == 1) return product_(x, y, share);
  const Range cols{0, x.cols};
  gather(Side::right, x, blocks_.x.col_range(cols), [](int /*worker*/) { return true; });
  product_(blocks_.x.col_range(cols), blocks_.y.col_range(cols), share);
  copy(context.compute(), blocks_.y(rows(Side::right), cols), y);
}

GatheredVectors::GatheredVectors(Layout& layout, const ProblemSize& problem) {
  for (const Side side : {Side::right, Side::left})
    whole[side] = layout.take(problem.length(side), problem.workers > 1 ? problem.vectors : 0, problem.type);
}

}  // namespace eigenstream
