// A caller's sparse matrix in compressed rows, as a source.
#pragma once

#include "bindings/c/arrays.hpp"

namespace eigenstream::library {

/// `name` is that of the argument with the values.
std::unique_ptr<Source> open_compressed(const eigenstream_array* starts, const eigenstream_array* cols,
                                        const eigenstream_array* values, const std::string& name,
                                        const ReadOptions& reading);

}  // namespace eigenstream::library
