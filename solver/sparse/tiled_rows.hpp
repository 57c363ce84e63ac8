// A worker's rows of a sparse matrix as a tile for each strip, so that the scheduler keeps or streams them.
#pragma once

#include "solver/sparse/pack.hpp"
#include "solver/sparse/parted_vector.hpp"
#include "solver/sparse/row_kernels.hpp"

namespace eigenstream::sparse {

/// Cuts a worker's rows into strips that suit both budgets, and makes their tiles. While it lives, it keeps part of
/// the host budget for that.
class StripMaker {
 public:
  struct Cut {
    std::vector<Range> strips;
    Index bytes = 0;
    Index stored = 0;  ///< entries, with the padding
    bool fits = true;  ///< if not, some rows that must stay together are too large for a strip
  };

  /// After the workspaces have been made. No strip reaches into two parts of the vectors.
  StripMaker(Context& context, const Survey& survey, Index part_size, SumScratch* scratch);
  ~StripMaker() { context_.withhold_host_bytes(-host_bytes_); }
  StripMaker(const StripMaker&) = delete;
  StripMaker& operator=(const StripMaker&) = delete;

  Context& context() const { return context_; }
  const Survey& survey() const { return survey_; }
  Index part_size() const { return part_size_; }
  bool streams_vectors() const { return part_size_ != in_one_part; }
  RowLaunch launch(Index rows, Gate gate = {}, Totals totals = {}) const { return {rows, gate, totals, scratch_}; }

  /// Collective. Whether any worker would stream, with this much in its strips.
  bool streams(Index bytes) const;

  Cut cut(RowFormat format, std::span<const std::int32_t> lengths, ScalarType type) const;

  /// The same, but throws a usage error unless they fit.
  std::vector<Range> strips(RowFormat format, std::span<const std::int32_t> lengths, ScalarType type) const;

  /// Good until the next call. The same rows are not read twice in a row.
  const HostRows& rows(Range range);

  /// `fill` gets zeroed host memory of that size. `beside` is what else the caller holds in host memory.
  Tile make_tile(Index bytes, Index beside, const std::function<void(Layout&)>& fill);

  /// A tile that `fill` makes on the device, with a mailbox there for what it sends.
  Tile build_tile(Index bytes, Index beside, const std::function<void(Layout&, std::span<std::byte> mailbox)>& fill);

 private:
  Context& context_;
  const Survey& survey_;
  Index part_size_;
  SumScratch* scratch_;
  Index host_bytes_;
  Range cached_range_;
  HostRows cached_;
};

/// Good only inside a task that names the tile.
Layout layout_of(const Tile& tile);

/// A task that reads the strip's tile and its rows of `in`, and writes those of `out`. A part's strips come in order.
Task strip_task(const Tile& tile, Range strip, const PartedVector& in, const PartedVector& out,
                std::function<void(Queue&)> enqueue);

/// Runs a sweep over strips that every iteration repeats.
void run_repeated(Context& context, const Sweep& sweep);

class TiledRows {
 public:
  /// The matrix itself.
  TiledRows(StripMaker& maker, Storage storage, ScalarType type);

  /// Another, which `derive` makes from the matrix's rows strip by strip. `lengths` bounds the rows of both.
  TiledRows(StripMaker& maker, RowFormat format, ScalarType type, std::span<const std::int32_t> lengths,
            const std::function<HostRows(const HostRows&, Range)>& derive);

  /// A copy in single precision, made on the device, of one in double precision whose vectors are in one part.
  TiledRows(const TiledRows& wide, ScalarType type);

  Index bytes() const { return bytes_; }

  /// out ← A·in, with inᴴ·out added to `total`. The halo of `in` is up to date.
  void multiply(const PartedVector& in, const PartedVector& out, Gate gate = {}, double* total = nullptr) const;

  /// Queues `work` for each strip while it is on the device, for vectors that stay there.
  void for_each_strip(const std::function<void(Queue&, Range rows, const Strip&)>& work) const;

 private:
  /// Its tile holds the entries in the strip's own part of the vectors, in the format, and then the couplings.
  struct StoredStrip {
    Range rows;
    StripShape shape;
    Index coupling_count = 0;
    std::vector<std::pair<Index, Range>> couplings;  ///< for each other part that it has any in
    Tile tile;
  };

  void add_strip(Range strip, RowFormat format, const RowSupply& rows, const std::vector<Coupling>& couplings,
                 Index beside);

  StripMaker& maker_;
  ScalarType type_;
  std::vector<StoredStrip> strips_;
  Index bytes_ = 0;
};

}  // namespace eigenstream::sparse
