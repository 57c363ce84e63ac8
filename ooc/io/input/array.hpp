// An input as an array of any dimensions, for the commands whose operands are stacks of items.
#pragma once

#include "ooc/io/input/open.hpp"
#include "ooc/io/stored_array.hpp"

namespace eigenstream {

/// Binary arrays are read in place. A format that holds only matrices is decoded at the first read.
StoredArray open_array(const std::string& input, const ReadOptions& options);

/// Matrix Market and MAT files have no arrays of one dimension, and text cannot tell.
inline bool has_one_axis(const MatrixInfo& matrix) {
  return matrix.cols == 1 && matrix.dimensions.size() < 2 && matrix.format != "mtx" && matrix.format != "mat";
}

}  // namespace eigenstream
