// Passes over a source from end to end, in the order in which a file is written.
#pragma once

#include <functional>

#include "ooc/core/units.hpp"
#include "ooc/io/layout.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

struct WriteOptions {
  ScalarType type = ScalarType::float64;  ///< complex if the source is
  int threads = 1;
  Index host_bytes = gibibyte;
};

/// Calls `work(k)` for k = 0, ..., count − 1 on up to `threads` threads, and throws the error of one that fails.
void run_in_parallel(int threads, Index count, const std::function<void(Index)>& work);

/// Gives `take` the lines (columns or rows, as `order` says) in order, some at a time. Each is a column of `slab`,
/// which is contiguous; `first` is the index of the first.
void for_each_slab(const Source& source, Order order, const WriteOptions& options,
                   const std::function<void(Index first, AnyView slab)>& take);

}  // namespace eigenstream
