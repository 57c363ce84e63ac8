// The number types that binary files hold, in either byte order, and their conversion to the four scalar types.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ooc/core/view.hpp"

namespace eigenstream {

struct Element {
  char kind = 'f';  ///< as in NumPy: 'f'loat, 'c'omplex, 'i'nteger, 'u'nsigned or 'b'ool
  Index size = 8;
  bool big_endian = false;

  static Element of(ScalarType type) { return {is_complex_type(type) ? 'c' : 'f', size_of(type)}; }
  bool operator==(const Element&) const = default;

  /// The natural working type: double for integers.
  ScalarType scalar() const {
    return make_scalar_type(kind == 'c', (kind == 'f' && size <= 4) || (kind == 'c' && size == 8));
  }
  /// NumPy's name for it, after "big-endian" if it is.
  std::string name() const;
};

/// A NumPy type name or code: "float32", "f4", ">c16", "|b1".
std::optional<Element> parse_element(std::string_view text);

/// Converts the elements at `bytes`, which are aligned and are overwritten, into the single column `to`.
void decode(Element element, std::byte* bytes, AnyView to);

}  // namespace eigenstream
