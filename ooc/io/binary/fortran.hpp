// Fortran sequential unformatted files: each record lies between two copies of its 32-bit length.
#pragma once

#include <filesystem>
#include <memory>

#include "ooc/io/bytes.hpp"
#include "ooc/io/hints.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// A longer record is split into pieces. A negative length before a piece says that another follows it, and one after
/// a piece says that another came before.
constexpr Index longest_fortran_piece = 2'147'483'639;

/// Whether a record, in either byte order, begins at `offset`.
bool has_fortran_record(const File& file, Index offset);

/// All the records from the hinted offset on, or else the only one of that many bytes. `summary` names what they are to
/// hold, for messages. `element` takes the file's byte order.
std::unique_ptr<Bytes> open_records(File file, const Hints& hints, Index bytes, const std::string& summary,
                                    Element& element);

std::unique_ptr<Source> open_fortran(const std::filesystem::path& path, const Hints& hints);

}  // namespace eigenstream
