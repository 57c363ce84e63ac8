// An array of any dimensions as a file stores it.
#pragma once

#include "ooc/io/bytes.hpp"
#include "ooc/io/read_options.hpp"
#include "ooc/io/source.hpp"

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

}  // namespace eigenstream
