// Logs go to standard error and answers to standard output. Control characters in them are spelled out.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "ooc/core/error.hpp"
#include "ooc/core/printable.hpp"

namespace eigenstream {

/// As it is, for the progress bar. A log that cannot be written is no reason to abandon hours of work.
inline void log_verbatim(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

inline void log_text(std::string_view text) { log_verbatim(printable(text, "\n")); }

/// It may go on in indented lines. Any other line break is in a name, and would pass for a message of its own.
inline void log_line(const std::string& line) {
  std::string text;
  std::string_view rest = line;
  for (auto end = rest.find("\n  "); end != std::string_view::npos; end = rest.find("\n  ")) {
    text += printable(rest.substr(0, end)) + '\n';
    rest.remove_prefix(end + 1);
  }
  log_verbatim(text + printable(rest) + '\n');
}

/// For what another program reads. main() checks the stream's status before it exits.
inline void print_verbatim(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

inline void print(std::string_view text) { print_verbatim(printable(text, "\n\t")); }

/// The exception being handled.
inline Error current_error() { return as_error(std::current_exception()); }

}  // namespace eigenstream
