// What svd's options say of its matrix and its result, which verify needs too.
#pragma once

#include "jobs/command/arguments.hpp"
#include "solver/load/field.hpp"

namespace eigenstream {

/// `side` is "left" or "right".
bool wants_vectors(const Arguments& arguments, std::string_view side);

FieldOptions field_options(const Arguments& arguments, std::span<const double> weights, int threads);

}  // namespace eigenstream
