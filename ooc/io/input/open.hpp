// Opens an input as the user names it: a file of any known format, or "gallery:NAME:N[xM][:SEED]".
#pragma once

#include <memory>
#include <string>

#include "ooc/io/read_options.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// Takes "FILE:/dataset" apart, unless a file has that whole name.
InputName split_input_name(const std::string& input);

std::string_view format_name(Format format);

/// Of a file. Throws a usage error for one that is not read, and for hints that its format would ignore.
Format format_of(const std::string& input, const Hints& hints);

/// Cheap: reads headers and checks sizes. Work that grows with the file waits for the first read, but for counting
/// the rows of delimited text.
std::unique_ptr<Source> open_source(const std::string& input, const ReadOptions& options);

}  // namespace eigenstream
