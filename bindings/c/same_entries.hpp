// Tells whether all ranks hold the same array. They may have computed it each for itself, so rounding is let pass.
#pragma once

#include <string>

#include "eigenstream.h"
#include "ooc/comm/communicator.hpp"

namespace eigenstream::library {

/// Collective, for arrays in memory of one type and shape. Throws a usage error unless the entries that a job would
/// read agree. Those that are not finite count as zeros.
void require_same_entries(Communicator& processes, const eigenstream_array& array, const std::string& name);

}  // namespace eigenstream::library
