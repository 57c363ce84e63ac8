// Sparse rows in host memory, on their way from a source into a strip on the device.
#pragma once

#include <span>

#include "solver/sparse/cg.hpp"
#include "solver/sparse/strip.hpp"
#include "solver/sparse/survey.hpp"

namespace eigenstream::sparse {

/// Columns are places in a worker's vectors. A row has none twice, and its own worker's ascend.
struct HostRows {
  struct Entry {
    std::int32_t col = 0;
    Complex128 value{0};
  };

  std::vector<Index> starts{0};
  std::vector<Entry> entries;

  Index size() const { return std::ssize(starts) - 1; }
  Index bytes() const { return narrow<Index>(starts.size() * sizeof(Index) + entries.size() * sizeof(Entry)); }
  void end_row() { starts.push_back(std::ssize(entries)); }
  std::span<const Entry> operator[](Index i) const {
    return {entries.data() + starts[i], entries.data() + starts[i + 1]};
  }
  std::vector<std::int32_t> lengths() const;
};

/// Of the scaled matrix. `rows` counts from the start of the worker's share.
HostRows read_rows(const Survey& survey, Range rows);

/// An entry whose column is in another part of the vectors than its row.
struct Coupling {
  std::int32_t row = 0;  ///< from the strip's first
  std::int32_t col = 0;
  Complex128 value{0};
};

/// Takes them out of the rows of a strip in this part, whose other columns then count from the part's start. They come
/// by part, and then by row.
std::vector<Coupling> take_couplings(HostRows& rows, Index part, Index part_size);

struct RowFormat {
  Storage storage = Storage::csr;
  Index hybrid_width = 0;
};

/// With the hybrid format's width such that a third of the rows fill it.
RowFormat format_for(Storage storage, std::span<const std::int32_t> lengths);

/// The shape of a strip that grows row by row.
class GrowingShape {
 public:
  explicit GrowingShape(RowFormat format) : format_(format) {}
  void add(std::span<const std::int32_t> lengths);
  StripShape shape() const;
  Index entries() const { return entries_; }

 private:
  void add_here(std::span<const std::int32_t> lengths);

  RowFormat format_;
  Index rows_ = 0;
  Index entries_ = 0;
  Index longest_ = 0;  ///< of all rows, or for sliced ELL of the last slice
  Index counted_ = 0;  ///< the entries of sliced ELL, or of the hybrid's tail
};

/// Fills a strip in host memory that has only a tail.
void pack_compressed(const HostRows& rows, const Strip& strip, ScalarType type);

}  // namespace eigenstream::sparse
