// Text that is safe on a terminal, whatever the names and labels in it hold.
#pragma once

#include <string>
#include <string_view>

namespace eigenstream {

/// Spells out control characters, but for those in `kept`, as JSON does: \u001b. Valid JSON stays so. A byte that is no
/// part of a UTF-8 character becomes \xe9, since an 8-bit terminal may take it for a control.
std::string printable(std::string_view text, std::string_view kept = {});

}  // namespace eigenstream
