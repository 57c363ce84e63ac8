// A batch job's operands and results, between the caller's arrays and the batch solvers.
#pragma once

#include <deque>

#include "batch/dense/batch.hpp"
#include "bindings/c/call.hpp"

namespace eigenstream::library {

/// Throws a usage error unless it is of one of the four scalar types.
batch::StackView stack_view(const Strided& array, const std::string& name);

class BatchJob final : private Call {
 public:
  /// Collective. `terms` leave out the status.
  BatchJob(Session& session, CallTerms terms, eigenstream_array* status);

  /// Inputs come first. `dimensions` are 2 or 3, and of a stack of matrices 3.
  struct Operand {
    batch::Input input;
    std::vector<Index> shape;
  };
  Operand input(const eigenstream_array* array, const std::string& name, bool matrices = true);

  /// The narrowest that holds all the inputs.
  ScalarType natural_type() const { return type_; }

  /// After the inputs. Results in files get the leading axes of `text`, such as "4,5" or "none", in place of the count.
  void set_axes(std::string_view text);

  /// One of the terms' outputs, which is wanted.
  batch::Output output(const std::string& name, ScalarType type, const std::vector<Index>& shape);

  /// Collective. Runs `solve` on every worker, publishes the results, and then throws if any item has failed.
  void run_items(const Planner& estimate,
                 const std::function<batch::Summary(Context&, const batch::StatusOutput&)>& solve);

 private:
  void note_place(const Strided& array);

  std::optional<Index> count_;
  std::optional<std::vector<Index>> axes_;
  ScalarType type_ = ScalarType::float32;
  std::optional<int> gpu_;
  bool results_on_gpu_ = false;
  std::deque<batch::StackFile> files_;
};

}  // namespace eigenstream::library
