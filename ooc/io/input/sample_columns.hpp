// Columns with a row for each sample of another input, such as phenotypes and covariates.
#pragma once

#include <memory>
#include <string>

#include "ooc/io/read_options.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// A file in any format that describes itself, since the hints in `reading` are those of `samples`. In text, first
/// columns that name those samples are labels even if they are numbers, and a missing value is NaN.
std::unique_ptr<Source> open_sample_columns(const std::string& name, const MatrixInfo& samples, ReadOptions reading);

}  // namespace eigenstream
