#include "solver/iterative/operator.hpp"

#include "ooc/tiles/collectives.hpp"

namespace eigenstream {

WholeBlocks::WholeBlocks(Layout& layout, const ProblemSize& problem, Index width)
    : x(layout.take(problem.rows(), problem.workers > 1 ? width : 0, problem.type)),
      y(layout.take(x.rows, x.cols, x.type)) {}

WholeOperator::WholeOperator(Context& context, const ProblemSize& problem, Index width, WholeProduct product)
    : context_(context), problem_(problem), product_(std::move(product)), blocks_(context, problem, width) {}

Range WholeOperator::rows(Side side) const {
  return even_share(problem_.length(side), context_.workers().rank(), problem_.workers);
}

AnyView WholeOperator::gather(Side side, AnyView mine) const {
  if (problem_.workers == 1) return mine;
  const AnyView whole = (side == Side::left ? blocks_.y : blocks_.x).corner(problem_.length(side), mine.cols);
  Shipment shipment;
  for (int peer = 0; peer < problem_.workers; ++peer) {
    shipment.send(peer, mine);
    shipment.receive(peer, whole.row_range(even_share(whole.rows, peer, problem_.workers)));
  }
  shipment.exchange(context_, context_.compute(), "gather");
  return whole;
}

void WholeOperator::multiply(Op op, AnyView x, AnyView y, double share) {
  if (problem_.workers == 1) return product_(op, x, y, share);
  const Side from = op == Op::adjoint ? Side::left : Side::right;
  const Side to = op == Op::plain && problem_.singular() ? Side::left : Side::right;
  const AnyView image = (from == Side::left ? blocks_.x : blocks_.y).corner(problem_.length(to), x.cols);
  product_(op, gather(from, x), image, share);
  copy(context_.compute(), image.row_range(rows(to)), y);
}

}  // namespace eigenstream
