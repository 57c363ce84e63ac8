#include "ooc/io/input/agreement.hpp"

#include <fmt/core.h>

#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/input/gallery.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream {

std::vector<std::string> broadcast_words(Communicator& ranks, const std::vector<std::string>& words) {
  std::vector<char> packed;
  for (const std::string& word : words) packed.insert(packed.end(), word.c_str(), word.c_str() + word.size() + 1);
  ranks.broadcast(packed, 0);
  const auto ended = split_at({packed.data(), packed.size()}, '\0');
  return {ended.begin(), ended.end() - 1};
}

std::string input_term(const std::string& input) {
  if (input.starts_with(gallery_prefix) || input == "-") return input;
  const std::string dataset = split_input_name(input).dataset;
  return dataset.empty() ? "a file" : "the dataset " + dataset;
}

void require_same_job(Communicator& ranks, const std::map<std::string, std::string>& terms) {
  if (ranks.size() == 1) return;
  std::vector<std::string> words;
  for (const auto& [name, value] : terms) words.insert(words.end(), {name, value});
  words = broadcast_words(ranks, words);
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
