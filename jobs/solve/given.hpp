// Options as text, from a command line, a job file or a call of the library.
#pragma once

#include <map>

#include "jobs/solve/values.hpp"
#include "ooc/core/choices.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {

/// Says whose value `parse` refuses.
template <class Parse>
auto naming(std::string_view name, const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    throw usage_error(std::string(name) + ": " + error.what());
  }
}

/// What is asked for is empty unless it was given. A bad value is a usage error that names the option.
class GivenOptions {
 public:
  bool has(std::string_view name) const { return values_.contains(name); }

  /// As the user writes it.
  std::string spelled(std::string_view name) const { return std::string(prefix_).append(name); }

  template <class Parse>
  auto parsed(std::string_view name, const Parse& parse) const -> std::optional<decltype(parse(name))> {
    const auto found = values_.find(name);
    if (found == values_.end()) return std::nullopt;
    return naming(spelled(name), [&] { return parse(std::string_view(found->second)); });
  }

  template <class T>
  std::optional<T> choice(std::string_view name, const Choices<T>& choices) const {
    return parsed(name, [&](std::string_view text) { return choices.parse(text); });
  }

  std::optional<Index> whole(std::string_view name, Index least = 1) const {
    return parsed(name, [&](std::string_view text) { return parse_whole(text, least); });
  }

  std::string_view word(std::string_view name, std::string_view otherwise) const {
    return has(name) ? values_.find(name)->second : otherwise;
  }

  /// It stands alone, or with yes or no.
  bool flag(std::string_view name) const {
    static constexpr Choices<bool> answers{{"no", false}, {"yes", true}};
    return parsed(name, [](std::string_view text) { return text.empty() || answers.parse(text); }).value_or(false);
  }

 protected:
  explicit GivenOptions(std::string_view prefix) : prefix_(prefix) {}

  std::multimap<std::string, std::string, std::less<>> values_;

 private:
  std::string_view prefix_;
};

}  // namespace eigenstream
