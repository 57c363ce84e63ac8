// The values that an option can take, each beside its name.
#pragma once

#include <array>
#include <initializer_list>
#include <stdexcept>

#include "ooc/core/quantities.hpp"

namespace eigenstream {

template <class T>
class Choices {
 public:
  struct Choice {
    std::string_view name;
    T value{};
  };

  consteval Choices(std::initializer_list<Choice> choices) {
    for (const Choice& choice : choices) {
      if (count_ > 0) letters_.at(length_++) = '|';
      for (const char letter : choice.name) letters_.at(length_++) = letter;
      choices_.at(count_++) = choice;
    }
  }

  /// "a|b|c".
  constexpr std::string_view names() const { return {letters_.data(), length_}; }

  /// Throws a usage error that lists the names.
  T parse(std::string_view name) const { return choices_.at(parse_choice(name, names())).value; }

  std::string_view name_of(T value) const {
    for (std::size_t k = 0; k < count_; ++k) {
      if (choices_.at(k).value == value) return choices_.at(k).name;
    }
    throw std::logic_error("a choice has no name");
  }

 private:
  std::array<Choice, 16> choices_{};
  std::array<char, 128> letters_{};
  std::size_t count_ = 0;
  std::size_t length_ = 0;
};

}  // namespace eigenstream
