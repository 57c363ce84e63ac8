// Which rows of a panel each worker holds, and the shipments that take a panel from one distribution to another.
#pragma once

#include "ooc/tiles/collectives.hpp"
#include "solver/state/tiled_matrix.hpp"

namespace eigenstream {

/// The indices in every `period`-th tile from the `first` on, which a worker stores one after another.
struct Cyclic {
  Index tile = 1;
  Index period = 1;
  Index first = 0;

  /// How many of them are less than i.
  Index before(Index i) const {
    return (i / tile + period - 1 - first) / period * tile + (i / tile % period == first ? i % tile : 0);
  }
  Range local(Range global) const { return {before(global.begin), before(global.end)}; }
  Index global(Index local) const { return (local / tile * period + first) * tile + local % tile; }
};

/// Those of them that are in `range`.
struct Holding {
  Cyclic layout;
  Range range;

  Range local() const { return layout.local(range); }
};

/// Consecutive indices that two holdings share, in the storage of each.
struct SharedRun {
  Range first;
  Range second;
};
std::vector<SharedRun> shared_runs(const Holding& first, const Holding& second);

/// A panel's rows stand for the matrix's rows, which go down the grid, or for its columns, which go across.
enum class Course : std::uint8_t { down, across };

/// Products are fastest from rows that start on a sector.
constexpr Index share_alignment = 8;

/// The rows of a panel that a worker's tiles meet. On a grid of one row, `down` has them all and may serve as both.
struct MetRows {
  AnyView down;
  AnyView across;

  MetRows col_range(Range cols) const { return {down.col_range(cols), across.col_range(cols)}; }
};
MetRows take_met_rows(Layout& layout, const ProblemSize& problem, Index tile, Index width);

class PanelGrid {
 public:
  /// A panel on all the workers: what each holds, and this worker's storage, which starts at its place `origin`.
  struct Spread {
    std::function<Holding(int worker)> of;
    AnyView storage;
    Index origin = 0;

    AnyView at(Range places) const { return storage.row_range(places - origin); }
    Spread within(Range range) const;
  };

  PanelGrid(int workers, int rank, Index tile) : workers_(workers), rank_(rank), tile_(tile) {}

  /// The places in this worker's storage of the indices that its tiles meet, and of its share of those.
  Range met(Course course, Range range) const { return layout(course, rank_).local(range); }
  Range share(Course course, Range range) const { return share_of(course, range, rank_).local(); }
  /// Each run of the indices that its tiles meet: the places first, and the indices second.
  std::vector<SharedRun> runs(Course course, Range range) const { return runs_of(course, range, rank_); }

  /// Every worker has the rows that its tiles meet, so a whole row or column of the grid has the same ones.
  Spread where_met(Course course, Range range, AnyView storage) const;
  /// Such a row or column divides those, so each is on one worker. The storage is laid out in the same way.
  Spread in_shares(Course course, Range range, AnyView storage) const;
  /// One worker has them all, from the first row of its storage on.
  Spread whole_on(int holder, Range range, AnyView storage) const;
  /// Each worker has the consecutive rows that `rows_of` gives it.
  Spread in_ranges(const std::function<Range(int worker)>& rows_of, AnyView storage) const;

  /// Each row goes from every worker that has it to every worker that is to have it.
  void move(Shipment& shipment, const Spread& from, const Spread& to, bool added = false) const;

  /// From shares of the rows that go down, to all the workers that meet them in either way.
  void spread(Shipment& shipment, Range range, AnyView shares, AnyView down, AnyView across) const;

  /// Copies this worker's part of the columns `cols` from their diagonal down, and frees the strips behind them.
  void cut_out(Context& context, TiledMatrix& matrix, Range cols, AnyView part) const;

  /// Moves a panel that is cut out of the matrix: a worker's `part` has the rows that it meets, but only those of the
  /// `columns` that it meets too.
  void collect(Shipment& shipment, Course course, Range range, Range columns, AnyView part, const Spread& to) const;

  /// y += what a block of a stacked sweep and its mirror image give to the product of a Hermitian matrix with x.
  void add_mirrored_product(Queue& queue, Range rows, Range cols, AnyConstView block, const MetRows& x,
                            const MetRows& y, std::span<std::byte> halves = {}) const;

 private:
  Cyclic layout(Course course, int worker) const;
  Holding share_of(Course course, Range range, int worker) const;
  std::vector<SharedRun> runs_of(Course course, Range range, int worker) const;

  int workers_;
  int rank_;
  Index tile_;
};

}  // namespace eigenstream
