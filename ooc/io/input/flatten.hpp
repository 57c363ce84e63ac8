// An array of any dimensions as one column, in the order of numpy.ravel.
#pragma once

#include "ooc/io/input/open.hpp"

namespace eigenstream {

/// The matrix of `info`, whose entries are those of `stored`'s lines in this order, spooled at the first read. Each
/// line is an array of the dimensions `line` whose first index varies fastest, and is rearranged so that its last one
/// does.
std::unique_ptr<Source> spooled_in_c_order(MatrixInfo info, std::shared_ptr<Source> stored, Order order,
                                           const std::vector<Index>& line, const ReadOptions& options);

/// `array` is a matrix, or has the `flat_shape` of its dimensions. Unless it is a column already, it is copied into a
/// spool at the first read.
std::unique_ptr<Source> flattened(std::unique_ptr<Source> array, const ReadOptions& options);

}  // namespace eigenstream
