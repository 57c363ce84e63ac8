// Ranks that were given different jobs must not solve a blend of them.
#pragma once

#include <map>
#include <string>

#include "ooc/comm/communicator.hpp"

namespace eigenstream {

/// Collective. Those of rank 0, none of which holds a null character.
std::vector<std::string> broadcast_words(Communicator& ranks, const std::vector<std::string>& words);

/// What the ranks must agree on in an input's name. A file may have another path on each.
std::string input_term(const std::string& input);

/// Collective. Throws a usage error, which shows the first difference, unless all ranks give the same terms.
void require_same_job(Communicator& ranks, const std::map<std::string, std::string>& terms);

}  // namespace eigenstream
