#include "ooc/io/element.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "ooc/core/words.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class Stored>
Stored load(const std::byte* bytes) {
  Stored value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class Stored>
double widen(const std::byte* bytes) {
  return static_cast<double>(load<Stored>(bytes));
}

double widen_bool(const std::byte* bytes) { return *bytes == std::byte{0} ? 0 : 1; }

double widen_half(const std::byte* bytes) {
  const auto bits = load<std::uint16_t>(bytes);
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::nan("");
  return (bits >> 15) != 0 ? -size : size;
}

struct KnownElement {
  std::string_view name;
  char kind;
  Index size;
  double (*widen)(const std::byte*);  ///< null for the scalar types themselves
};

constexpr std::array<KnownElement, 14> known_elements{{
    {"float64", 'f', 8, nullptr},
    {"float32", 'f', 4, nullptr},
    {"complex128", 'c', 16, nullptr},
    {"complex64", 'c', 8, nullptr},
    {"float16", 'f', 2, widen_half},
    {"bool", 'b', 1, widen_bool},
    {"int8", 'i', 1, widen<std::int8_t>},
    {"int16", 'i', 2, widen<std::int16_t>},
    {"int32", 'i', 4, widen<std::int32_t>},
    {"int64", 'i', 8, widen<std::int64_t>},
    {"uint8", 'u', 1, widen<std::uint8_t>},
    {"uint16", 'u', 2, widen<std::uint16_t>},
    {"uint32", 'u', 4, widen<std::uint32_t>},
    {"uint64", 'u', 8, widen<std::uint64_t>},
}};

const KnownElement& look_up(Element element) {
  return *std::ranges::find_if(
      known_elements, [&](const auto& known) { return known.kind == element.kind && known.size == element.size; });
}

template <class Word>
void swap_words(std::byte* bytes, Index size) {
  for (Index i = 0; i < size; i += sizeof(Word)) {
    const auto word = static_cast<Word>(__builtin_bswap64(load<Word>(bytes + i)) >> (64 - 8 * sizeof(Word)));
    std::memcpy(bytes + i, &word, sizeof word);
  }
}

}  // namespace

std::string Element::name() const { return (big_endian ? "big-endian " : "") + std::string(look_up(*this).name); }

std::optional<Element> parse_element(std::string_view text) {
  const bool big_endian = text.starts_with('>');
  if (text.find_first_of("<>=|") == 0) text.remove_prefix(1);
  for (const KnownElement& known : known_elements) {
    // Letter case matters in a code: U8 is a string of eight characters.
    if (to_lower(text) == known.name || text == known.kind + std::to_string(known.size)) {
      return Element{known.kind, known.size, big_endian && known.size > 1};
    }
  }
  return std::nullopt;
}

void decode(Element element, std::byte* bytes, AnyView to) {
  if (element.big_endian) {
    const Index word = element.kind == 'c' ? element.size / 2 : element.size;
    if (word == 2) swap_words<std::uint16_t>(bytes, to.rows * element.size);
    if (word == 4) swap_words<std::uint32_t>(bytes, to.rows * element.size);
    if (word == 8) swap_words<std::uint64_t>(bytes, to.rows * element.size);
  }
  const auto widen = look_up(element).widen;
  if (widen == nullptr) {
    convert({bytes, to.rows, 1, to.rows, element.scalar()}, to);
    return;
  }
  Matrix<double> wide(to.rows, 1);
  for (Index i = 0; i < to.rows; ++i) wide(i, 0) = widen(bytes + i * element.size);
  convert(wide.view(), to);
}

}  // namespace eigenstream
