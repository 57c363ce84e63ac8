// A job of the C interface. Its ranks were given the same, no result replaces an input, and the results get their names
// together.
#pragma once

#include "bindings/c/result.hpp"
#include "bindings/c/session.hpp"
#include "jobs/solve/dense.hpp"

namespace eigenstream::library {

template <class Array>
struct Named {
  const char* name;
  Array* array;  ///< may be null
};
using Argument = Named<const eigenstream_array>;
using Target = Named<eigenstream_array>;

struct CallTerms {
  std::string job;  ///< its name, and whatever else the ranks must agree on
  const char* options = nullptr;
  std::vector<Argument> inputs;
  std::vector<Target> outputs;  ///< their files get their names in this order
  bool keeps_rejected = false;  ///< a result that fails its check is written too
};

class Call : public Job {
 public:
  explicit Call(Session& session) : Call(session, session) {}

  /// Collective. A `gpu` is the only worker, for a job on arrays that are in its memory.
  void find_workers(std::optional<int> gpu = {});
  ReadOptions reading() const { return reading_on(placement().smallest); }

  /// Collective. `open` opens the inputs, which may lead to further files.
  void accept(const CallTerms& terms, const std::function<void()>& open = {});

  /// One of the terms' outputs.
  Result& result(std::string_view name);
  /// All of them, for a worker.
  Results results(Communicator& workers, int local_index);

  /// For an Eigenproblem or an SvdProblem, whose vectors may go to files.
  template <class Dense>
  Planner planner(Dense& problem, bool writes_files) {
    report_.machine.writes_files = writes_files;
    return [&problem, this](const Machine& machine) { return problem.plan(machine, may_stop()); };
  }

 protected:
  Call(Session& session, Venue& venue) : Job(session.processes(), venue, session.caller()), session_(session) {}

  /// Collective.
  void place_as(const ResourceRequest& request);

  Session& session_;
  std::optional<int> input_gpu_;  ///< for the results that ask to be allocated on a GPU

 private:
  MayStop may_stop() const;
  void publish() override;
  void note_figures();

  std::deque<Result> results_;
  bool keeps_rejected_ = false;
};

}  // namespace eigenstream::library
