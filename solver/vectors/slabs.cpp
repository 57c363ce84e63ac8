#include "solver/vectors/slabs.hpp"

#include "solver/state/stages.hpp"

namespace eigenstream {

Factorization::Factorization(Context& context, const ProblemSize& problem, const Blocking& blocking) {
  for (const Side side : {Side::right, Side::left}) {
    const auto shapes = reflector_shapes(problem, blocking, side);
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      const ReflectorShape& shape = reflectors[side].at(i).shape = shapes.at(i);
      if (!problem.keeps(side) || (i > 0 && shape.length == shape.shift)) continue;
      reflectors[side].at(i).columns = ColumnBlocks::below_diagonal(
          context, shape.n, shape.shift, problem.n - shape.shift, blocking.block, problem.type);
    }
  }
}

SlabBuffers::SlabBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking) {
  Index longest = 0;
  Index bytes = measure<TreeVectorBuffers>(problem, blocking);
  for (const Side side : problem.sides()) {
    slabs[side] = layout.take(problem.length(side), blocking.slab * blocking.slab_copies, problem.type);
    longest = std::max(longest, problem.length(side));
    for (const auto& shape : reflector_shapes(problem, blocking, side)) {
      bytes = std::max(bytes, back_transform_bytes(shape, blocking, problem.type));
    }
  }
  mailboxes = layout.take(longest, ColumnBlocks::mailbox_columns(blocking.block, problem.workers), problem.type);
  scratch = layout.take_bytes(bytes);
}

SlabRounds::SlabRounds(Context& context, const ProblemSize& problem, const Factorization& factors, Range wanted,
                       const Blocking& blocking, Write write)
    : column(wanted.begin),
      context_(context),
      problem_(problem),
      factors_(factors),
      wanted_(wanted),
      blocking_(blocking),
      write_(std::move(write)),
      buffers_(context, problem, blocking),
      leaving_(blocking.slab_copies) {
  // A slab that waits in host memory for a slow file lets the next one start. Half of the vectors is the most that may.
  const Index waiting = std::min(blocking.slab, wanted.size() / 2);
  const Index rows = buffers_.slabs.right.rows + buffers_.slabs.left.rows;
  if (blocking.slab_copies == 1) {
    context.staging().extend(std::min(context.spare_host_bytes(), rows * waiting * size_of(problem.type)));
  }
}

void SlabRounds::step() {
  const Index workers = context_.workers().size();
  const Index remaining = wanted_.end - column;
  const Index rounds = ceil_div(remaining, workers * blocking_.slab);
  // Whole strips of the fused kernel, in equal rounds.
  constexpr Index strip = 128;
  const Index even = ceil_div(remaining, rounds * workers);
  const Index width = rounds == 1 ? even : std::min(blocking_.slab, round_up(even, strip));
  const Range round{column, std::min(wanted_.end, column + workers * width)};
  const Range mine = intersect(round, Range{0, width} + (column + context_.workers().rank() * width));
  const double share = static_cast<double>(round.size()) / static_cast<double>(wanted_.size());
  const Range place = Range{0, mine.size()} + round_++ % blocking_.slab_copies * blocking_.slab;

  if (leaving_.front()) context_.stage(stage::check_and_write, [&] { leaving_.front()->wait(); });
  leaving_.pop_front();
  const auto sides = problem_.sides();
  BySide<AnyView> slabs;
  for (const Side side : sides) {
    slabs[side] = buffers_.slabs[side].col_range(place);
    make_vectors(side, mine, slabs[side], share / static_cast<double>(sides.size()));
  }
  leaving_.push_back(write_(slabs, mine.begin, share));
  column = round.end;
}

void SlabRounds::make_vectors(Side side, Range columns, AnyView slab, double share) {
  context_.stage(stage::tree_vectors(problem_.singular()), [&] {
    Layout layout(buffers_.scratch);
    make_tree_vectors(context_, factors_.tree, side, columns, slab, TreeVectorBuffers(layout, problem_, blocking_),
                      share);
  });
  const std::array names{stage::back_dense, stage::back_narrow, stage::back_chase(problem_.singular())};
  for (std::size_t i = names.size(); i-- > 0;) {
    const Reflectors& reflectors = factors_.reflectors[side].at(i);
    if (!reflectors.kept()) continue;
    context_.stage(names.at(i),
                   [&] { apply_reflectors(context_, reflectors, slab, buffers_.scratch, buffers_.mailboxes, share); });
  }
}

}  // namespace eigenstream
