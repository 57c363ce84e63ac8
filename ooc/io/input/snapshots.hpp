// An array such as (time, latitude, longitude) as a matrix with a column for each index along one axis.
#pragma once

#include "ooc/io/input/array.hpp"

namespace eigenstream {

/// `axis` counted from 0; a negative one counts from the last. Throws a usage error if the array has no such axis.
Index checked_axis(const std::string& name, const std::vector<Index>& dimensions, Index axis);

/// Makes `array` the matrix of its snapshots, whose `dimensions` are a snapshot's and then their count.
MatrixInfo describe_snapshots(MatrixInfo array, Index axis);

/// Each column is flattened in C order. An array in Fortran order is copied into a spool at the first read.
std::unique_ptr<Source> snapshots(StoredArray array, Index axis, const ReadOptions& options);

/// The shape from which each column of a matrix was flattened: (rows,) if it has no other.
std::vector<Index> snapshot_shape(const MatrixInfo& matrix);

}  // namespace eigenstream
