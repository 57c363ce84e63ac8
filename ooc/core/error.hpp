// The one error type: a cause, a fix and the exit code that the command line gives for it.
#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

namespace eigenstream {

enum class ExitCode : std::uint8_t { ok = 0, machine = 1, usage = 2, check = 3, interrupted = 75 };

class Error : public std::runtime_error {
 public:
  /// `cause` and `fix` are lower-case clauses with no full stop; what() joins them with "; ".
  Error(ExitCode code, const std::string& cause, const std::string& fix = {})
      : std::runtime_error(fix.empty() ? cause : cause + "; " + fix), code_(code) {}

  ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

/// Bad usage, bad input or a budget too small.
inline Error usage_error(const std::string& cause, const std::string& fix = {}) {
  return {ExitCode::usage, cause, fix};
}

/// A device, disk or network failure.
inline Error machine_error(const std::string& cause, const std::string& fix = {}) {
  return {ExitCode::machine, cause, fix};
}

/// Any exception, as the user is to see it.
inline Error as_error(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Error& known) {
    return known;
  } catch (const std::bad_alloc&) {
    return machine_error("out of host memory", "lower --host-memory and, on the CPU, --device-memory");
  } catch (const std::exception& other) {
    return machine_error(other.what());
  } catch (...) {
    return machine_error("an exception of unknown type was thrown");
  }
}

/// The only way from a 64-bit size to a library's narrower one.
template <std::integral To = int, std::integral From>
To narrow(From value) {
  if (!std::in_range<To>(value)) {
    throw usage_error("the size " + std::to_string(value) + " is beyond the range of a library's integers");
  }
  return static_cast<To>(value);
}

}  // namespace eigenstream
