#include "ooc/io/input/agreement.hpp"

#include <fmt/core.h>

#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream {

void require_same_job(Communicator& ranks, const std::map<std::string, std::string>& terms) {
  if (ranks.size() == 1) return;
  std::vector<char> packed;
  for (const auto& [name, value] : terms) {
    for (const std::string& word : {name, value})
      packed.insert(packed.end(), word.c_str(), word.c_str() + word.size() + 1);
  }
  ranks.broadcast(packed, 0);
  const auto words = split_at({packed.data(), packed.size()}, '\0');
  std::map<std::string, std::string> first;
  for (std::size_t k = 0; k + 1 < words.size(); k += 2) first.emplace(words[k], words[k + 1]);

  together(ranks, [&] {
    std::map<std::string, std::string> differing;
    std::ranges::set_symmetric_difference(first, terms, std::inserter(differing, differing.end()));
    if (differing.empty()) return;
    const std::string& name = differing.begin()->first;
    const auto value = [&](const auto& job) { return job.contains(name) ? job.at(name) : "unset"; };
    throw usage_error(fmt::format("the ranks were given different jobs: {} is {} on rank 0 and {} on rank {}", name,
                                  value(first), value(terms), ranks.rank()),
                      "all ranks solve one problem together: give them the same one, or launch each job on its own, "
                      "as with srun --mpi=none");
  });
}

}  // namespace eigenstream
