// Several inputs side by side as one matrix, such as a simulation's snapshots.
#pragma once

#include <optional>
#include <vector>

#include "ooc/io/input/open.hpp"

namespace eigenstream {

/// The inputs as blocks of columns, in the widest of their types. There is at least one. Binary files are read in
/// place and are open only while they are read; all others are decoded into one spool at the first read.
std::unique_ptr<Source> open_columns(const std::vector<std::string>& inputs, const ReadOptions& options);

/// A warning if neighbours whose names differ only in a number are out of numeric order, as s1, s10, s2 are.
std::optional<std::string> numeric_disorder(const std::vector<std::string>& inputs);

}  // namespace eigenstream
