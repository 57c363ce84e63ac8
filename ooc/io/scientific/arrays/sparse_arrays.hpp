// Sparse matrices that a file keeps as arrays of indices and of values.
#pragma once

#include <functional>

#include "ooc/io/bytes.hpp"
#include "ooc/io/read_options.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// Numbers that are taken from first to last. It throws a usage error for one too many, or one out of range.
class Sequence {
 public:
  Sequence(std::string name, Element element, Index size, std::unique_ptr<Bytes> bytes)
      : name_(std::move(name)), element_(element), size_(size), bytes_(std::move(bytes)) {}

  Index size() const { return size_; }
  ScalarType type() const { return element_.scalar(); }

  Complex128 take();
  Index take_index(Range allowed);

 private:
  [[noreturn]] void refuse() const;

  std::string name_;
  Element element_;
  Index size_;
  std::unique_ptr<Bytes> bytes_;
  std::vector<Complex128> piece_;
  Index taken_ = 0;
};

/// Calls `visit(line, position)` for each entry of compressed rows or columns.
void for_each_compressed(Sequence starts, Sequence positions, Index line_count, Index line_length,
                         const std::function<void(Index line, Index position)>& visit);

/// The first read calls `list`, which gives about so many `entries`, all inside the matrix. Repeated ones add up.
std::unique_ptr<Source> sparse_source(MatrixInfo info, Index entries, const ReadOptions& options,
                                      std::function<void(const VisitEntry&)> list);

}  // namespace eigenstream
