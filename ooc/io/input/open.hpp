// Opens an input as the user names it: a file of any known format, or "gallery:NAME:N[xM][:SEED]".
#pragma once

#include <memory>
#include <string>

#include "ooc/core/choices.hpp"
#include "ooc/io/read_options.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

inline constexpr Choices<Format> format_choices{
    {"npy", Format::npy},   {"mtx", Format::mtx},       {"raw", Format::raw},   {"fortran", Format::fortran},
    {"gcta", Format::gcta}, {"plink", Format::plink},   {"hdf5", Format::hdf5}, {"mat", Format::mat},
    {"text", Format::text}, {"netcdf", Format::netcdf}, {"npz", Format::npz},   {"triplets", Format::triplets},
    {"bed", Format::bed}};

/// Those at the start, which can be written too.
constexpr std::string_view written_format_names =
    format_choices.names().substr(0, format_choices.names().find("|netcdf"));

/// Takes "FILE:/dataset" apart, unless a file has that whole name.
InputName split_input_name(const std::string& input);

std::string_view format_name(Format format);

/// Of a file. Throws a usage error for one that is not read, and for hints that its format would ignore.
Format format_of(const std::string& input, const Hints& hints);

/// Cheap: reads headers and checks sizes. Work that grows with the file waits for the first read, but for counting
/// the rows of delimited text.
std::unique_ptr<Source> open_source(const std::string& input, const ReadOptions& options);

}  // namespace eigenstream
