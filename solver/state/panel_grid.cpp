#include "solver/state/panel_grid.hpp"

namespace eigenstream {

std::vector<SharedRun> shared_runs(const Holding& first, const Holding& second) {
  const Range both = intersect(first.range, second.range);
  const Index tile = first.layout.tile;
  std::vector<SharedRun> runs;
  for (Index start = round_down(both.begin, tile); start < both.end; start += tile) {
    const Range part = intersect(both, {start, start + tile});
    const SharedRun run{first.layout.local(part), second.layout.local(part)};
    if (run.first.empty() || run.second.empty()) continue;
    if (!runs.empty() && runs.back().first.end == run.first.begin && runs.back().second.end == run.second.begin) {
      runs.back().first.end = run.first.end;
      runs.back().second.end = run.second.end;
    } else {
      runs.push_back(run);
    }
  }
  return runs;
}

MetRows take_met_rows(Layout& layout, const ProblemSize& problem, Index tile, Index width) {
  const Grid grid = Grid::of(problem.workers, 0);
  const AnyView down = layout.take(Cyclic{tile, grid.rows}.before(problem.rows()), width, problem.type);
  return {down, problem.workers == 1 ? down : layout.take(Cyclic{tile, grid.cols}.before(problem.n), width, down.type)};
}

Cyclic PanelGrid::layout(Course course, int worker) const {
  const Grid grid = Grid::of(workers_, worker);
  return course == Course::down ? Cyclic{tile_, grid.rows, grid.row} : Cyclic{tile_, grid.cols, grid.col};
}

Holding PanelGrid::share_of(Course course, Range range, int worker) const {
  const Cyclic own = layout(course, worker);
  const Cyclic fellows = layout(course == Course::down ? Course::across : Course::down, worker);
  const Range all = own.local(range);
  const auto start = [&](Index fellow) {
    if (fellow == 0) return range.begin;
    return std::min(own.global(round_up(all.begin + all.size() * fellow / fellows.period, share_alignment)), range.end);
  };
  return {own, {start(fellows.first), start(fellows.first + 1)}};
}

std::vector<SharedRun> PanelGrid::runs_of(Course course, Range range, int worker) const {
  return shared_runs({layout(course, worker), range}, {{tile_}, range});
}

PanelGrid::Spread PanelGrid::Spread::within(Range range) const {
  const auto some = [all = of, range](int worker) {
    const Holding holding = all(worker);
    return Holding{holding.layout, intersect(holding.range, range)};
  };
  return {some, storage, origin};
}

PanelGrid::Spread PanelGrid::where_met(Course course, Range range, AnyView storage) const {
  return {[=, this](int worker) { return Holding{layout(course, worker), range}; }, storage};
}

PanelGrid::Spread PanelGrid::in_shares(Course course, Range range, AnyView storage) const {
  return {[=, this](int worker) { return share_of(course, range, worker); }, storage};
}

PanelGrid::Spread PanelGrid::whole_on(int holder, Range range, AnyView storage) const {
  return in_ranges([=](int worker) { return worker == holder ? range : Range{}; }, storage);
}

PanelGrid::Spread PanelGrid::in_ranges(const std::function<Range(int worker)>& rows_of, AnyView storage) const {
  return {[=, this](int worker) { return Holding{{tile_}, rows_of(worker)}; }, storage, rows_of(rank_).begin};
}

void PanelGrid::move(Shipment& shipment, const Spread& from, const Spread& to, bool added) const {
  const Holding had = from.of(rank_);
  const Holding wanted = to.of(rank_);
  for (int peer = 0; peer < workers_; ++peer) {
    for (const SharedRun& run : shared_runs(had, to.of(peer))) shipment.send(peer, from.at(run.first));
    for (const SharedRun& run : shared_runs(from.of(peer), wanted)) {
      shipment.receive(peer, to.at(run.second), added);
    }
  }
}

void PanelGrid::spread(Shipment& shipment, Range range, AnyView shares, AnyView down, AnyView across) const {
  const Spread from = in_shares(Course::down, range, shares);
  move(shipment, from, where_met(Course::down, range, down));
  if (across.data != down.data) move(shipment, from, where_met(Course::across, range, across));
}

void PanelGrid::cut_out(Context& context, TiledMatrix& matrix, Range cols, AnyView part) const {
  const Range own = met(Course::down, {cols.begin, matrix.rows});
  // A Hermitian matrix has no tiles above its diagonal.
  if (matrix.hermitian) fill_zero(context.compute(), part.row_range(met(Course::down, cols)));
  Sweep tasks;
  for (const Strip& strip : matrix.strips) {
    const Range shared = intersect(strip.cols, cols);
    if (shared.empty()) continue;
    tasks.push_back({{strip.tile.use(Access::read)}, [&, shared](Queue& queue) {
                       const AnyView block = strip.stacked({cols.begin, cols.begin}).col_range({0, shared.size()});
                       if (!block.empty())
                         copy(queue, block, part({own.end - block.rows, own.end}, shared - cols.begin));
                     }});
  }
  context.scheduler().run(tasks, matrix.tile_order());
  matrix.drop_before(cols.end);
}

void PanelGrid::collect(Shipment& shipment, Course course, Range range, Range columns, AnyView part,
                        const Spread& to) const {
  const Course other = course == Course::down ? Course::across : Course::down;
  for (int peer = 0; peer < workers_; ++peer) {
    for (const SharedRun& cols : runs(other, columns)) {
      for (const SharedRun& rows : shared_runs({layout(course, rank_), range}, to.of(peer))) {
        shipment.send(peer, part(rows.first, cols.second - columns.begin));
      }
    }
    for (const SharedRun& cols : runs_of(other, columns, peer)) {
      for (const SharedRun& rows : shared_runs({layout(course, peer), range}, to.of(rank_))) {
        shipment.receive(peer, to.at(rows.second).col_range(cols.second - columns.begin));
      }
    }
  }
}

void PanelGrid::add_mirrored_product(Queue& queue, Range rows, Range cols, AnyConstView block, const MetRows& x,
                                     const MetRows& y, std::span<std::byte> halves) const {
  const Range down = met(Course::down, rows);
  const Range across = met(x.across.data == x.down.data ? Course::down : Course::across, cols);
  const Range mirrored = met(Course::down, {std::max(rows.begin, cols.end), rows.end});
  gemm(queue, Op::plain, Op::plain, 1, block, x.across.row_range(across), 1, y.down.row_range(down), halves);
  gemm(queue, Op::adjoint, Op::plain, 1, block.row_range(mirrored - down.begin), x.down.row_range(mirrored), 1,
       y.across.row_range(across), halves);
}

}  // namespace eigenstream
