#include "solver/vectors/slabs.hpp"

#include "solver/state/stages.hpp"
#include "solver/tree/saved_tree.hpp"
#include "solver/vectors/written_vectors.hpp"

namespace eigenstream {
namespace {

/// The fused kernel works on strips of this many vectors.
constexpr Index slab_strip = 128;

class SlabRounds {
 public:
  SlabRounds(const Solve& solve, Range wanted, MakeSlab make, TakeSlabs take)
      : solve_(solve),
        wanted_(wanted),
        make_(std::move(make)),
        take_(std::move(take)),
        buffers_(solve.context, solve.problem, solve.blocking()),
        leaving_(solve.blocking().slab_copies) {
    // A slab that waits in host memory for a slow file lets the next one start. Half of the vectors is the most that
    // may.
    const Index waiting = std::min(solve.blocking().slab, wanted.size() / 2);
    const Index bytes = (buffers_.slabs.right.rows + buffers_.slabs.left.rows) * waiting * size_of(solve.problem.type);
    if (leaving_.size() == 1) solve.context.staging().extend(std::min(solve.context.spare_host_bytes(), bytes));
  }

  /// Collective: the round that starts at `column`. Returns its end.
  Index run(Index column) {
    const Index slab = solve_.blocking().slab;
    const Index workers = solve_.problem.workers;
    const Index remaining = wanted_.end - column;
    const Index rounds = ceil_div(remaining, workers * slab);
    const Index even = ceil_div(remaining, rounds * workers);
    const Index width = rounds == 1 ? even : std::min(slab, round_up(even, slab_strip));
    const Range round{column, std::min(wanted_.end, column + workers * width)};
    const Range mine = intersect(round, Range{0, width} + (column + solve_.context.workers().rank() * width));
    const double share = static_cast<double>(round.size()) / static_cast<double>(wanted_.size());
    const Range place = Range{0, mine.size()} + round_++ % std::ssize(leaving_) * slab;

    if (leaving_.front()) solve_.context.stage(stage::check_and_write, [&] { leaving_.front()->wait(); });
    leaving_.pop_front();
    const auto sides = solve_.problem.sides();
    BySide<AnyView> slabs;
    for (const Side side : sides) {
      slabs[side] = buffers_.slabs[side].col_range(place);
      make_({solve_, buffers_, side, mine, slabs[side], share / static_cast<double>(sides.size())});
    }
    leaving_.push_back(take_(slabs, mine.begin, share));
    return round.end;
  }

 private:
  const Solve& solve_;
  Range wanted_;
  MakeSlab make_;
  TakeSlabs take_;
  Allocated<SlabBuffers> buffers_;
  std::deque<Event> leaving_;  ///< for each slab buffer, next first: when its last contents have left the device
  Index round_ = 0;
};

}  // namespace

SlabBuffers::SlabBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking) {
  Index longest = 0;
  Index bytes = measure<TreeVectorBuffers>(problem, blocking);
  for (const Side side : problem.sides()) {
    slabs[side] = layout.take(problem.length(side), blocking.slab * blocking.slab_copies, problem.type);
    // They are worth their room where there are several rounds, and it is small beside a slab's.
    const bool keeps = problem.vectors > problem.workers * blocking.slab && blocking.slab >= 4 * blocking.block;
    triangles[side] = {layout.take(blocking.block, keeps ? problem.n : 0, problem.type)};
    longest = std::max(longest, problem.length(side));
    for (const auto& shape : reflector_shapes(problem, blocking, side)) {
      bytes = std::max(bytes, back_transform_bytes(shape, blocking, problem.type));
    }
  }
  mailboxes = layout.take(longest, ColumnBlocks::mailbox_columns(blocking.block, problem.workers), problem.type);
  scratch = layout.take_bytes(bytes);
}

void Slab::fill(const Tree& tree) const {
  solve.context.stage(stage::tree_vectors(solve.problem.singular()), [&] {
    Layout layout(buffers.scratch);
    make_tree_vectors(solve.context, tree, side, columns, vectors,
                      TreeVectorBuffers(layout, solve.problem, solve.blocking()), share);
  });
}

void Slab::apply(const Rotation& rotation, const char* stage) const {
  const Reflectors& reflectors = (*rotation)[side];
  if (!reflectors.kept()) return;
  solve.context.stage(stage, [&] {
    apply_reflectors(solve, reflectors, vectors, buffers.scratch, buffers.mailboxes, buffers.triangles[side], share);
  });
}

void for_each_slab(const Solve& solve, Range wanted, const MakeSlab& make, const TakeSlabs& take) {
  SlabRounds rounds(solve, wanted, make, take);
  for (Index column = wanted.begin; column < wanted.end;) column = rounds.run(column);
}

void for_each_slab(Solve& solve, const Tree& tree, SlabWriter& writer, const MakeSlab& make) {
  const Range wanted = writer.job.wanted;
  SlabRounds rounds(solve, wanted, make, std::bind_front(&SlabWriter::write, &writer));
  WrittenVectors written(solve, writer);
  solve.restore_tracked();
  Index finished = solve.resumes(Phase::vectors) ? written.restore() : 0;

  // A round is far longer than any step before it, so the plan has to say how long.
  const SolverPlan rest = drop_finished_stages({Phase::vectors}, solve.plan);
  const Index round_count = ceil_div(rest.vector_count, solve.problem.workers * solve.blocking().slab);
  solve.begin_steps(rest.seconds() / static_cast<double>(std::max<Index>(round_count, 1)));

  const auto save = [&] {
    written.save(finished);
    if (solve.leads()) save_tree(solve, tree);
  };
  // A resumed run makes a round before it may stop again, so that every run gets somewhere. Vectors that a stop would
  // lose are made in one go.
  for (bool may_pause = !solve.resumes(Phase::vectors); finished < wanted.size();
       may_pause = !writer.job.frame.transient) {
    if (may_pause) solve.pause({Phase::vectors, finished, written.unsaved_bytes(finished), save});
    finished = rounds.run(wanted.begin + finished) - wanted.begin;
  }
}

}  // namespace eigenstream
