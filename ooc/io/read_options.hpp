// What every format's reader is given: the name of an input, the user's hints, and its share of the machine.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "ooc/core/units.hpp"
#include "ooc/io/hints.hpp"

namespace eigenstream {

struct ReadOptions {
  int threads = 1;
  Index host_bytes = gibibyte;    ///< what a format that cannot be read in place may hold in memory
  std::filesystem::path scratch;  ///< where it keeps the rest
  Hints hints;
  std::function<void(const std::string&)> log;  ///< if set, is told how a file was understood
};

struct InputName {
  std::filesystem::path file;
  std::string dataset;
};

}  // namespace eigenstream
