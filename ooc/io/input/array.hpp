// An input as an array of any dimensions, for the commands whose operands are stacks of items.
#pragma once

#include "ooc/io/bytes.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream {

struct StoredArray {
  MatrixInfo info;  ///< with `dimensions` in place of rows and columns; the labels are those of the first axis
  Element element;
  Order order = Order::row_major;  ///< row-major: the last index varies fastest
  std::unique_ptr<Bytes> bytes;
};

/// MATLAB keeps a stack as pages, A(:, :, k), and NumPy as a[k].
inline bool counts_last(const MatrixInfo& array, const Hints& hints) {
  return hints.count_last.value_or(array.format == "mat");
}

/// Throws a usage error unless the array has entries, and no more than the limit.
MatrixInfo describe_array(std::string name, std::string format, const std::vector<Index>& dimensions, Element element,
                          Order order);

/// With `flatten`, its shape is `flat_shape`.
std::unique_ptr<Source> as_matrix(StoredArray array, bool flatten);

/// Binary arrays are read in place. A format that holds only matrices is decoded at the first read.
StoredArray open_array(const std::string& input, const ReadOptions& options);

/// Matrix Market and MAT files have no arrays of one dimension, and text cannot tell.
inline bool has_one_axis(const MatrixInfo& matrix) {
  return matrix.cols == 1 && matrix.dimensions.size() < 2 && matrix.format != "mtx" && matrix.format != "mat";
}

}  // namespace eigenstream
