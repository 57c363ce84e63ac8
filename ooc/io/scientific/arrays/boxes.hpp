// The bytes of an array in C order, for the libraries that give it box by box.
#pragma once

#include <functional>

#include "ooc/io/stored_array.hpp"

namespace eigenstream {

struct Boxes {
  std::vector<Index> dimensions;
  Index element_size = 0;
  /// Stores the box, which has a range for each dimension, in C order. Any thread may call it.
  std::function<void(const std::vector<Range>& box, std::byte* to)> fetch;
};

/// The pieces in which a file keeps an array. Without sides, any box costs only its own size.
struct Chunks {
  std::vector<Index> sides;
  bool compressed = false;
};

/// The limit on a compressed chunk, and on a library's cache of them.
inline Index most_cached(const ReadOptions& options) { return std::max(options.host_bytes / 2, 4 * mebibyte); }

/// Every read, which is of whole elements, goes to the library.
std::unique_ptr<Bytes> fetched_bytes(Boxes boxes);

/// The first read fetches each chunk once, in order, into a spool, whose size is added to `info`. Throws a usage error
/// if a compressed chunk is beyond the limit.
std::unique_ptr<Bytes> decoded_bytes(Boxes boxes, const Chunks& chunks, const ReadOptions& options, MatrixInfo& info);

}  // namespace eigenstream
