// Ranks that were given different jobs must not solve a blend of them.
#pragma once

#include <map>
#include <string>

#include "ooc/comm/communicator.hpp"

namespace eigenstream {

/// Collective. Throws a usage error, which shows the first difference, unless all ranks give the same terms.
void require_same_job(Communicator& ranks, const std::map<std::string, std::string>& terms);

}  // namespace eigenstream
