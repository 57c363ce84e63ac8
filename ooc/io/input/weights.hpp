// A factor for each row of a matrix, from an array that is flat or shaped like a snapshot.
#pragma once

#include "ooc/io/input/open.hpp"

namespace eigenstream {

/// `column` is the array, flattened. Axes of length 1 are repeated to fit a snapshot, as NumPy broadcasts them.
std::vector<double> row_weights(const Source& column, const MatrixInfo& matrix);

/// The same for an input. The hints, which describe the matrix, do not apply to it.
std::vector<double> read_weights(const std::string& input, const MatrixInfo& matrix, ReadOptions options);

}  // namespace eigenstream
