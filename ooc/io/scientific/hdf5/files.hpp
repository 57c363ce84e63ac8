// The files that hold an HDF5 object, which need not be the one that names it.
#pragma once

#include "ooc/io/scientific/hdf5/library.hpp"

namespace eigenstream::hdf5 {

/// Notes them as input files: the target of an external link, external storage, and a virtual dataset's sources.
/// Throws a usage error if one of those sources is missing, or a filter that they need. Call it with the lock held.
void note_files_of(const Checker& check, hid_t object);

}  // namespace eigenstream::hdf5
