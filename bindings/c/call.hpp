// What guards a job of the C interface: its ranks were given the same, no result replaces an input, the inputs stay as
// they are, and the results get their names together.
#pragma once

#include <map>

#include "bindings/c/result.hpp"
#include "ooc/io/input/input_watch.hpp"

namespace eigenstream::library {

struct Argument {
  const char* name;
  const eigenstream_array* array;  ///< may be null
};

struct CallTerms {
  std::string job;  ///< its name, and whatever else the ranks must agree on
  const char* options = nullptr;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  bool keeps_rejected = false;  ///< a result that fails its check is written too
};

class Call {
 public:
  /// Collective, and before any Result is made. `open` opens the inputs, which may lead to further files.
  Call(Communicator& processes, const CallTerms& terms, const std::function<void()>& open = {});

  /// Collective. Unless the results `passed`, their files get rejected names, and earlier ones stay.
  void commit(const std::vector<Result*>& results, bool passed = true);

 private:
  Communicator& processes_;
  std::optional<InputWatch> watch_;
};

}  // namespace eigenstream::library
