// The error for memory that the machine does not have, after which a smaller budget may still work.
#pragma once

#include "ooc/core/error.hpp"

namespace eigenstream {

class OutOfMemory : public Error {
 public:
  OutOfMemory(const std::string& cause, const std::string& fix) : Error(ExitCode::machine, cause, fix) {}
};

}  // namespace eigenstream
