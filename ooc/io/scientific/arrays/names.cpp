#include "ooc/io/scientific/arrays/names.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream {

void VariableNames::add(std::string name, const std::vector<Index>& dimensions, bool auxiliary) {
  const bool is_matrix = !auxiliary && dimensions.size() >= 2 && std::ranges::max(dimensions) > 1;
  (is_matrix ? matrices_ : others_).push_back(std::move(name));
}

std::string VariableNames::choose(const std::string& wanted) const {
  if (wanted.empty()) {
    if (likeliest().size() == 1) return likeliest().front();
    throw usage_error(fmt::format("{} holds {} matrices", path_.string(), likeliest().size()), offer());
  }
  if (std::ranges::count(matrices_, wanted) + std::ranges::count(others_, wanted) > 0) return wanted;
  throw usage_error(fmt::format("{} has no variable {} that is an array of numbers", path_.string(), quote(wanted)),
                    offer());
}

std::string VariableNames::offer() const {
  const auto& names = likeliest();
  if (names.empty()) return "it holds no array of floats, complex numbers or integers";
  constexpr std::size_t most_listed = 20;
  std::string fix = fmt::format("write {}:/NAME with one of", path_.string());
  for (std::size_t k = 0; k < std::min(names.size(), most_listed); ++k) fix += ' ' + quote(names[k]);
  return fix + (names.size() > most_listed ? " ..." : "");
}

}  // namespace eigenstream
