// An array of any dimensions as one column, in the order of numpy.ravel.
#pragma once

#include <span>

#include "ooc/io/input/open.hpp"

namespace eigenstream {

/// Appends an array whose first index varies fastest, `stride` bytes at a step, so that its last one does.
void append_in_c_order(const std::byte* array, std::span<const Index> dimensions, Index stride, Index size,
                       std::vector<std::byte>& to);

/// `array` is a matrix, or has the `flat_shape` of its dimensions. Unless it is a column already, it is copied into a
/// spool at the first read.
std::unique_ptr<Source> flattened(std::unique_ptr<Source> array, const ReadOptions& options);

}  // namespace eigenstream
