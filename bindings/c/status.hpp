// The edge of the library: exceptions become a status, and each thread keeps its last message and figures.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "ooc/core/error.hpp"

namespace eigenstream::library {

struct Findings {
  std::string message;
  std::map<std::string, double, std::less<>> figures;
};

/// This thread's.
Findings& last_findings();

int status_of(const std::function<void()>& call) noexcept;

/// What a pointer that may not be null points to.
template <class T>
T& required(T* pointer, const std::string& name) {
  if (pointer == nullptr) throw usage_error(name + " is a null pointer");
  return *pointer;
}

}  // namespace eigenstream::library
