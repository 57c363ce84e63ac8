#include "bindings/c/status.hpp"

#include <cmath>

#include "eigenstream.h"
#include "ooc/core/printable.hpp"

namespace eigenstream::library {

static_assert(EIGENSTREAM_MACHINE_ERROR == static_cast<int>(ExitCode::machine) &&
              EIGENSTREAM_USAGE_ERROR == static_cast<int>(ExitCode::usage) &&
              EIGENSTREAM_CHECK_FAILED == static_cast<int>(ExitCode::check) &&
              EIGENSTREAM_CANCELLED == static_cast<int>(ExitCode::interrupted));

Findings& last_findings() {
  thread_local Findings findings;
  return findings;
}

int status_of(const std::function<void()>& call) noexcept {
  last_findings().message.clear();
  try {
    call();
    return EIGENSTREAM_OK;
  } catch (...) {
    const Error error = as_error(std::current_exception());
    last_findings().message = printable(error.what());
    return static_cast<int>(error.code());
  }
}

extern "C" const char* eigenstream_version() { return EIGENSTREAM_VERSION; }

extern "C" const char* eigenstream_message() { return last_findings().message.c_str(); }

extern "C" double eigenstream_figure(const char* name) {
  const auto& figures = last_findings().figures;
  const auto found = figures.find(name != nullptr ? name : "");
  return found != figures.end() ? found->second : std::nan("");
}

}  // namespace eigenstream::library
