#include "ooc/core/printable.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace eigenstream {
namespace {

/// The bytes of the first character, or 0 if it is not UTF-8.
std::size_t character_bytes(std::string_view text) {
  const auto ones = [](char byte) -> std::size_t { return std::countl_one(static_cast<unsigned char>(byte)); };
  const std::size_t length = ones(text.front());
  if (length == 0) return 1;
  if (length == 1 || length > std::min<std::size_t>(4, text.size())) return 0;
  return std::ranges::all_of(text.substr(1, length - 1), [&](char byte) { return ones(byte) == 1; }) ? length : 0;
}

}  // namespace

std::string printable(std::string_view text, std::string_view kept) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = character_bytes(text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
    const auto last = static_cast<unsigned char>(character.back());
    const bool control = length == 1 ? last < ' ' || last == 0x7f : character.front() == '\xc2' && last < 0xa0;
    if (length == 0) {
      safe += fmt::format("\\x{:02x}", last);
    } else if (control && kept.find(character) == std::string_view::npos) {
      safe += fmt::format("\\u{:04x}", last);
    } else {
      safe += character;
    }
    text.remove_prefix(character.size());
  }
  return safe;
}

}  // namespace eigenstream
