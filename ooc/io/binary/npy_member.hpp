// The header of a .npy file that is a member of an archive.
#pragma once

#include <functional>

#include "ooc/io/binary/npy.hpp"

namespace eigenstream {

/// As File::read_text, for a member of `size` bytes.
using ReadText = std::function<std::string(Index offset, Index count)>;

NpyHeader read_npy_header(const std::string& name, Index size, const ReadText& text);

/// Empty if its elements are not numbers.
std::optional<std::vector<Index>> numeric_npy_shape(const std::string& name, Index size, const ReadText& text);

}  // namespace eigenstream
