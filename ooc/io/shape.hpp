// The shapes that count as a matrix, and the limits that keep every later size computation inside 64 bits.
#pragma once

#include <string>
#include <vector>

#include "ooc/io/layout.hpp"

namespace eigenstream {

struct Shape {
  Index rows = 0;
  Index cols = 0;
};

/// Throws unless the matrix has entries, at most 2³¹ − 1 rows and columns, and at most 2⁵⁶ entries.
void check_shape(const std::string& name, Shape shape);

/// Throws beyond 2⁵⁶, which leaves room in 64 bits for every later product with an element's size.
Index count_entries(const std::string& name, const std::vector<Index>& dimensions);

/// As NumPy prints a shape: "(1000, 9, 8)".
std::string format_shape(const std::vector<Index>& dimensions);

/// Without those of length 1.
inline std::vector<Index> long_axes(std::vector<Index> dimensions) {
  std::erase(dimensions, 1);
  return dimensions;
}

/// The matrix that an array of these dimensions is. One dimension makes a column; of more than two, those of length 1
/// are dropped.
Shape matrix_shape(const std::string& name, std::vector<Index> dimensions);

/// The matrix from which `flattened` takes an array: a column in row-major order, and otherwise the first dimension
/// longer than 1 by all the others.
Shape flat_shape(const std::string& name, const std::vector<Index>& dimensions, Order order);

}  // namespace eigenstream
